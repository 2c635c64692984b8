//go:build linux

package upload

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/agent/settings"
	"github.com/etcdgen/etcdgen/internal/agent/spool"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/teststore"
)

func TestMain(m *testing.M) { netlab.Main(m) }

// farAhead is an etcd that has gone on beyond what an agent may read.
type farAhead struct {
	clientv3.KV
	clientv3.Maintenance
	clientv3.Cluster
}

func (farAhead) Get(context.Context, string, ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	return &clientv3.GetResponse{Header: &pb.ResponseHeader{Revision: 1e6}, Count: 1, Kvs: []*mvccpb.KeyValue{{}}}, nil
}

func (farAhead) Put(context.Context, string, string, ...clientv3.OpOption) (*clientv3.PutResponse, error) {
	return &clientv3.PutResponse{}, nil
}

func (farAhead) Txn(context.Context) clientv3.Txn { return failingTxn{} }

func (farAhead) Status(context.Context, string) (*clientv3.StatusResponse, error) {
	return &clientv3.StatusResponse{}, nil
}

func (farAhead) MemberList(context.Context, ...clientv3.OpOption) (*clientv3.MemberListResponse, error) {
	return &clientv3.MemberListResponse{Header: &pb.ResponseHeader{}}, nil
}

// failingTxn ends a turn when that begins a new series.
type failingTxn struct{ clientv3.Txn }

var errNewSeries = errors.New("a new series begins")

func (f failingTxn) If(...clientv3.Cmp) clientv3.Txn      { return f }
func (f failingTxn) Then(...clientv3.Op) clientv3.Txn     { return f }
func (failingTxn) Commit() (*clientv3.TxnResponse, error) { return nil, errNewSeries }

func chunk(key string, first, last int64) s3store.Chunk {
	batch := s3store.NewBatch()
	for revision := first; revision <= last; revision++ {
		batch.Add(&mvccpb.Event{Kv: &mvccpb.KeyValue{Key: []byte(key), ModRevision: revision, Version: revision}}, time.Now())
	}
	return batch.Take()
}

// A fixture is an agent whose spool has the revisions 12 to 20, and a store that has those before.
type fixture struct {
	*turn
	t     *testing.T
	dir   string
	first *s3store.Writer
}

func newFixture(t *testing.T, server *teststore.Server, id member.ID) *fixture {
	store := must.Get(s3store.Open(
		target.Store{URL: "s3://" + teststore.Bucket + "/etcd", Endpoint: server.Endpoint(), CA: server.CA}, teststore.Keys))
	// It only has to know an endpoint.
	client := must.Get(clientv3.New(clientv3.Config{Endpoints: []string{"127.0.0.1:1"}}))
	t.Cleanup(func() { _ = client.Close() })
	client.KV, client.Maintenance, client.Cluster = farAhead{}, farAhead{}, farAhead{}
	u := &Uploader{
		Settings: settings.Uploads{Cluster: "prod", Changes: time.Second, Retain: time.Hour}, Store: store,
		Say: func(string) {}, Waiting: func(member.WaitTopic, error) {},
	}
	connection := Connection{
		Client: client, Member: "a",
		Others: func(context.Context) []*clientv3.Client { return nil }, RunsSince: func(context.Context, time.Time) bool { return true },
	}
	f := &fixture{turn: &turn{Uploader: u, Connection: connection, clusterID: id}, t: t, dir: t.TempDir()}
	f.restart()
	f.first = f.newStoredSeries(1, 10)
	f.Spool.Reset(spool.Position{Cluster: id, Revision: 11, Fingerprint: f.first.Head().Fingerprint})
	f.add(12, 20)
	return f
}

func (f *fixture) restart() {
	f.Spool, f.relieved = spool.Open(f.dir, func() int64 { return math.MaxInt64 }), false
}

func (f *fixture) add(first, last int64) {
	must.Succeed(f.t, f.Spool.Add(spool.Entry{After: f.Spool.End(), Chunk: chunk("key", first, last), Complete: time.Now()}))
}

func (f *fixture) store(w *s3store.Writer, c s3store.Chunk) {
	must.Succeed(f.t, w.PutChunk(f.t.Context(), c, s3store.Hash{}, time.Now()))
}

func (f *fixture) newStoredSnapshot(number int, revision int64, head s3store.Head) *s3store.Writer {
	w := must.Get(f.Store.Begin(s3store.NewSeriesID("prod", f.clusterID, number), head, nil))
	must.Get(w.PutSnapshot(f.t.Context(), s3store.Checkpoint{Revision: revision, Time: time.Now()}, func(io.Writer) error { return nil }))
	return w
}

func (f *fixture) newStoredSeries(number int, revision int64) *s3store.Writer {
	w := f.newStoredSnapshot(number, revision, s3store.Head{})
	f.store(w, chunk("key", revision, revision+1))
	return w
}

func (f *fixture) waitOneRound() {
	f.settleAfter = time.Time{}
	must.Succeed(f.t, f.standBy(f.t.Context(), &mvccpb.KeyValue{Value: []byte("b")}))
}

// takeTurn goes as far as the new series that follows the gap.
func (f *fixture) takeTurn() {
	ctx, end := context.WithCancelCause(f.t.Context())
	defer end(nil)
	f.end, f.takenAt = end, must.Get(f.position(ctx))
	must.Succeed(f.t, f.prepare(ctx))
	if err := f.uploadChanges(ctx); !errors.Is(err, errNewSeries) {
		f.t.Fatalf("the turn ends with %v", err)
	}
}

