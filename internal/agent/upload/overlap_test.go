//go:build linux

package upload

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/agent/spool"
	"github.com/etcdgen/etcdgen/internal/agent/watch"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/teststore"
)

// watchOf ends after one response with those events.
func watchOf(t *testing.T, events []*mvccpb.Event) *watch.Endpoint {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		header := &pb.ResponseHeader{Revision: events[len(events)-1].Kv.ModRevision}
		for _, response := range []*pb.WatchResponse{{Created: true}, {Header: header, Events: events}} {
			body := must.Get(response.Marshal())
			_, _ = w.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(body))), body...))
		}
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	endpoint := watch.NewEndpoint(server.URL, server.Client().Transport.(*http.Transport).TLSClientConfig)
	t.Cleanup(endpoint.Close)
	return endpoint
}

// turnAt is an etcd at a revision, whose uploader has a lease.
type turnAt struct {
	farAhead
	clientv3.Lease
	revision, lease int64
}

func (e turnAt) Get(context.Context, string, ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	return &clientv3.GetResponse{Header: &pb.ResponseHeader{Revision: e.revision}, Count: 1, Kvs: []*mvccpb.KeyValue{{Lease: e.lease}}}, nil
}

func (turnAt) TimeToLive(context.Context, clientv3.LeaseID, ...clientv3.LeaseOption) (*clientv3.LeaseTimeToLiveResponse, error) {
	return &clientv3.LeaseTimeToLiveResponse{GrantedTTL: turnSeconds}, nil
}

func (turnAt) Close() error { return nil }

// An agent that was paused for longer than its lease finds the next uploader's revisions waiting in its watch.
func TestASpoolEndsWhereTheNextTurnBegins(t *testing.T) {
	const earlier, own, next = 1, 2, 3
	turns := map[int64]int64{22: earlier, 23: own, 28: next, 30: next}
	var events []*mvccpb.Event
	for revision := int64(20); revision <= 40; revision++ {
		kv := &mvccpb.KeyValue{Key: []byte("key"), ModRevision: revision, Version: revision}
		if kv.Lease = turns[revision]; kv.Lease != 0 {
			kv.Key = []byte(uploaderKey)
		}
		events = append(events, &mvccpb.Event{Kv: kv})
	}
	f, etcd := newFixture(t, teststore.Start(t), 1), turnAt{revision: 24, lease: own}
	_ = f.Client.Lease.Close()
	f.Client.KV, f.Client.Lease, f.Endpoint = etcd, etcd, watchOf(t, events)
	f.lease, f.takenAt, f.end = own, 23, func(error) {}
	<-f.follow(t.Context(), time.Now()).done

	// The next series has no snapshot yet that would show where it begins.
	second := must.Get(f.Store.Begin(s3store.NewSeriesID("prod", f.clusterID, 2), s3store.Head{}, nil))
	must.Succeed(t, second.EnsureHead(t.Context()))
	f.waitOneRound()
	must.Get(second.PutSnapshot(t.Context(), s3store.Checkpoint{Revision: 30, Time: time.Now()}, func(io.Writer) error { return nil }))
	f.requireRestorable(10, 27)
}

// The last uploader has died before its series had a snapshot, and the spool gets entries faster than the store takes one.
func TestASpoolThatKeepsGrowingHoldsUpNoSnapshot(t *testing.T) {
	server, id := teststore.Start(t), member.ID(0)
	server.Strict().Set(teststore.Faults{Latency: 100 * time.Millisecond})
	for name, busy := range map[string]bool{"busy": true, "idle": false} {
		t.Run(name, func(t *testing.T) {
			id++
			f := newFixture(t, server, id)
			second := must.Get(f.Store.Begin(s3store.NewSeriesID("prod", id, 2), s3store.Head{}, nil))
			must.Succeed(t, second.EnsureHead(t.Context()))
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			var following sync.WaitGroup
			defer following.Wait()
			defer cancel()
			following.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
					entry := spool.Entry{After: f.Spool.End(), Complete: time.Now()}
					if next := entry.After.Revision + 1; busy {
						entry.Chunk = chunk("key", next, next)
					}
					_ = f.Spool.Add(entry)
				}
			})
			f.end = func(error) {}
			if err := f.uploadChanges(ctx); !errors.Is(err, errNewSeries) {
				t.Fatalf("the turn ends with %v", err)
			}
			if reached := must.Get(f.Store.Heads(ctx, "prod", id)).Series[0].Head.Revision; reached < 20 {
				t.Errorf("the store has the spool up to revision %d", reached)
			}
		})
	}
}

