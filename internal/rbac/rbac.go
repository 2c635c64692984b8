// Package rbac keeps etcd's users and roles as the clients of the cluster file ask.
//
// What etcdgen owns is told by roles whose names start with "etcdgen:". They are a stored
// format. Being in etcd, they hold for every checkout, and outlast a run that is cut off.
package rbac

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// Root names both etcd's own user and its role that may do everything.
const Root = "root"

// ServerUser must never exist: the JSON gateway runs some requests that name no user as this one.
const ServerUser = "etcd:server"

// The roles.
const (
	ownRole = "etcdgen:"
	// userRole has a user's permissions. It is made first and deleted last, and so marks the user as etcdgen's.
	userRole = ownRole + "user:"
	// passwordRole ends in a user and a digest of the password that it has, since etcd does not tell.
	passwordRole = ownRole + "password:"
	// watchesRole ends in a member that may still serve a watch on keys that its client has lost.
	watchesRole = ownRole + "end-watches:"
	// EnabledRole is there if it was etcdgen that turned authentication on.
	EnabledRole = ownRole + "enabled"
)

// IsOwn reports whether the role is etcdgen's.
func IsOwn(role string) bool { return strings.HasPrefix(role, ownRole) }

// RoleOf is the role that marks a user as etcdgen's.
func RoleOf(user string) string { return userRole + user }

// WatchesRoleOf is the role that keeps a member in [Plan.EndWatches].
func WatchesRoleOf(member string) string { return watchesRole + member }

// ComparePasswords divides the users that have a [User.PasswordRole] by whether their password is the one that s gives.
func ComparePasswords(roles []string, s Passwords) (same, other []string) {
	for _, role := range roles {
		rest, found := strings.CutPrefix(role, passwordRole)
		name, _, _ := strings.Cut(rest, ":")
		if found && role == (User{Name: name, Password: s.Password(name)}).PasswordRole() {
			same = append(same, name)
		} else if found {
			other = append(other, name)
		}
	}
	return same, other
}

// A Permission is to read a range of keys, or to read and write it. With no End it is for one key.
type Permission struct {
	Key, End string
	Write    bool
}

// noEnd is the end of a range that has none.
const noEnd = "\x00"

func onPrefix(prefix string, write bool) Permission {
	// The range ends at the first key without the prefix.
	end := []byte(prefix)
	for i := len(end) - 1; i >= 0; i-- {
		if end[i] < 0xff {
			end[i]++
			return Permission{prefix, string(end[:i+1]), write}
		}
	}
	return Permission{max(prefix, "\x00"), noEnd, write}
}

func (p Permission) hasRangeOf(other Permission) bool {
	return p.Key == other.Key && p.End == other.End
}

func (p Permission) includes(other Permission) bool {
	end := other.End
	if end == "" {
		end = other.Key + "\x00"
	}
	return p.hasRangeOf(other) || p.Key <= other.Key && (p.End == noEnd || end != noEnd && end <= p.End)
}

func (p Permission) String() string {
	verb := "read"
	if p.Write {
		verb = "read and write"
	}
	switch {
	case p.End == "":
		return fmt.Sprintf("%s the key %q", verb, p.Key)
	case p.hasRangeOf(onPrefix("", false)):
		return verb + " every key"
	case p.hasRangeOf(onPrefix(p.Key, false)):
		return fmt.Sprintf("%s %q", verb, p.Key)
	}
	return fmt.Sprintf("%s from %q to %q", verb, p.Key, p.End)
}

// A User is one that the cluster is to have.
type User struct {
	Name string
	// Permissions are empty for one with the root role.
	Permissions []Permission
	// Password is empty for one that only its certificate names.
	Password string
}

// IsRoot reports whether it has full access.
func (u User) IsRoot() bool { return len(u.Permissions) == 0 }

// Roles are those that it is granted.
func (u User) Roles() []string {
	if u.IsRoot() {
		return []string{RoleOf(u.Name), Root}
	}
	return []string{RoleOf(u.Name)}
}

// PasswordRole gives nothing away: a password has 256 random bits.
func (u User) PasswordRole() string {
	sum := sha256.Sum256([]byte(u.Password))
	return fmt.Sprintf("%s%s:%x", passwordRole, u.Name, sum[:8])
}

// compactionKey is where kube-apiserver notes how far the history is compacted.
const compactionKey = "compact_rev_key"

// Passwords gives each client its own, as the secrets do.
type Passwords interface{ Password(client string) string }

// Users are root, which etcd insists on, the members, and the clients.
func Users(c *spec.Cluster, s Passwords) []User {
	users := []User{{Name: Root}, {Name: certs.PeerCommonName}}
	for _, client := range c.Clients {
		user := User{Name: client.Name}
		for _, prefix := range client.Read {
			user.Permissions = append(user.Permissions, onPrefix(prefix, false))
		}
		for _, prefix := range client.Write {
			user.Permissions = append(user.Permissions, onPrefix(prefix, true))
		}
		if client.MayWrite("/registry/") {
			user.Permissions = append(user.Permissions, Permission{Key: compactionKey, Write: true})
		}
		if client.Auth == spec.AuthPassword {
			user.Password = s.Password(client.Name)
		}
		if user.Name != Root {
			users = append(users, user)
		}
	}
	return users
}
