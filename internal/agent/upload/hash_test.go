//go:build linux

package upload

import (
	"context"
	"crypto/sha256"
	"errors"
	"net"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/teststore"
)

// slowToHash is an etcd with a large database. It renews no lease during a hash, which takes longer than a turn's.
type slowToHash struct {
	pb.UnimplementedMaintenanceServer
	// turn has the function that ends the present one.
	turn chan context.CancelFunc
}

func (s *slowToHash) HashKV(ctx context.Context, _ *pb.HashKVRequest) (*pb.HashKVResponse, error) {
	(<-s.turn)()
	<-ctx.Done()
	return nil, ctx.Err()
}

func (*slowToHash) Snapshot(_ *pb.SnapshotRequest, stream pb.Maintenance_SnapshotServer) error {
	sum := sha256.Sum256([]byte("data"))
	return errors.Join(stream.Send(&pb.SnapshotResponse{Blob: []byte("data")}), stream.Send(&pb.SnapshotResponse{Blob: sum[:]}))
}

// checkpoints is an etcd in which each transaction succeeds.
type checkpoints struct{ afterImport }

func (c checkpoints) Txn(context.Context) clientv3.Txn { return c }
func (c checkpoints) If(...clientv3.Cmp) clientv3.Txn  { return c }
func (c checkpoints) Then(...clientv3.Op) clientv3.Txn { return c }
func (c checkpoints) Else(...clientv3.Op) clientv3.Txn { return c }

func (checkpoints) Commit() (*clientv3.TxnResponse, error) {
	return &clientv3.TxnResponse{Header: &pb.ResponseHeader{Revision: quietEnd}, Succeeded: true}, nil
}

// serveSnapshots gives the fixture an etcd that has compacted nothing.
func (f *fixture) serveSnapshots() *slowToHash {
	etcd := &slowToHash{turn: make(chan context.CancelFunc, 2)}
	server, listener := grpc.NewServer(), must.Get(net.Listen("tcp", "127.0.0.1:0"))
	pb.RegisterMaintenanceServer(server, etcd)
	go func() { _ = server.Serve(listener) }()
	f.t.Cleanup(server.Stop)
	f.Client = must.Get(clientv3.New(clientv3.Config{Endpoints: []string{listener.Addr().String()}}))
	f.t.Cleanup(func() { _ = f.Client.Close() })
	f.Client.KV, f.Client.Maintenance = checkpoints{}, checkpoints{}
	return etcd
}

func TestAHashThatOutlastsTheTurnDoesNotEndTheNextToo(t *testing.T) {
	f := newFixture(t, teststore.Start(t), 1)
	etcd := f.serveSnapshots()
	f.turnChangesOff()
	stored := f.storeSnapshot(2, 100)
	must.Succeed(t, f.readHistory(t.Context()))
	snapshotInTurn := func(s *series) error {
		ctx, end := context.WithCancel(t.Context())
		defer end()
		etcd.turn <- end
		return f.snapshotIfDue(ctx, s)
	}

	s := &series{Writer: stored}
	must.Succeed(t, f.snapshotIfDue(t.Context(), s))
	f.Settings.Every = -time.Hour
	if snapshotInTurn(s) == nil {
		t.Fatal("a snapshot that is on time has no hash")
	}
	if err := snapshotInTurn(&series{Writer: stored}); err != nil || f.Status().SafeRevision != quietEnd {
		t.Errorf("the next turn has no snapshot either: %v", err)
	}
}
