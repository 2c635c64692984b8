package etcddb

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"filippo.io/age/armor"
	"github.com/klauspost/compress/zstd"
	bolt "go.etcd.io/bbolt"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testdb"
)

func written(t testing.TB, data []byte) string {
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
			must.Get(tx.CreateBucketIfNotExists(clusterBucket)).Put([]byte("downgrade"), []byte(`{"target-version":"3.5.0","enabled":true}`)),
			must.Get(tx.CreateBucket([]byte("auth"))).Put([]byte("authEnabled"), []byte{1}))
	}), db.Close())
	bare := must.Get(VerifyAny(path, io.Discard))
	if !bare.Bare || !bare.AuthEnabled || !bare.Downgrading || !slices.Equal(bare.Alarms, []string{"CORRUPT"}) {
		t.Errorf("the database is read as %+v", bare)
	}
	must.Get(CleanCopy(bare, path+".clean", nil, io.Discard))
	if clean := must.Get(VerifySnapshot(path+".clean", io.Discard)); clean.AuthEnabled || clean.Alarms != nil || clean.Downgrading ||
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

func TestADirectoryOrAPipeIsNotCalledTruncated(t *testing.T) {
	for _, path := range []string{t.TempDir(), os.DevNull} {
		if _, err := VerifyAny(path, io.Discard); !strings.Contains(fmt.Sprint(err), "is not a regular file") {
			t.Errorf("got %v", err)
		}
	}
}

func TestTheSeriesIsReadEvenIfEtcdgenDoesNotRunIt(t *testing.T) {
	for stored, want := range map[string]int{"3.4.0": 4, "3.7.0": 7, "3.12.0": 12, "3.0.0": 0, "": 0} {
		path := written(t, testdb.Database(t))
		db := must.Get(bolt.Open(path, 0o600, &bolt.Options{NoSync: true}))
		must.Succeed(t, db.Update(func(tx *bolt.Tx) error {
			return tx.Bucket(clusterBucket).Put([]byte("clusterVersion"), []byte(stored))
		}), db.Close())
		if got := must.Get(VerifyAny(path, io.Discard)).Version.Minor; got != want {
			t.Errorf("%q is read as the series %d", stored, got)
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

func TestAPackedSnapshotIsNamed(t *testing.T) {
	snapshot, recipient := testdb.Hashed(testdb.Database(t)), must.Get(age.GenerateX25519Identity()).Recipient()
	pack := func(open func(io.Writer) (io.Writer, io.Closer)) []byte {
		var packed bytes.Buffer
		content, closer := open(&packed)
		must.Get(content.Write(snapshot))
		must.Succeed(t, closer.Close())
		return packed.Bytes()
	}
	both := func(w io.WriteCloser) (io.Writer, io.Closer) { return w, w }
	compressed := zstd.EncodeTo(nil, snapshot)
	for i, c := range []struct {
		remedy string
		data   []byte
	}{
		{"unzip", pack(func(w io.Writer) (io.Writer, io.Closer) {
			archive := zip.NewWriter(w)
			return must.Get(archive.Create("snapshot")), archive
		})},
		{"with tar", pack(func(w io.Writer) (io.Writer, io.Closer) {
			archive := tar.NewWriter(w)
			must.Succeed(t, archive.WriteHeader(&tar.Header{Name: "snapshot", Size: int64(len(snapshot))}))
			return both(archive)
		})},
		{"zstd -d", compressed},
		{"zstd -d", append([]byte("\x50\x2a\x4d\x18\x02\x00\x00\x00{}"), compressed...)},
		{"age -d", pack(func(w io.Writer) (io.Writer, io.Closer) { return both(must.Get(age.Encrypt(w, recipient))) })},
		{"age -d", pack(func(w io.Writer) (io.Writer, io.Closer) { return both(armor.NewWriter(w)) })},
	} {
		_, err := VerifyAny(written(t, c.data), io.Discard)
		if said := fmt.Sprint(err); !strings.Contains(said, c.remedy) || strings.Contains(said, "truncated") {
			t.Errorf("case %d: got %s, want %q", i, said, c.remedy)
		}
	}
}

// BenchmarkALeaseForEachKey replays and saves keys whose leases come in no order.
func BenchmarkALeaseForEachKey(b *testing.B) {
	for _, count := range []int64{20_000, 200_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				path := written(b, testdb.Hashed(testdb.Database(b)))
				replay := must.Get(OpenReplay(path, 5, 5+count, io.Discard))
				for i := range count {
					pair := mvccpb.KeyValue{Key: fmt.Append(nil, i), Lease: 1 + i*7919%count}
					must.Succeed(b, replay.Revision(6+i, time.Time{}), replay.Put(must.Get(pair.Marshal())))
					replay.Lease(pair.Lease, 60)
				}
				must.Get(replay.Save(path+".saved", io.Discard))
				replay.Close()
			}
		})
	}
}