// The last uploader has died before its series had a snapshot, so the operator's has that series' number.
func TestASpoolMayPassASnapshotThatIsUnderWay(t *testing.T) {
	f := newFixture(t, teststore.Start(t), 1)
	second := must.Get(f.Store.Begin(s3store.NewSeriesID("prod", f.clusterID, 2), s3store.Head{}, nil))
	must.Succeed(t, second.EnsureHead(t.Context()))
	at := s3store.Checkpoint{Revision: 20, Began: time.Now(), Time: time.Now()}
	f.add(21, 25)
	f.takeTurn()
	f.Spool.Reset(spool.Position{})
	operators := must.Get(f.Store.Begin(s3store.NewSeriesID("prod", f.clusterID, 2), s3store.Head{}, nil))
	must.Get(operators.PutSnapshot(t.Context(), at, func(io.Writer) error { return nil }))
	f.requireRestorable(10, 25)
}

// The stored series shows no other past if it ends before the rollback, or if it has no changes.
func TestAClusterBehindAnySnapshotIsRolledBack(t *testing.T) {
	server, id := teststore.Start(t), member.ID(0)
	for _, number := range []int{1, 2} {
		for revision, want := range map[int64]bool{1e6: false, 2e6: true} {
			id++
			f := newFixture(t, server, id)
			f.newStoredSnapshot(number, revision, s3store.Head{})
			f.takeTurn()
			h := must.Get(f.Store.Heads(t.Context(), "prod", id))
			if got := h.Series[len(h.Series)-1].Head.RolledBack; got != want {
				t.Errorf("series %d has revision %d, and the next has rolledBack: %t", number, revision, got)
			}
		}
	}
}

// Whoever noticed the first rollback has died between its snapshot and the head that counts that.
func TestASecondRollbackIsBehindASnapshotThatNoHeadCounts(t *testing.T) {
	server := teststore.Start(t)
	f := newFixture(t, server, 1)
	f.newStoredSnapshot(1, 100, s3store.Head{})
	noticed := f.newStoredSnapshot(2, 50, s3store.Head{RolledBack: true})
	for _, key := range server.List() {
		if strings.Contains(key, noticed.ID.Token+"/progress/") {
			server.Remove(key)
		}
	}
	if got := must.Get(f.Store.Heads(t.Context(), "prod", 1)).Reached(); got != 50 {
		t.Errorf("a restore takes revision 50, and only a cluster below %d counts as rolled back", got)
	}
}

// The store was down before the rollback, so the spool has the only copy of the last writes.
func TestAClusterBehindTheStoreKeepsItsSpool(t *testing.T) {
	server := teststore.Start(t)
	for _, revision := range []int64{5, 15} {
		f := newFixture(t, server, member.ID(revision))
		f.Client.KV = turnAt{revision: revision}
		f.takeTurn()
		h := must.Get(f.Store.Heads(t.Context(), "prod", f.clusterID))
		if reached, marked := h.Series[0].Head.Revision, h.Series[1].Head.RolledBack; reached != 20 || !marked {
			t.Errorf("back at revision %d, the store has the spool up to %d, and rolledBack: %t", revision, reached, marked)
		}
	}
}

// The cluster went back to between the last stored change and a snapshot, and has since passed that again.
func TestChangesOfAnotherPastDoNotFollowASnapshot(t *testing.T) {
	checkPastsAtSnapshot(t, teststore.Start(t), func(f *fixture) {
		must.Get(f.first.PutSnapshot(t.Context(), s3store.Checkpoint{Revision: 25, Time: time.Now()}, func(io.Writer) error { return nil }))
	})
}

// checkPastsAtSnapshot spools changes of the same past and of another, after a snapshot at revision 25. It gives an unused cluster ID.
func checkPastsAtSnapshot(t *testing.T, server *teststore.Server, storeSnapshot func(*fixture)) member.ID {
	id := member.ID(0)
	for name, upload := range map[string]func(*fixture){
		"the series is resumed": (*fixture).takeTurn,
		"the series was left": func(f *fixture) {
			f.newStoredSnapshot(2, 40, s3store.Head{RolledBack: true})
			f.waitOneRound()
		},
	} {
		for key, samePast := range map[string]bool{uploaderKey: true, "of another past": false} {
			id++
			f := newFixture(t, server, id)
			storeSnapshot(f)
			must.Succeed(t, f.Spool.Add(spool.Entry{After: f.Spool.End(), Chunk: chunk(key, 21, 30), Complete: time.Now()}))
			upload(f)
			h := must.Get(f.Store.Heads(t.Context(), "prod", id))
			if reached, marked := h.Series[0].Head.Revision, h.Series[1].Head.RolledBack; (reached > 25) != samePast || !samePast && !marked {
				t.Errorf("%s: with %q at the snapshot's revision it reaches %d, and the next has rolledBack: %t", name, key, reached, marked)
			}
		}
	}
	return id + 1
}

