// Package testdb makes a small file of etcd's database.
package testdb

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// Database is etcd's after: put a, put b, put a, delete b.
func Database(t testing.TB) []byte {
	path := filepath.Join(t.TempDir(), "db")
	db, err := bolt.Open(path, 0o600, &bolt.Options{NoSync: true})
	must.Succeed(t, err)
	must.Succeed(t, db.Update(func(tx *bolt.Tx) error {
		keys, _ := tx.CreateBucket([]byte("key"))
		cluster, _ := tx.CreateBucket([]byte("cluster"))
		_, err := tx.CreateBucket([]byte("meta"))
		for i, change := range []struct{ key, mark string }{{"a", ""}, {"b", ""}, {"a", ""}, {"b", "t"}} {
			value, _ := (&mvccpb.KeyValue{Key: []byte(change.key)}).Marshal()
			revision := append(binary.BigEndian.AppendUint64(nil, uint64(i+2)),
				"_\x00\x00\x00\x00\x00\x00\x00\x00"+change.mark...)
			err = errors.Join(err, keys.Put(revision, value))
		}
		return errors.Join(err, cluster.Put([]byte("clusterVersion"), []byte("3.6.0")))
	}), db.Close())
	data, err := os.ReadFile(path)
	must.Succeed(t, err)
	return data
}

// Hashed makes a snapshot of a database.
func Hashed(data []byte) []byte {
	sum := sha256.Sum256(data)
	return slices.Concat(data, sum[:])
}
