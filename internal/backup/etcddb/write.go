package etcddb

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	bolt "go.etcd.io/bbolt"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// tempDirs has as its keys all that [TempDir] has made.
var tempDirs sync.Map

// TempDir makes a directory for working copies. They hold etcd's data in the clear, so the caller removes it.
func TempDir(purpose string) (string, error) {
	dir, err := os.MkdirTemp("", "etcdgen-"+purpose+"-")
	if err != nil {
		return "", problem.New("cannot make a temporary directory: "+err.Error(), "set TMPDIR")
	}
	tempDirs.Store(dir, true)
	return dir, nil
}

// RemoveTempDirs is for a program that exits in the middle of its work.
func RemoveTempDirs() {
	for dir := range tempDirs.Range {
		_ = os.RemoveAll(dir.(string)) // nothing is left to do about it
	}
}

// transactionSize bounds the memory that a copy takes.
const transactionSize = 8 << 20

// A writer fills a working copy in transactions of a bounded size.
type writer struct {
	db *bolt.DB
	tx *bolt.Tx
	// written is the size of what tx holds.
	written int
}

// newWriter does not sync, since a working copy need not survive a crash.
func newWriter(path string) (*writer, error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{
		NoSync: true, NoGrowSync: true, NoFreelistSync: true, FreelistType: bolt.FreelistMapType, PageSize: 4096,
	})
	if err != nil {
		return nil, err
	}
	tx, err := db.Begin(true)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &writer{db: db, tx: tx}, nil
}

func (w *writer) put(name, key, value []byte) error {
	bucket := w.tx.Bucket(name)
	bucket.FillPercent = 1
	if err := bucket.Put(key, value); err != nil {
		return err
	}
	if w.written += len(key) + len(value); w.written < transactionSize {
		return nil
	}
	return w.commit()
}

// commit also begins the next transaction.
func (w *writer) commit() error {
	if err := w.tx.Commit(); err != nil {
		return err
	}
	next, err := w.db.Begin(true)
	if err == nil {
		w.tx, w.written = next, 0
	}
	return err
}

// deleteWhere first gathers the keys, since a deletion would make a cursor skip the next one.
func deleteWhere(bucket *bolt.Bucket, test func(key []byte) bool) (err error) {
	var keys [][]byte
	cursor := bucket.Cursor()
	for key, _ := cursor.First(); key != nil; key, _ = cursor.Next() {
		if test(key) {
			keys = append(keys, bytes.Clone(key))
		}
	}
	for _, key := range keys {
		err = errors.Join(err, bucket.Delete(key))
	}
	return err
}

// finish closes a working copy and, unless writing it has failed with err, makes a verified snapshot of it.
func finish(db *bolt.DB, err error, log io.Writer) (Info, error) {
	path, size := db.Path(), int64(0)
	if err == nil {
		err = db.View(func(tx *bolt.Tx) error { size = tx.Size(); return nil })
	}
	if err = errors.Join(err, db.Close()); err == nil {
		err = appendHash(path, size)
	}
	if err != nil {
		return Info{}, fmt.Errorf("cannot write a working copy of the snapshot to %s: %w", path, err)
	}
	info, err := VerifySnapshot(path, log)
	return info, inFile(path, err)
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
