package upload

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
)

// The responses that may wait while an upload is under way. etcd keeps the rest in its history.
const (
	queueBytes  = 8 << 20
	queueLength = 1 << 14
)

var errCompacted = errors.New("etcd has compacted revisions that were not uploaded")

// A watch follows all keys. It uses the bare gRPC client: clientv3's buffers
// without limit, and joins fragments into responses of any size.
type watch struct {
	queue chan *response
	room  *semaphore.Weighted
	stop  context.CancelFunc
	// err is set before queue is closed.
	err error
}

// A response has at least one event.
type response struct {
	events []*mvccpb.Event
	// continues is true if the next one may have more of the same revision.
	continues bool
	seen      time.Time
	size      int64
}

func startWatch(ctx context.Context, client *clientv3.Client, from int64) (*watch, error) {
	// Without a leader the member hears of no writes, and another may.
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	stream, err := pb.NewWatchClient(client.ActiveConnection()).Watch(ctx, grpc.MaxCallRecvMsgSize(math.MaxInt32))
	if err == nil {
		all := &pb.WatchCreateRequest{Key: []byte{0}, RangeEnd: []byte{0}, StartRevision: from, Fragment: true}
		err = stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: all}})
	}
	if err != nil {
		cancel()
		return nil, fmt.Errorf("cannot watch etcd: %w", err)
	}
	w := &watch{queue: make(chan *response, queueLength), room: semaphore.NewWeighted(queueBytes), stop: cancel}
	go func() {
		defer cancel()
		w.err = w.follow(ctx, stream)
		close(w.queue)
	}()
	return w, nil
}

func (w *watch) follow(ctx context.Context, stream pb.Watch_WatchClient) error {
	for {
		reply, err := stream.Recv()
		switch {
		case err != nil:
			return fmt.Errorf("the watch of etcd has ended: %w", err)
		case reply.CompactRevision != 0:
			return errCompacted
		case reply.Canceled:
			return errors.New("etcd has ended the watch: " + reply.CancelReason)
		case len(reply.Events) == 0:
			continue
		}
		r := &response{reply.Events, reply.Fragment, time.Now(), min(int64(reply.Size()), queueBytes)}
		if err := w.room.Acquire(ctx, r.size); err != nil {
			return err
		}
		select {
		case w.queue <- r:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// next gives nil at a tick. Without a ticker it is waiting for what etcd has already, which must come soon.
func (w *watch) next(ctx context.Context, tick <-chan time.Time) (*response, error) {
	var overdue <-chan time.Time
	if tick == nil {
		overdue = time.After(4 * requestTimeout)
	}
	select {
	case r, open := <-w.queue:
		if !open {
			return nil, w.err
		}
		w.room.Release(r.size)
		return r, nil
	case <-tick:
		return nil, nil
	case <-overdue:
		return nil, errors.New("etcd's watch has fallen silent")
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
