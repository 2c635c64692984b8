package snapshot

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	bolt "go.etcd.io/bbolt"

	"github.com/etcdgen/etcdgen/internal/rbac"
)

// transactionSize bounds the memory that a copy takes.
const transactionSize = 8 << 20

// CleanCopy writes a snapshot with the same keys to a new file: defragmented, with no
// alarm, and with these users in place of those that etcdgen has created. With none,
// etcd's authentication is disabled. Other users and roles stay.
func CleanCopy(from Info, path string, users []rbac.User, log io.Writer) (Info, error) {
	to, err := bolt.Open(path, 0o600, &bolt.Options{NoSync: true, NoGrowSync: true, PageSize: 4096})
	if err != nil {
		return Info{}, err
	}
	var size int64
	err = withDatabase(from.Path, func(db *bolt.DB) error { return bolt.Compact(to, db, transactionSize) })
	if err == nil {
		err = to.Update(func(tx *bolt.Tx) error { return errors.Join(disarm(tx), setRights(tx, users)) })
	}
	if err == nil {
		err = to.View(func(tx *bolt.Tx) error { size = tx.Size(); return nil })
	}
	if err = errors.Join(err, to.Close()); err == nil {
		err = appendHash(path, size)
	}
	if err != nil {
		return Info{}, fmt.Errorf("cannot write a working copy of the snapshot to %s: %w", path, err)
	}
	info, err := read(path, false, log)
	return info, inFile(path, err)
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

// appendHash makes a snapshot of a database of that size.
func appendHash(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	hash := sha256.New()
	if err = file.Truncate(size); err == nil {
		_, err = io.Copy(hash, file)
	}
	if err == nil {
		_, err = file.Write(hash.Sum(nil))
	}
	return errors.Join(err, file.Close())
}