// requireRestorable also checks that the cluster is not taken for one that was rolled back.
func (f *fixture) requireRestorable(revisions ...int64) {
	f.t.Helper()
	for _, h := range must.Get(f.Store.Histories(f.t.Context())) {
		for _, revision := range revisions {
			if h.ID != f.clusterID {
				break
			}
			point, err := s3store.Reader{}.Find(f.t.Context(), h, s3store.At{Revision: revision})
			if err != nil || h.Damage() != nil {
				f.t.Errorf("revision %d was spooled, and the store has %v; %v", revision, h.Spans(), h.Damage())
			} else if point.IsRolledBack() {
				f.t.Errorf("revision %d is taken for one of an abandoned past", revision)
			}
		}
	}
	if left := must.Get(os.ReadDir(f.dir)); len(left) > 0 {
		f.t.Errorf("the spool still has %v", left)
	}
}

// The turn passes to another agent at a restart, if the store lists but takes nothing.
func TestASpoolOutlastsTheTurn(t *testing.T) {
	server, id := teststore.Start(t), member.ID(0)
	for name, afterwards := range map[string]func(*fixture){
		"the next uploader begins a series": func(f *fixture) {
			f.newStoredSeries(2, 100)
			f.waitOneRound()
		},
		"it reads the same revisions": func(f *fixture) {
			f.store(f.first, chunk("key", 12, 30))
			f.waitOneRound()
		},
		"it reads some of them": func(f *fixture) {
			f.store(f.first, chunk("key", 12, 15))
			f.newStoredSeries(2, 100)
			f.waitOneRound()
		},
		"it dies soon": func(f *fixture) {
			f.newStoredSeries(2, 100)
			f.takeTurn()
		},
		"it dies during a restart": func(f *fixture) {
			f.newStoredSeries(2, 100)
			f.restart()
			f.takeTurn()
		},
		"it dies while the store is full": func(f *fixture) {
			f.newStoredSeries(2, 100)
			server.SetFull(true)
			// The store has room again once the turn has met the failure, or has gone on without the spool.
			f.Waiting = func(_ member.WaitTopic, err error) {
				if err != nil {
					server.SetFull(false)
				}
			}
			f.takeTurn()
			server.SetFull(false)
		},
		"the spool goes on beyond two more series": func(f *fixture) {
			f.add(21, 25)
			f.add(26, 40)
			f.add(41, 60)
			f.newStoredSeries(2, 30)
			f.newStoredSeries(3, 100)
			f.waitOneRound()
			f.requireRestorable(25, 60)
		},
		"an operator takes a snapshot within the next series": func(f *fixture) {
			f.add(21, 40)
			f.store(f.newStoredSeries(2, 30), chunk("key", 32, 50))
			f.newStoredSnapshot(2, 45, s3store.Head{})
			f.waitOneRound()
		},
	} {
		t.Run(name, func(t *testing.T) {
			id++
			f := newFixture(t, server, id)
			f.waitOneRound()
			afterwards(f)
			f.requireRestorable(20)
		})
	}
}

// The spool has the only copy of those revisions, and the operator's snapshot is of another past.
func TestASpoolFromBeforeARollbackIsStoredWhole(t *testing.T) {
	f := newFixture(t, teststore.Start(t), 1)
	f.store(f.newStoredSnapshot(2, 5, s3store.Head{RolledBack: true}), chunk("of another past", 5, 9))
	f.newStoredSnapshot(2, 7, s3store.Head{})
	f.waitOneRound()
	if h := must.Get(f.Store.Histories(t.Context()))[0]; !h.Covers(s3store.At{Revision: 20}) {
		t.Errorf("revision 20 was spooled, and the store has %v", h.Spans())
	}
}

// While the store was down, the cluster has passed the last uploaded revision, and etcd no longer gives that.
func TestTheSpoolShowsARollbackThatEtcdHides(t *testing.T) {
	server, id := teststore.Start(t), member.ID(0)
	for _, last := range []int64{15, 20} {
		for key, want := range map[string]bool{"key": false, "of another past": true} {
			id++
			f := newFixture(t, server, id)
			f.store(f.first, chunk(key, 12, last))
			f.takeTurn()
			if got := must.Get(f.Store.Heads(t.Context(), "prod", id)).Series[1].Head.RolledBack; got != want {
				t.Errorf("after %q up to revision %d, the next series has rolledBack: %t", key, last, got)
			}
		}
	}
}

// While a change of recipients is applied or taken back, an agent may have the turn for less time than a snapshot takes.
func TestChangesForOtherRecipientsCallForASnapshot(t *testing.T) {
	server, id := teststore.Start(t), member.ID(0)
	for today, wantUnfit := range map[string]bool{s3store.RecipientsDigest(nil): false, s3store.RecipientsDigest([]string{"age1new"}): true} {
		id++
		f := newFixture(t, server, id)
		must.Get(f.first.PutSnapshot(t.Context(), s3store.Checkpoint{Revision: 11, Time: time.Now(), Recipients: today},
			func(io.Writer) error { return nil }))
		f.takeTurn()
		head := must.Get(f.Store.Heads(t.Context(), "prod", id)).Series[0].Head
		why := whyUnfit(head.Snapshot, s3store.HeadSnapshot{Recipients: today}, s3store.Finding{}, time.Time{})
		if head.Revision != 20 || (why != "") != wantUnfit {
			t.Errorf("the series has reached revision %d, and its snapshot is unfit for the reason %q", head.Revision, why)
		}
	}
}
