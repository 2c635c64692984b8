package etcddb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testdb"
)

func TestPagesThatFormNoSortedTreeAreDamage(t *testing.T) {
	const inline, tall = "a small bucket", "a tall bucket"
	path, root := written(t, testdb.Database(t)), 0
	db := must.Get(bolt.Open(path, 0o600, &bolt.Options{NoSync: true}))
	must.Succeed(t, db.Update(func(tx *bolt.Tx) error {
		must.Succeed(t, must.Get(tx.CreateBucket([]byte(inline))).Put([]byte("key"), nil))
		bucket := must.Get(tx.CreateBucket([]byte(tall)))
		for i := range 300 {
			must.Succeed(t, bucket.Put(fmt.Appendf(nil, "%0500d", i), nil))
		}
		return nil
	}), db.View(func(tx *bolt.Tx) error { root = int(tx.Bucket([]byte(tall)).Root()); return nil }), db.Close())
	must.Succeed(t, CheckDatabase(path))

	firstChild := func(data []byte, page int) []byte { return data[page*os.Getpagesize()+24:][:8] }
	leaf := root
	for data := must.Get(os.ReadFile(path)); data[leaf*os.Getpagesize()+pageKindAt] == branchPage; {
		leaf = int(binary.NativeEndian.Uint64(firstChild(data, leaf)))
	}
	// element gives the rest of the file from there on.
	element := func(data []byte, page, i int) []byte {
		return data[page*os.Getpagesize()+pageHeaderSize+i*elementSize:]
	}
	key := func(element []byte, at int) []byte { return element[binary.NativeEndian.Uint32(element[at:]):] }
	for name, damage := range map[string]func([]byte){
		"its own child": func(data []byte) { binary.NativeEndian.PutUint64(firstChild(data, root), uint64(root)) },
		"its own grandchild": func(data []byte) {
			child := int(binary.NativeEndian.Uint64(firstChild(data, root)))
			binary.NativeEndian.PutUint64(firstChild(data, child), uint64(root))
		},
		"zeros in an inline bucket": func(data []byte) { clear(data[bytes.Index(data, []byte(inline))+len(inline):][:48]) },
		"a branch's key too high":   func(data []byte) { key(element(data, root, 0), 0)[499]++ },
		"a branch's key too low":    func(data []byte) { key(element(data, root, 1), 0)[499]-- },
		"a leaf's keys in disorder": func(data []byte) { key(element(data, leaf, 0), leafKeyAt)[499]++ },
		"a value flagged a bucket":  func(data []byte) { element(data, leaf, 0)[0] |= bucketFlag },
		"a leaf over the next page": func(data []byte) { data[leaf*os.Getpagesize()+overflowAt]++ },
	} {
		t.Run(name, func(t *testing.T) {
			data := must.Get(os.ReadFile(path))
			damage(data)
			if err := CheckDatabase(written(t, data)); !errors.Is(err, ErrDamaged) {
				t.Errorf("the check gives %v", err)
			}
			if _, err := VerifyAny(written(t, data), io.Discard); err == nil {
				t.Error("it can be restored")
			}
		})
	}
}

func TestEntriesAtWhichEtcdWouldPanicAreDamage(t *testing.T) {
	for name, entry := range map[string]struct{ bucket, key, value []byte }{
		"a lease":    {leaseBucket, []byte("12345678"), []byte("\x08\x01\x12\x05")},
		"a user":     {usersBucket, []byte("u"), []byte("\x0a\x09u")},
		"a role":     {rolesBucket, []byte("r"), []byte("\x0a\x09r")},
		"a revision": {keyBucket, bytes.Replace(storedRevision(9, 0), []byte("_"), []byte("^"), 1), []byte("\x0a\x01k")},
	} {
		path := written(t, testdb.Database(t))
		db := must.Get(bolt.Open(path, 0o600, &bolt.Options{NoSync: true}))
		must.Succeed(t, db.Update(func(tx *bolt.Tx) error {
			return must.Get(tx.CreateBucketIfNotExists(entry.bucket)).Put(entry.key, entry.value)
		}), db.Close())
		if err := CheckDatabase(path); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: the check gives %v", name, err)
		}
	}
}
