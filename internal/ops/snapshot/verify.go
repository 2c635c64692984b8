// Package snapshot saves etcd's snapshots and checks them.
package snapshot

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// Info describes a snapshot that has been verified.
type Info struct {
	Path     string
	Size     int64
	Modified time.Time
	// SHA256 is that of the whole file.
	SHA256   string
	Revision int64
	// Keys counts those that exist at that revision.
	Keys int
	// Version is the cluster's series, with patch 0; zero if it is none that etcdgen runs.
	Version spec.Version
}

func (i Info) String() string { return fmt.Sprintf("%d keys at revision %d", i.Keys, i.Revision) }

// Verify checks the hash that ends a snapshot, and then reads all of it.
func Verify(path string) (Info, error) {
	info := Info{Path: path}
	err := info.checkHash()
	if err == nil {
		err = info.read()
	}
	if err != nil {
		return Info{}, problem.InFile(path, problem.Cause(err), "use a whole snapshot, as `etcdgen backup` or `etcdctl snapshot save` writes it")
	}
	return info, nil
}

func (i *Info) checkHash() error {
	file, err := os.Open(i.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	stat, err := file.Stat()
	if err != nil {
		return err
	}
	i.Modified = stat.ModTime()
	// A database is a whole number of pages, and the hash follows it.
	if i.Size = stat.Size(); !stat.Mode().IsRegular() || i.Size%512 != sha256.Size {
		return errors.New("is truncated, or no snapshot: it does not end in a hash")
	}
	hash, stored := sha256.New(), make([]byte, sha256.Size)
	if _, err := io.CopyN(hash, file, i.Size-sha256.Size); err != nil {
		return err
	}
	if _, err := io.ReadFull(file, stored); err != nil {
		return err
	}
	if !bytes.Equal(hash.Sum(nil), stored) {
		return errors.New("is truncated or damaged: its hash does not match")
	}
	hash.Write(stored)
	i.SHA256 = fmt.Sprintf("%x", hash.Sum(nil))
	return nil
}

// read catches a database that was damaged before it was hashed.
func (i *Info) read() (err error) {
	// bbolt meets a damaged page with a panic, or a fault in its memory map.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			err = fmt.Errorf("cannot be read as etcd's database: %w", err)
		}
	}()
	db, err := bolt.Open(i.Path, 0o600, &bolt.Options{ReadOnly: true, Timeout: 10 * time.Second})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bolt.Tx) error {
		if tx.Bucket([]byte("key")) == nil || tx.Bucket([]byte("meta")) == nil {
			return errors.New("it has no key space")
		}
		if cluster := tx.Bucket([]byte("cluster")); cluster != nil {
			i.Version, _ = spec.ParseVersion(string(cluster.Get([]byte("clusterVersion"))))
		}
		i.Revision = max(1, revisionOf(tx.Bucket([]byte("meta")).Get([]byte("finishedCompactRev"))))
		return tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
			if string(name) == "key" {
				return i.readKeys(bucket)
			}
			return bucket.ForEach(func(_, _ []byte) error { return nil })
		})
	})
}

// A revision is stored as 8 bytes, "_" and 8 more; a deletion has a "t" after them.
const revisionSize = 17

func revisionOf(stored []byte) int64 {
	if len(stored) < revisionSize {
		return 0
	}
	return int64(binary.BigEndian.Uint64(stored))
}

func (i *Info) readKeys(bucket *bolt.Bucket) error {
	live := map[string]bool{}
	err := bucket.ForEach(func(revision, value []byte) error {
		var pair mvccpb.KeyValue
		if err := pair.Unmarshal(value); err != nil || len(revision) < revisionSize {
			return fmt.Errorf("an entry after revision %d is damaged", i.Revision)
		}
		i.Revision = max(i.Revision, revisionOf(revision))
		if len(revision) > revisionSize {
			delete(live, string(pair.Key))
		} else {
			live[string(pair.Key)] = true
		}
		return nil
	})
	i.Keys = len(live)
	return err
}
