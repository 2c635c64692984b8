//go:build linux

package s3store

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/teststore"
)

func TestMain(m *testing.M) { netlab.Main(m) }

func startStore(t *testing.T) (*teststore.Server, *Store) {
	server := teststore.Start(t)
	return server, storeAt(server)
}

func storeAt(server *teststore.Server) *Store {
	place := target.Store{URL: "s3://" + teststore.Bucket + "/etcd", Endpoint: server.Endpoint(), CA: server.CA}
	return must.Get(Open(place, teststore.Keys))
}

// A series uploads a snapshot or changes, each one revision later.
type series struct {
	*Writer
	t        *testing.T
	revision int64
}

func beginSeries(t *testing.T, store *Store, cluster string, id member.ID, number int) *series {
	return &series{must.Get(store.Begin(NewSeriesID(cluster, id, number), Head{}, nil)), t, int64(number) * 10_000}
}

func (s *series) changes(at time.Time) {
	s.revision++
	batch := NewBatch()
	batch.Add(&mvccpb.Event{Kv: &mvccpb.KeyValue{Key: []byte("key"), ModRevision: s.revision}}, at)
	must.Succeed(s.t, s.PutChanges(s.t.Context(), batch, Hash{}, at))
}

func (s *series) snapshot(at time.Time) {
	s.changes(at)
	_, err := s.PutSnapshot(s.t.Context(), Checkpoint{Revision: s.revision, Began: at, Time: at},
		func(to io.Writer) error { _, err := io.WriteString(to, "snapshot"); return err })
	must.Succeed(s.t, err)
}

func TestMoreObjectsThanOneListingHas(t *testing.T) {
	t.Parallel()
	server, store := startStore(t)
	s := beginSeries(t, store, "prod", 1, 1)
	s.snapshot(epoch)
	// Only their names are read.
	for range 1100 {
		s.revision++
		server.Put("etcd/"+s.ID.changesName(s.revision, s.revision, epoch, false), nil)
	}
	s.changes(epoch)
	point := must.Get(must.Get(store.Histories(t.Context()))[0].Latest())
	if point.Revision != s.revision || len(point.Changes) != 1101 {
		t.Errorf("the newest point is revision %d with %d objects, want %d", point.Revision, len(point.Changes), s.revision)
	}
	s.snapshot(epoch.Add(time.Hour))
	if deleted := must.Get(store.PruneLine(t.Context(), "prod", 1, time.Now(), time.Hour)); deleted != 1104 {
		t.Errorf("%d objects were deleted, and %q are left", deleted, server.List())
	}
}

func TestPruneDeletesOnlyItsOwnExpiredObjects(t *testing.T) {
	t.Parallel()
	server, store := startStore(t)
	const day = 24 * time.Hour
	now := time.Now()
	ended, current := beginSeries(t, store, "prod", 1, 1), beginSeries(t, store, "prod", 1, 2)
	lost, neighbour := beginSeries(t, store, "prod", 2, 1), beginSeries(t, store, "staging", 3, 1)
	namesake := beginSeries(t, store, "prod", 4, 1)
	current.Writer = must.Get(store.Begin(current.ID, Head{Replaces: []member.ID{2, 3}}, nil))
	for s, began := range map[*series]time.Duration{ended: 90, lost: 120, neighbour: 120, namesake: 120} {
		s.snapshot(now.Add(-began * day))
		s.snapshot(now.Add((10 - began) * day))
		s.changes(now.Add((11 - began) * day))
	}
	current.snapshot(now.Add(-10 * day))
	current.snapshot(now.Add(-3 * day))
	current.snapshot(now.Add(-time.Hour))
	others := []string{
		"etcd/notes.txt", "etcd-old/" + ended.ID.snapshotName(1, epoch, false), "etcd/" + ended.ID.dir() + "changes/notes",
		"etcd/" + ended.ID.snapshotName(1, epoch, false) + ".copy", "etcd/" + ended.ID.dir() + "snapshots/1-20200101T000000Z.db.zst",
	}
	for _, key := range others {
		server.Put(key, []byte("mine"))
	}

	// A clock that is years ahead deletes no more, since the store's disagrees.
	must.Get(store.PruneLine(t.Context(), "prod", 1, now.AddDate(5, 0, 0), 30*day))
	var got [][2]int64
	for _, h := range must.Get(store.Histories(t.Context())) {
		for _, span := range h.Spans() {
			got = append(got, [2]int64{span.From.Revision, span.To.Revision})
		}
		must.Succeed(t, h.Damage()...)
	}
	if want := [][2]int64{{20001, 20001}, {20002, 20003}, {10002, 10003}, {10001, 10003}, {10001, 10003}}; !slices.Equal(got, want) {
		t.Errorf("the revisions that are left are %v, want %v", got, want)
	}
	left := server.List()
	for _, key := range others {
		if !slices.Contains(left, key) {
			t.Errorf("%s was deleted", key)
		}
	}
	if slices.Contains(left, "etcd/"+ended.ID.dir()+headName) {
		t.Error("a series that has expired keeps its head")
	}
}

