package model

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/test/bufconn"

	"github.com/etcdgen/etcdgen/internal/agent/upload"
	"github.com/etcdgen/etcdgen/internal/agent/watch"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// A link is an agent's connection to its member.
type link struct {
	pb.UnimplementedLeaseServer
	pb.UnimplementedMaintenanceServer
	*agent
}

func (l *link) connect(ctx context.Context) (upload.Connection, error) {
	server, listener := grpc.NewServer(), bufconn.Listen(4<<10)
	pb.RegisterLeaseServer(server, l)
	pb.RegisterMaintenanceServer(server, l)
	go func() { _ = server.Serve(listener) }()
	client := must.Get(clientv3.New(clientv3.Config{Endpoints: []string{"127.0.0.1:1"}, Logger: silent, DialOptions: []grpc.DialOption{
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }),
		grpc.WithUnaryInterceptor(l.call),
	}}))
	conn := client.ActiveConnection()
	// Else the client dials again for each status.
	client.Maintenance = clientv3.NewMaintenanceFromMaintenanceClient(pb.NewMaintenanceClient(conn), client)
	for state := conn.GetState(); state != connectivity.Ready && conn.WaitForStateChange(ctx, state); {
		state = conn.GetState()
	}
	return upload.Connection{
		Client: client, Endpoint: watch.EndpointOver("http://member.test", l), Member: l.name,
		Close:  func() { _ = client.Close(); server.Stop() },
		Others: func(context.Context) []*clientv3.Client { return nil }, RunsSince: l.etcd.runsSince,
	}, nil
}

func (l *link) call(ctx context.Context, _ string, request, reply any, _ *grpc.ClientConn, _ grpc.UnaryInvoker, _ ...grpc.CallOption) error {
	if !l.awake(ctx) {
		return context.Canceled
	}
	if _, isHash := request.(*pb.HashKVRequest); isHash && l.whileHashing != nil {
		l.whileHashing()
	}
	return l.etcd.answer(l.id, request, reply)
}

func (l *link) LeaseKeepAlive(stream pb.Lease_LeaseKeepAliveServer) error {
	for {
		request, err := stream.Recv()
		if err != nil || !l.awake(stream.Context()) {
			return err
		}
		reply := &pb.LeaseKeepAliveResponse{ID: request.ID}
		l.etcd.locked(func() {
			if _, found := l.etcd.leases[request.ID]; found {
				l.etcd.leases[request.ID], reply.TTL = time.Now().Add(leaseTime), int64(leaseTime.Seconds())
			}
		})
		_ = stream.Send(reply)
	}
}

// Snapshot has a line for each revision.
func (l *link) Snapshot(_ *pb.SnapshotRequest, stream pb.Maintenance_SnapshotServer) error {
	blob := []byte(strings.Join(l.etcd.disk().past.texts(), "\n"))
	sum := sha256.Sum256(blob)
	_ = stream.Send(&pb.SnapshotResponse{Blob: blob})
	return stream.Send(&pb.SnapshotResponse{Blob: sum[:]})
}

// RoundTrip serves the version and the watch.
func (l *link) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body == nil {
		return &http.Response{Body: io.NopCloser(strings.NewReader(`{"etcdcluster":"3.6.0"}`))}, nil
	}
	var request pb.WatchRequest
	if err := request.Unmarshal(must.Get(io.ReadAll(r.Body))[5:]); err != nil {
		return nil, err
	}
	body, to := io.Pipe()
	context.AfterFunc(r.Context(), func() { to.CloseWithError(context.Canceled) })
	go l.watch(r.Context(), request.GetCreateRequest().StartRevision, to)
	return &http.Response{Body: body}, nil
}

func (l *link) watch(ctx context.Context, next int64, to *io.PipeWriter) {
	defer to.Close()
	send := func(response *pb.WatchResponse) bool {
		body := must.Get(response.Marshal())
		_, err := to.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(body))), body...))
		return err == nil
	}
	for send(&pb.WatchResponse{Created: true}); l.awake(ctx); {
		var changed chan struct{}
		response := &pb.WatchResponse{}
		l.etcd.locked(func() {
			changed, response.Header = l.etcd.changed, &pb.ResponseHeader{Revision: l.etcd.revision()}
			if next < l.etcd.compacted {
				response.CompactRevision = l.etcd.compacted
				return
			}
			for ; next <= l.etcd.revision(); next++ {
				response.Events = append(response.Events, l.etcd.past[next-1].events...)
			}
		})
		if (len(response.Events) > 0 || response.CompactRevision != 0) && !send(response) {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
