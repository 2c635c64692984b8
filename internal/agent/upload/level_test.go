//go:build linux

package upload

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// An otherMember has the uploader's key as its last write. The zero one is down.
type otherMember struct {
	clientv3.KV
	cluster         uint64
	lease, revision int64
}

func (m otherMember) Get(ctx context.Context, _ string, _ ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	if m.cluster == 0 {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return &clientv3.GetResponse{
		Header: &pb.ResponseHeader{ClusterId: m.cluster, Revision: m.revision},
		Count:  1, Kvs: []*mvccpb.KeyValue{{Lease: m.lease, ModRevision: m.revision}},
	}, nil
}

func TestAMemberWithOtherRevisionsGivesTheTurnUp(t *testing.T) {
	const cluster, lease, takenAt = 1, 2, 20
	at := func(revision int64) otherMember { return otherMember{nil, cluster, lease, revision} }
	down, same, ahead, behind := otherMember{}, at(takenAt), at(takenAt+1), at(takenAt-1)
	for name, c := range map[string]struct {
		others []clientv3.KV
		want   error
		waits  time.Duration
	}{
		"alone":                    {},
		"the last uploader is off": {others: []clientv3.KV{down, same}},
		"another is ahead":         {others: []clientv3.KV{ahead, same}},
		"another is behind":        {others: []clientv3.KV{behind, down}, waits: glanceTimeout},
		"another cluster":          {others: []clientv3.KV{otherMember{nil, cluster + 1, lease + 1, takenAt + 1}}},
		"behind all":               {others: []clientv3.KV{ahead, ahead}, want: errNotLevel},
		"behind all that answer":   {others: []clientv3.KV{ahead, down}, want: errNotLevel, waits: glanceTimeout},
		"taken only here":          {others: []clientv3.KV{otherMember{nil, cluster, lease + 1, takenAt}}, want: errNotLevel},
		"ahead of all":             {others: []clientv3.KV{behind, behind}, want: errNotLevel},
		"two of five are behind":   {others: []clientv3.KV{same, ahead, ahead, ahead}, want: errNotLevel},
		"two of four are behind":   {others: []clientv3.KV{same, ahead, ahead}, want: errNotLevel},
		"two of four are ahead":    {others: []clientv3.KV{same, behind, behind}},
		"two of five are off":      {others: []clientv3.KV{down, down, same, same}},
	} {
		synctest.Test(t, func(t *testing.T) {
			turn, began := &turn{clusterID: cluster, lease: lease, takenAt: takenAt}, time.Now()
			turn.Others = func(context.Context) (others []*clientv3.Client) {
				for _, kv := range c.others {
					others = append(others, &clientv3.Client{KV: kv})
				}
				return others
			}
			if err := turn.checkLevel(t.Context()); !errors.Is(err, c.want) || time.Since(began) != c.waits {
				t.Errorf("%s: %v after %s", name, err, time.Since(began))
			}
		})
	}
}
