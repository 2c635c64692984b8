package etcddb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/authpb"
	"golang.org/x/crypto/bcrypt"

	"github.com/etcdgen/etcdgen/internal/rbac"
)

// CleanCopy writes a snapshot with the same keys to a new file: defragmented, with no alarm
// or downgrade, and with these users in place of those that etcdgen has created. With none,
// etcd's authentication is disabled. Other users and roles stay.
func CleanCopy(from Info, path string, users []rbac.User, log io.Writer) (Info, error) {
	to, err := bolt.Open(path, 0o600, &bolt.Options{NoSync: true, NoGrowSync: true, PageSize: 4096})
	if err != nil {
		return Info{}, err
	}
	err = withDatabase(from.Path, func(db *bolt.DB) error { return bolt.Compact(to, db, transactionSize) })
	if err == nil {
		err = to.Update(func(tx *bolt.Tx) error { return errors.Join(disarm(tx), cancelDowngrade(tx), setRBAC(tx, users)) })
	}
	return finish(to, err, log)
}

func disarm(tx *bolt.Tx) error {
	if tx.Bucket(alarmBucket) == nil {
		return nil
	}
	return deleteWhere(tx.Bucket(alarmBucket), func([]byte) bool { return true })
}

// cancelDowngrade lets members join the restored one. etcdutl keeps the record.
func cancelDowngrade(tx *bolt.Tx) error {
	if tx.Bucket(clusterBucket) == nil {
		return nil
	}
	return tx.Bucket(clusterBucket).Delete(downgradeKey)
}

var usersBucket, rolesBucket = []byte("authUsers"), []byte("authRoles")

// setRBAC replaces etcdgen's users and roles, and any user with one of the names.
// Authentication is then on if there are users, and else off.
func setRBAC(tx *bolt.Tx, users []rbac.User) error {
	var buckets [3]*bolt.Bucket
	for i, name := range [][]byte{authBucket, usersBucket, rolesBucket} {
		var err error
		if buckets[i], err = tx.CreateBucketIfNotExists(name); err != nil {
			return err
		}
	}
	auth, storedUsers, storedRoles := buckets[0], buckets[1], buckets[2]
	isUsersOwn := bytes.Equal(auth.Get(authEnabledKey), []byte{1}) && storedRoles.Get([]byte(rbac.EnabledRole)) == nil
	err := errors.Join(
		deleteWhere(storedUsers, func(name []byte) bool { return storedRoles.Get([]byte(rbac.RoleOf(string(name)))) != nil }),
		deleteWhere(storedRoles, func(name []byte) bool { return rbac.IsOwn(string(name)) }))
	if len(users) == 0 {
		return errors.Join(err, auth.Put(authEnabledKey, []byte{0}))
	}
	for _, user := range users {
		// Someone's own root user, with a password that they know, stays.
		if user.Name != rbac.Root || !hasRootRole(storedUsers.Get([]byte(user.Name))) {
			err = errors.Join(err, putUser(storedUsers, storedRoles, user))
		}
	}
	revisionKey := []byte("authRevision")
	if auth.Get(revisionKey) == nil {
		err = errors.Join(err, auth.Put(revisionKey, binary.BigEndian.AppendUint64(nil, 1)))
	}
	// That role lets apply turn authentication off again.
	if !isUsersOwn {
		err = errors.Join(err, putRole(storedRoles, rbac.EnabledRole, nil))
	}
	return errors.Join(err, storedUsers.Delete([]byte(rbac.ServerUser)), auth.Put(authEnabledKey, []byte{1}))
}

func hasRootRole(stored []byte) bool {
	var user authpb.User
	return user.Unmarshal(stored) == nil && slices.Contains(user.Roles, rbac.Root)
}

func putUser(users, roles *bolt.Bucket, user rbac.User) (err error) {
	// etcd searches a user's roles, and a role's permissions, as sorted lists.
	stored := authpb.User{
		Name: []byte(user.Name), Roles: slices.Sorted(slices.Values(user.Roles())),
		Options: &authpb.UserAddOptions{NoPassword: user.Password == ""},
	}
	if user.Password != "" {
		stored.Password, err = bcrypt.GenerateFromPassword([]byte(user.Password), bcrypt.DefaultCost)
		err = errors.Join(err, putRole(roles, user.PasswordRole(), nil))
	}
	value, _ := stored.Marshal() // it has only bytes
	return errors.Join(err, users.Put(stored.Name, value), putRole(roles, rbac.RoleOf(user.Name), user.Permissions))
}

func putRole(roles *bolt.Bucket, name string, permissions []rbac.Permission) error {
	role := authpb.Role{Name: []byte(name)}
	for _, p := range permissions {
		stored := &authpb.Permission{PermType: authpb.READ, Key: []byte(p.Key), RangeEnd: []byte(p.End)}
		if p.Write {
			stored.PermType = authpb.READWRITE
		}
		role.KeyPermission = append(role.KeyPermission, stored)
	}
	slices.SortFunc(role.KeyPermission, func(a, b *authpb.Permission) int { return bytes.Compare(a.Key, b.Key) })
	value, _ := role.Marshal() // it has only bytes
	return roles.Put(role.Name, value)
}
