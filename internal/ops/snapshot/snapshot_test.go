package snapshot

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	bolt "go.etcd.io/bbolt"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// database is etcd's after: put a, put b, put a, delete b.
func database(t *testing.T) []byte {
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

func hashed(data []byte) []byte {
	sum := sha256.Sum256(data)
	return slices.Concat(data, sum[:])
}

// sender is a member that sends this for a snapshot.
type sender struct {
	clientv3.Maintenance
	stream io.Reader
}

func (s sender) SnapshotWithVersion(context.Context) (*clientv3.SnapshotResponse, error) {
	return &clientv3.SnapshotResponse{Snapshot: io.NopCloser(s.stream)}, nil
}

func TestOnlyASoundSnapshotReplacesTheLast(t *testing.T) {
	db := database(t)
	good, path := hashed(db), filepath.Join(t.TempDir(), "saved.db")
	saver := Saver{Path: path, Timeout: time.Minute, Log: io.Discard}
	info, err := saver.FromMember(t.Context(), sender{stream: bytes.NewReader(good)}, 0)
	must.Succeed(t, err, CheckPlace(path))
	if info.Keys != 1 || info.Revision != 5 || info.Version.Minor != 6 || info.Path != path {
		t.Errorf("got %+v", info)
	}

	flipped, metaPages := slices.Clone(good), 2*os.Getpagesize()
	flipped[len(db)/2] ^= 1
	for name, test := range map[string]struct {
		stream io.Reader
		cause  string
	}{
		"empty":                {strings.NewReader(""), "truncated"},
		"without its hash":     {bytes.NewReader(db), "truncated"},
		"short by whole pages": {bytes.NewReader(good[:len(good)-4096]), "hash does not match"},
		"a flipped bit":        {bytes.NewReader(flipped), "hash does not match"},
		"no database":          {bytes.NewReader(hashed(make([]byte, len(db)))), "cannot be read"},
		"damaged, then hashed": {
			bytes.NewReader(hashed(slices.Concat(db[:metaPages], bytes.Repeat([]byte{0xff}, len(db)-metaPages)))),
			"cannot be read",
		},
		"truncated, then hashed": {bytes.NewReader(hashed(db[:metaPages])), "cannot be read"},
		"a broken connection": {
			io.MultiReader(bytes.NewReader(good[:100]), iotest.ErrReader(errors.New("reset"))), "reset",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := saver.FromMember(t.Context(), sender{stream: test.stream}, 0)
			if err == nil || !strings.Contains(err.Error(), test.cause) {
				t.Errorf("got %v, want %q", err, test.cause)
			}
			kept, _ := os.ReadFile(path)
			if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 || !bytes.Equal(kept, good) {
				t.Errorf("the directory holds %v, or the last snapshot has changed", files)
			}
		})
	}
}

func TestSource(t *testing.T) {
	member := func(name string, state health.State, lag uint64) health.Member {
		return health.Member{Name: name, ID: health.ID(name[0]), State: state, RaftLag: &lag, Leader: name == "a"}
	}
	serving := []health.Member{member("a", health.Voter, 0), member("b", health.Voter, 3)}
	for want, report := range map[string]*health.Report{
		"b": {Quorum: true, Members: serving},
		"a": {Quorum: true, Members: serving, Alarms: []observed.Alarm{{Kind: health.Corrupt, MemberID: 'b'}}},
		"d": {Members: []health.Member{{Name: "b"}, member("c", health.Unhealthy, 5), member("d", health.Unhealthy, 0)}},
		"":  {Members: []health.Member{{Name: "a"}}},
	} {
		if got, err := Source(report, nil); got.Name != want || (err != nil) != (want == "") {
			t.Errorf("got %q and %v, want %q", got.Name, err, want)
		}
	}
}

func TestSourceNeverDiffers(t *testing.T) {
	report := &health.Report{Quorum: true, Split: true, Recorded: member.Lineage{ID: 1}, Members: []health.Member{
		{Name: "a", State: health.Voter, Leader: true}, {Name: "b", State: health.Voter}, {Name: "c", Foreign: true},
	}}
	if got, err := Source(report, []string{"b"}); got.Name != "a" {
		t.Errorf("got %q and %v", got.Name, err)
	}
	if got, err := Source(report, []string{"a", "b"}); err == nil {
		t.Errorf("without a majority's hash, got %q", got.Name)
	}
}

func TestTheFurthestSurvivorOfTheRecordedCluster(t *testing.T) {
	report := &health.Report{Recorded: member.Lineage{ID: 1}}
	at := func(name string, cluster member.ID, revision int64, hash uint32) Position {
		return Position{Member: name, Cluster: cluster, Revision: revision, hash: hash}
	}
	if got, err := furthest(report, []Position{at("a", 1, 5, 1), at("b", 1, 6, 2), at("c", 2, 9, 3)}); got.Member != "b" {
		t.Errorf("got %q and %v", got.Member, err)
	}
	if got, err := furthest(report, []Position{at("a", 1, 5, 1), at("b", 1, 5, 2)}); err == nil {
		t.Errorf("of two that differ, got %q", got.Member)
	}
}

func written(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "db")
	must.Succeed(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestACleanCopyOfAMembersDatabase(t *testing.T) {
	path := written(t, database(t))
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
	if clean := must.Get(Verify(path + ".clean")); clean.AuthEnabled || clean.Alarms != nil ||
		clean.String() != bare.String() {
		t.Errorf("its copy is %+v", clean)
	}
}

func TestWhatIsNeitherASnapshotNorADatabase(t *testing.T) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	must.Get(zipper.Write(hashed(database(t))))
	must.Succeed(t, zipper.Close())
	for cause, data := range map[string][]byte{
		"gunzip": zipped.Bytes(), "cannot be read": database(t)[:3*os.Getpagesize()], "no snapshot": make([]byte, 4096),
	} {
		if _, err := VerifyAny(written(t, data), io.Discard); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestKeysAreCountedInSeveralPasses(t *testing.T) {
	var info Info
	must.Succeed(t, withDatabase(written(t, database(t)), func(db *bolt.DB) error {
		return db.View(func(tx *bolt.Tx) error { return info.readKeys(tx.Bucket(keyBucket), 1) })
	}))
	if info.Keys != 1 || info.LastEntry != 5 {
		t.Errorf("got %+v", info)
	}
}
