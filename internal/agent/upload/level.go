package upload

import (
	"context"
	"errors"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member"
)

var errNotLevel = errors.New("this member's revisions differ from the others', as after a lost write, so it leaves the uploads to them")

// checkLevel fails if the turn has begun at another revision on the other members. This member's past would pass
// for a rollback, and its snapshot would take the place of a sound backup. One that agrees is enough, and those
// that are down or slow do not count. Between two, the one that is behind gives way.
func (t *turn) checkLevel(ctx context.Context) error {
	if t.Others == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	others := t.Others(ctx)
	replies := make(chan *clientv3.GetResponse, len(others))
	for _, other := range others {
		go func() {
			reply, _ := other.Get(ctx, uploaderKey) // nil if it does not answer
			replies <- reply
		}()
	}
	differing, isBehind := 0, false
	for range others {
		reply := <-replies
		if reply == nil || member.ID(reply.Header.ClusterId) != t.clusterID {
			continue
		}
		if reply.Count > 0 && reply.Kvs[0].ModRevision == t.takenAt && clientv3.LeaseID(reply.Kvs[0].Lease) == t.lease {
			return nil
		}
		differing++
		isBehind = isBehind || reply.Count > 0 && reply.Kvs[0].ModRevision >= t.takenAt
	}
	if isBehind || differing > 1 {
		return errNotLevel
	}
	return nil
}