// On a quiet cluster the old turn's lease ends and a new turn begins, which may be at the snapshot's revision.
func TestATurnThatBeginsIsNoSnapshotsCheckpoint(t *testing.T) {
	server := teststore.Start(t)
	for version, want := range map[int64]bool{1: true, 2: false} {
		f := newFixture(t, server, member.ID(version))
		must.Get(f.first.PutSnapshot(t.Context(), s3store.Checkpoint{Revision: 22, Time: time.Now()}, func(io.Writer) error { return nil }))
		f.add(21, 21)
		batch := s3store.NewBatch()
		batch.Add(&mvccpb.Event{Kv: &mvccpb.KeyValue{Key: []byte(uploaderKey), ModRevision: 22, Version: version}}, time.Now())
		must.Succeed(t, f.Spool.Add(spool.Entry{After: f.Spool.End(), Chunk: batch.Take(), Complete: time.Now()}))
		f.takeTurn()
		if got := must.Get(f.Store.Heads(t.Context(), "prod", f.clusterID)).Series[1].Head.RolledBack; got != want {
			t.Errorf("with the key's version %d at the snapshot's revision, the next series has rolledBack: %t", version, got)
		}
	}
}

// The machines stopped between a snapshot and the head that counts it, and came back from before that snapshot.
func TestNoOtherPastFollowsASnapshotThatNoHeadCounts(t *testing.T) {
	server := teststore.Start(t)
	id := checkPastsAtSnapshot(t, server, func(f *fixture) { f.storeUncounted(server, 25) })
	f := newFixture(t, server, id)
	f.storeUncounted(server, 25)
	if got := must.Get(f.Store.Heads(t.Context(), "prod", f.clusterID)).Reached(); got != 25 {
		t.Errorf("a restore takes revision 25, and only a cluster below %d counts as rolled back", got)
	}
}

// The same, with an object of changes. Another agent, whose spool is empty, then goes on from the head.
func TestChangesThatNoHeadCountsMayBeOfAnotherPast(t *testing.T) {
	server := teststore.Start(t)
	f := newFixture(t, server, 1)
	counted, abandoned := f.first.Head(), chunk("of another past", 12, 20)
	abandoned.Seen = abandoned.Seen.Add(-time.Minute)
	withoutHead(server, func() { f.store(f.first, abandoned) })
	if got := must.Get(f.Store.Heads(t.Context(), "prod", 1)).Reached(); got != 20 {
		t.Errorf("a restore takes revision 20, and only a cluster below %d counts as rolled back", got)
	}

	next := must.Get(f.Store.Begin(f.first.ID, counted, nil))
	f.store(next, chunk("key", 12, 16))
	if reached := must.Get(must.Get(f.Store.Histories(t.Context()))[0].Latest()).Revision; reached != 16 {
		t.Errorf("a restore goes on from revision 16 to %d of the other past", reached)
	}
	f.store(next, chunk("key", 17, 25))
	point := must.Get(must.Get(f.Store.Histories(t.Context()))[0].Latest())
	var lasts []int64
	for _, changes := range point.Changes {
		lasts = append(lasts, changes.Last)
	}
	if !slices.Equal(lasts, []int64{11, 16, 25}) {
		t.Errorf("a restore replays the objects that end at %v", lasts)
	}
	reader := s3store.Reader{Store: f.Store}
	point = must.Get(reader.Find(t.Context(), point.History, s3store.At{Revision: 18}))
	if key := must.Get(reader.Witness(t.Context(), point)).Key; string(key) != "key" {
		t.Errorf("the cluster is asked for the key %q", key)
	}
}

// A restore takes the series, though only an operator's has a head that names a snapshot.
func TestAClusterBehindAnySeriesIsRolledBack(t *testing.T) {
	server := teststore.Start(t)
	f := newFixture(t, server, 1)
	f.newStoredSnapshot(2, 29, s3store.Head{})
	second := must.Get(f.Store.Begin(s3store.NewSeriesID("prod", 1, 2), s3store.Head{}, nil))
	f.store(second, chunk("key", 25, 30))
	withoutHead(server, func() {
		must.Get(second.PutSnapshot(t.Context(), s3store.Checkpoint{Revision: 30, Time: time.Now()}, func(io.Writer) error { return nil }))
		f.store(second, chunk("key", 31, 40))
	})
	if got := must.Get(f.Store.Heads(t.Context(), "prod", 1)).Reached(); got != 40 {
		t.Errorf("a restore takes revision 40, and only a cluster below %d counts as rolled back", got)
	}
}

// storeUncounted adds a snapshot to the first series.
func (f *fixture) storeUncounted(server *teststore.Server, revision int64) {
	at := s3store.Checkpoint{Revision: revision, Time: time.Now()}
	withoutHead(server, func() { must.Get(f.first.PutSnapshot(f.t.Context(), at, func(io.Writer) error { return nil })) })
}

// withoutHead leaves the store as if the writer had died before the head that follows an object.
func withoutHead(server *teststore.Server, write func()) {
	before := server.List()
	write()
	for _, key := range server.List() {
		if strings.Contains(key, "/progress/") && !slices.Contains(before, key) {
			server.Remove(key)
		}
	}
}
