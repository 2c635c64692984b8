package snapshot

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testdb"
)

// sender is a member that sends this for a snapshot.
type sender struct {
	clientv3.Maintenance
	stream io.Reader
}

func (s sender) SnapshotWithVersion(context.Context) (*clientv3.SnapshotResponse, error) {
	return &clientv3.SnapshotResponse{Snapshot: io.NopCloser(s.stream)}, nil
}

func TestOnlyASoundSnapshotReplacesTheLast(t *testing.T) {
	db := testdb.Database(t)
	good, path := testdb.Hashed(db), filepath.Join(t.TempDir(), "saved.db")
	saver := Saver{Path: path, Timeout: time.Minute, Log: io.Discard}
	info, err := saver.FromMember(t.Context(), sender{stream: bytes.NewReader(good)}, 0)
	must.Succeed(t, err, checkPlace(path))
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
		"no database":          {bytes.NewReader(testdb.Hashed(make([]byte, len(db)))), "cannot be read"},
		"damaged, then hashed": {
			bytes.NewReader(testdb.Hashed(slices.Concat(db[:metaPages], bytes.Repeat([]byte{0xff}, len(db)-metaPages)))),
			"cannot be read",
		},
		"truncated, then hashed": {bytes.NewReader(testdb.Hashed(db[:metaPages])), "cannot be read"},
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
