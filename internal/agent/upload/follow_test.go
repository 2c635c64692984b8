//go:build linux

package upload

import (
	"context"
	"errors"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/agent/spool"
	"github.com/etcdgen/etcdgen/internal/agent/watch"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
)

type compactedTo struct {
	clientv3.KV
	revision int64
}

func (c compactedTo) Get(_ context.Context, key string, options ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	if clientv3.OpGet(key, options...).Rev() < c.revision {
		return nil, rpctypes.ErrCompacted
	}
	return &clientv3.GetResponse{}, nil
}

// Early releases of etcd 3.5 leave out the deletions of the revision that was compacted to.
// See https://github.com/etcd-io/etcd/issues/18089.
func TestACompactedDeletionIsNoRollback(t *testing.T) {
	const last = 20
	deletion := &mvccpb.Event{Type: mvccpb.DELETE, Kv: &mvccpb.KeyValue{Key: []byte("old"), ModRevision: last}}
	for _, c := range []struct {
		compacted, arrives int64
		want               error
	}{
		{last, last + 1, watch.ErrCompacted},
		{last, last, watch.ErrCompacted}, // a put of the same transaction
		{last - 1, last, errOtherPast},
	} {
		f := &follower{
			turn:  &turn{Connection: Connection{Client: &clientv3.Client{KV: compactedTo{revision: c.compacted}}}},
			after: spool.Position{Revision: last, Fingerprint: s3store.Fingerprint(deletion)}, last: last, unverified: true,
		}
		put := &mvccpb.Event{Kv: &mvccpb.KeyValue{Key: []byte("new"), ModRevision: c.arrives}}
		if err := f.add(t.Context(), put, time.Now()); !errors.Is(err, c.want) {
			t.Errorf("compacted to %d, revision %d ends the watch with: %v", c.compacted, c.arrives, err)
		}
	}
}
