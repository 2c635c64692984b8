package etcddb

import (
	"errors"
	"io"

	bolt "go.etcd.io/bbolt"

	"github.com/etcdgen/etcdgen/internal/rbac"
)

// CleanCopy writes a snapshot with the same keys to a new file: defragmented, with no
// alarm, and with these users in place of those that etcdgen has created. With none,
// etcd's authentication is disabled. Other users and roles stay.
func CleanCopy(from Info, path string, users []rbac.User, log io.Writer) (Info, error) {
	to, err := bolt.Open(path, 0o600, &bolt.Options{NoSync: true, NoGrowSync: true, PageSize: 4096})
	if err != nil {
		return Info{}, err
	}
	err = withDatabase(from.Path, func(db *bolt.DB) error { return bolt.Compact(to, db, transactionSize) })
	if err == nil {
		err = to.Update(func(tx *bolt.Tx) error { return errors.Join(disarm(tx), setRBAC(tx, users)) })
	}
	return finish(to, err, log)
}

func disarm(tx *bolt.Tx) error {
	if tx.Bucket(alarmBucket) == nil {
		return nil
	}
	if err := tx.DeleteBucket(alarmBucket); err != nil {
		return err
	}
	_, err := tx.CreateBucket(alarmBucket)
	return err
}
