package etcddb

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testdb"
)

func written(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "db")
	must.Succeed(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestACleanCopyOfAMembersDatabase(t *testing.T) {
	path := written(t, testdb.Database(t))
	db := must.Get(bolt.Open(path, 0o600, &bolt.Options{NoSync: true}))
	must.Succeed(t, db.Update(func(tx *bolt.Tx) error {
		alarm := must.Get((&pb.AlarmMember{Alarm: pb.AlarmType_CORRUPT}).Marshal())
		return errors.Join(must.Get(tx.CreateBucket([]byte("alarm"))).Put(alarm, nil),
			must.Get(tx.CreateBucket([]byte("auth"))).Put([]byte("authEnabled"), []byte{1}))
	}), db.Close())
	bare := must.Get(VerifyAny(path, io.Discard))
	if !bare.Bare || !bare.AuthEnabled || !slices.Equal(bare.Alarms, []string{"CORRUPT"}) {
		t.Errorf("the database is read as %+v", bare)
	}
	must.Get(CleanCopy(bare, path+".clean", nil, io.Discard))
	if clean := must.Get(VerifySnapshot(path+".clean", io.Discard)); clean.AuthEnabled || clean.Alarms != nil ||
		clean.String() != bare.String() {
		t.Errorf("its copy is %+v", clean)
	}
}

func TestWhatIsNeitherASnapshotNorADatabase(t *testing.T) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	must.Get(zipper.Write(testdb.Hashed(testdb.Database(t))))
	must.Succeed(t, zipper.Close())
	for cause, data := range map[string][]byte{
		"gunzip": zipped.Bytes(), "cannot be read": testdb.Database(t)[:3*os.Getpagesize()], "no snapshot": make([]byte, 4096),
	} {
		if _, err := VerifyAny(written(t, data), io.Discard); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestKeysAreCountedInSeveralPasses(t *testing.T) {
	var info Info
	must.Succeed(t, withDatabase(written(t, testdb.Database(t)), func(db *bolt.DB) error {
		return db.View(func(tx *bolt.Tx) error { return info.readKeys(tx.Bucket(keyBucket), 1) })
	}))
	if info.Keys != 1 || info.LastEntry != 5 {
		t.Errorf("got %+v", info)
	}
}