// A drill from a copy of the checkout records that it has replaced production.
func TestADrillDeletesNothingThatProductionKeeps(t *testing.T) {
	t.Parallel()
	_, store := startStore(t)
	const day = 24 * time.Hour
	now := time.Now()
	prod, drill := beginSeries(t, store, "prod", 1, 1), beginSeries(t, store, "prod", 2, 1)
	prod.Writer = must.Get(store.Begin(prod.ID, Head{Retain: 30 * day}, nil))
	drill.Writer = must.Get(store.Begin(drill.ID, Head{Replaces: []member.ID{1}}, nil))
	for _, age := range []time.Duration{10 * day, 5 * day, 4 * time.Hour, 3 * time.Hour} {
		prod.snapshot(now.Add(-age))
	}
	drill.snapshot(now.Add(-2 * time.Hour))
	kept := func(want int) {
		t.Helper()
		must.Get(store.PruneLine(t.Context(), "prod", 2, now, time.Minute))
		if got := must.Get(store.Histories(t.Context()))[0].Series[0].Snapshots; len(got) != want {
			t.Errorf("production has the snapshots %v, want %d", got, want)
		}
	}
	kept(4)
	t.Log("once production has written again, not even what has expired is the drill's to delete")
	prod.Writer = must.Get(store.Begin(prod.ID, Head{Retain: time.Minute}, nil))
	prod.snapshot(now.Add(-time.Hour))
	kept(5)
}

func TestARollbackIsKnownForAsLongAsTheAbandonedPastIsKept(t *testing.T) {
	t.Parallel()
	server, store := startStore(t)
	now := time.Now()
	abandoned, current := beginSeries(t, store, "prod", 1, 1), beginSeries(t, store, "prod", 1, 3)
	abandoned.snapshot(now.Add(-3 * time.Hour))
	abandoned.changes(now.Add(-2 * time.Hour))
	// The uploader that noticed the rollback was stopped during its snapshot.
	noticed := must.Get(store.Begin(NewSeriesID("prod", 1, 2), Head{RolledBack: true}, nil))
	must.Succeed(t, noticed.EnsureHead(t.Context()))
	current.snapshot(now.Add(-time.Minute))

	must.Get(store.PruneLine(t.Context(), "prod", 1, now, 24*time.Hour))
	point := must.Get(Reader{}.Find(t.Context(), must.Get(store.Histories(t.Context()))[0], At{Revision: abandoned.revision}))
	if !point.IsRolledBack() {
		t.Errorf("revision %d passes for the present past, among %q", point.Revision, server.List())
	}
	must.Get(store.PruneLine(t.Context(), "prod", 1, now, time.Hour))
	if left := must.Get(store.Histories(t.Context()))[0].Series; len(left) != 1 {
		t.Errorf("the store still has %q", server.List())
	}
}

// The uploader applies retention after each snapshot, whatever `backup --to URL` is doing.
func TestRetentionLeavesASnapshotThatIsBeingUploaded(t *testing.T) {
	t.Parallel()
	server, store := startStore(t)
	now := time.Now()
	beginSeries(t, store, "prod", 1, 1).snapshot(now)
	operator := beginSeries(t, storeAt(server), "prod", 1, 1)
	must.Get(operator.PutSnapshot(t.Context(), Checkpoint{Revision: 20_000, Began: now, Time: now}, func(io.Writer) error {
		_, err := store.PruneLine(t.Context(), "prod", 1, now, time.Hour)
		return err
	}))
	if point, err := must.Get(store.Histories(t.Context()))[0].Latest(); err != nil || point.Revision != 20_000 {
		t.Errorf("the newest point is revision %d: %v", point.Revision, err)
	}
}

func TestASnapshotThatIsCutOffIsNotStored(t *testing.T) {
	t.Parallel()
	server, store := startStore(t)
	_, err := beginSeries(t, store, "prod", 1, 1).PutSnapshot(t.Context(), Checkpoint{Revision: 1}, func(to io.Writer) error {
		_, _ = io.WriteString(to, "half")
		return io.ErrUnexpectedEOF
	})
	if keys := server.List(); !errors.Is(err, io.ErrUnexpectedEOF) || len(keys) != 1 || len(must.Get(store.Histories(t.Context()))) > 0 {
		t.Errorf("the store has %q, after the error %v", keys, err)
	}
}

func TestANewerFormatIsNotPassedOver(t *testing.T) {
	t.Parallel()
	server, store := startStore(t)
	beginSeries(t, store, "prod", 1, 1).snapshot(epoch)
	server.Put("etcd/etcdgen-v2/prod/anything", nil)
	if _, err := store.Histories(t.Context()); err == nil || !strings.Contains(err.Error(), "upgrade etcdgen") {
		t.Errorf("the error is %v", err)
	}
}
