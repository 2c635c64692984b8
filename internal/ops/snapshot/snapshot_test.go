package snapshot

import (
	"bytes"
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
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/health"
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
			revision := append(binary.BigEndian.AppendUint64(nil, uint64(i+2)), "_\x00\x00\x00\x00\x00\x00\x00\x00"+change.mark...)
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
		"empty":                  {strings.NewReader(""), "truncated"},
		"without its hash":       {bytes.NewReader(db), "truncated"},
		"short by whole pages":   {bytes.NewReader(good[:len(good)-4096]), "hash does not match"},
		"a flipped bit":          {bytes.NewReader(flipped), "hash does not match"},
		"no database":            {bytes.NewReader(hashed(make([]byte, len(db)))), "cannot be read"},
		"damaged, then hashed":   {bytes.NewReader(hashed(slices.Concat(db[:metaPages], bytes.Repeat([]byte{0xff}, len(db)-metaPages)))), "cannot be read"},
		"truncated, then hashed": {bytes.NewReader(hashed(db[:metaPages])), "cannot be read"},
		"a broken connection":    {io.MultiReader(bytes.NewReader(good[:100]), iotest.ErrReader(errors.New("reset"))), "reset"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := saver.FromMember(t.Context(), sender{stream: test.stream}, 0)
			if err == nil || !strings.Contains(err.Error(), test.cause) {
				t.Errorf("got %v, want %q", err, test.cause)
			}
			kept, _ := os.ReadFile(path)
			if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 || !bytes.Equal(kept, good) {
				t.Errorf("the folder holds %v, or the last snapshot has changed", files)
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
		"a": {Quorum: true, Members: serving, Alarms: []health.Alarm{{Kind: health.Corrupt, MemberID: 'b'}}},
		"d": {Members: []health.Member{{Name: "b"}, member("c", health.Unhealthy, 5), member("d", health.Unhealthy, 0)}},
		"":  {Members: []health.Member{{Name: "a"}}},
	} {
		if got, err := Source(report, nil); got.Name != want || (err != nil) != (want == "") {
			t.Errorf("got %q and %v, want %q", got.Name, err, want)
		}
	}
}
