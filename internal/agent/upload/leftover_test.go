//go:build linux

package upload

import (
	"context"
	"io"
	"math"
	"os"
	"testing"
	"time"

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

type noKeys struct{ clientv3.KV }

func (noKeys) Get(context.Context, string, ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	return &clientv3.GetResponse{}, nil
}

func chunk(first, last int64) s3store.Chunk {
	batch := s3store.NewBatch()
	for revision := first; revision <= last; revision++ {
		batch.Add(&mvccpb.Event{Kv: &mvccpb.KeyValue{Key: []byte("key"), ModRevision: revision, Version: revision}}, time.Now())
	}
	return batch.Take()
}

// The turn passes to another agent at a restart, if the store lists but takes nothing.
func TestASpoolOutlastsTheTurn(t *testing.T) {
	server, ctx := teststore.Start(t), t.Context()
	store := must.Get(s3store.Open(
		target.Store{URL: "s3://" + teststore.Bucket + "/etcd", Endpoint: server.Endpoint(), CA: server.CA}, teststore.Keys))
	begin := func(id member.ID, number int, revision int64) *s3store.Writer {
		writer := must.Get(store.Begin(s3store.NewSeriesID("prod", id, number), s3store.Head{}, nil))
		must.Get(writer.PutSnapshot(ctx, s3store.Checkpoint{Revision: revision, Time: time.Now()}, func(io.Writer) error { return nil }))
		must.Succeed(t, writer.PutChunk(ctx, chunk(revision, revision+1), s3store.Hash{}, time.Now()))
		return writer
	}
	const diesSoon, diesDuringARestart = 4, 5
	for id, nextUploader := range map[member.ID]func(*s3store.Writer){
		1: func(*s3store.Writer) { begin(1, 2, 100) },
		2: func(w *s3store.Writer) { must.Succeed(t, w.PutChunk(ctx, chunk(12, 30), s3store.Hash{}, time.Now())) },
		3: func(w *s3store.Writer) {
			must.Succeed(t, w.PutChunk(ctx, chunk(12, 15), s3store.Hash{}, time.Now()))
			begin(3, 2, 100)
		},
		diesSoon:           func(*s3store.Writer) { begin(diesSoon, 2, 100) },
		diesDuringARestart: func(*s3store.Writer) { begin(diesDuringARestart, 2, 100) },
	} {
		writer, dir := begin(id, 1, 10), t.TempDir()
		u := &Uploader{
			Settings: settings.Uploads{Cluster: "prod", Changes: time.Second}, Store: store,
			Spool: spool.Open(dir, func() int64 { return math.MaxInt64 }),
			Say:   func(string) {}, Waiting: func(member.WaitTopic, error) {},
		}
		u.Spool.Reset(spool.Position{Cluster: id, Revision: 11, Fingerprint: writer.Head().Fingerprint})
		must.Succeed(t, u.Spool.Add(spool.Entry{After: u.Spool.End(), Chunk: chunk(12, 20), Complete: time.Now()}))
		waiting := &turn{Uploader: u, Connection: Connection{Client: &clientv3.Client{KV: noKeys{}}, Member: "a"}, clusterID: id}
		holder := &mvccpb.KeyValue{Value: []byte("b")}
		must.Succeed(t, waiting.standBy(ctx, holder))
		nextUploader(writer)
		if id == diesDuringARestart {
			u.Spool, u.relieved = spool.Open(dir, func() int64 { return math.MaxInt64 }), false
		}
		if waiting.settleAfter = (time.Time{}); id >= diesSoon {
			must.Succeed(t, waiting.prepare(ctx))
			u.Spool.Reset(spool.Position{}) // as the turn does, which goes on with the newest series
		} else {
			must.Succeed(t, waiting.standBy(ctx, holder))
		}
		for _, h := range must.Get(store.Histories(ctx)) {
			if h.ID == id && (!h.Covers(s3store.At{Revision: 20}) || h.Damage() != nil) {
				t.Errorf("cluster %s: revision 20 was spooled, and the store has %v; %v", id, h.Spans(), h.Damage())
			}
		}
		if left := must.Get(os.ReadDir(dir)); len(left) > 0 {
			t.Errorf("cluster %s: the spool still has %v", id, left)
		}
	}
}
