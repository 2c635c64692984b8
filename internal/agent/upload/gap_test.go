//go:build linux

package upload

import (
	"context"
	"encoding/binary"
	"io"
	"net/http"
	"net/http/httptest"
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

// afterImport is an etcd that took large values up to one revision, and small ones since.
type afterImport struct{ farAhead }

const importEnd, quietEnd = 400, 600

func (afterImport) Get(context.Context, string, ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	return &clientv3.GetResponse{Header: &pb.ResponseHeader{Revision: quietEnd}, Count: 1, Kvs: []*mvccpb.KeyValue{{}}}, nil
}

func (afterImport) Status(context.Context, string) (*clientv3.StatusResponse, error) {
	return &clientv3.StatusResponse{DbSizeInUse: 1 << 30}, nil
}

// watches tell only the size of their first response.
func (afterImport) watches(t *testing.T) *watch.Endpoint {
	prefix := func(size int64) []byte { return binary.BigEndian.AppendUint32([]byte{0}, uint32(size)) }
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request pb.WatchRequest
		must.Succeed(t, request.Unmarshal(must.Get(io.ReadAll(r.Body))[len(prefix(0)):]))
		from := request.GetCreateRequest().StartRevision
		size := max(importEnd-from, 0)*1_400_000 + (quietEnd-from)*100
		if size > 32<<20 {
			t.Errorf("etcd had to read %d MiB", size>>20)
		}
		_, _ = w.Write(append(prefix(0), prefix(size)...))
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	endpoint := watch.NewEndpoint(server.URL, server.Client().Transport.(*http.Transport).TLSClientConfig)
	t.Cleanup(endpoint.Close)
	return endpoint
}

// A burst is what fills a spool. By the time that the store is back, the newest revisions show nothing of it.
func TestEtcdDoesNotReadTheBurstThatFilledTheSpool(t *testing.T) {
	f, etcd := newFixture(t, teststore.Start(t), 1), afterImport{}
	f.Client.KV, f.Client.Maintenance, f.Endpoint = etcd, etcd, etcd.watches(t)
	ctx, end := context.WithCancelCause(t.Context())
	defer end(nil)
	f.end = end
	full := &follower{cancel: func() {}, err: spool.ErrFull, done: make(chan struct{})}
	close(full.done)
	if err := (&changeUploader{f.turn, full}).drain(ctx, &series{Writer: f.first}); !isGap(err) {
		t.Errorf("the series ends with %v", err)
	}
	if reached := f.first.Head().Revision; reached != 20 {
		t.Errorf("the store has the spool up to revision %d", reached)
	}
}

func TestASnapshotWithinAGapHidesNoRevisionBeforeIt(t *testing.T) {
	server, id := teststore.Start(t), member.ID(0)
	for name, snapshot := range map[string]func(*fixture){
		"an operator's": func(f *fixture) { f.storeSnapshot(1, 100) },
		"one that was ahead of the changes": func(f *fixture) {
			must.Get(f.first.PutSnapshot(t.Context(), s3store.Checkpoint{Revision: 100, Time: time.Now()}, func(io.Writer) error { return nil }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			id++
			f := newFixture(t, server, id)
			f.Spool.Reset(spool.Position{})
			f.serveSnapshots()
			snapshot(f)
			must.Succeed(t, f.readHistory(t.Context()))
			must.Succeed(t, f.uploadSnapshot(t.Context(), &series{Writer: must.Get(f.newSeries())}, s3store.HeadSnapshot{}))
			f.requireRestorable(12, 99, 101)
		})
	}
}
