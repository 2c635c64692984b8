package upload

import (
	"context"
	"errors"
	"iter"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member"
)

var errNotLevel = errors.New("this member's revisions differ from the others', as after a lost write, so it leaves the uploads to them")

// checkLevel fails if the turn has begun at another revision on the other members. This member's past would pass
// for a rollback, and its snapshot would take the place of a sound backup. Two may have the same damage, so the
// majority decides, without those that are down or slow. In a tie, the side that is behind gives way.
func (t *turn) checkLevel(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	others := t.Others(ctx)
	level, differing, isBehind := 1, 0, false
	for reply := range askEach(others, func(other *clientv3.Client) (*clientv3.GetResponse, error) {
		return other.Get(ctx, uploaderKey)
	}) {
		if member.ID(reply.Header.ClusterId) != t.clusterID {
			continue
		}
		if reply.Count > 0 && reply.Kvs[0].ModRevision == t.takenAt && clientv3.LeaseID(reply.Kvs[0].Lease) == t.lease {
			if level++; 2*level > len(others)+1 {
				return nil
			}
			continue
		}
		differing++
		isBehind = isBehind || reply.Count > 0 && reply.Kvs[0].ModRevision >= t.takenAt
	}
	if differing > level || differing == level && isBehind {
		return errNotLevel
	}
	return nil
}

// askEach asks all at once, and yields the answers as they come. It leaves out those that fail.
func askEach[T any](others []*clientv3.Client, ask func(*clientv3.Client) (*T, error)) iter.Seq[*T] {
	replies := make(chan *T, len(others))
	for _, other := range others {
		go func() {
			reply, _ := ask(other) // nil then
			replies <- reply
		}()
	}
	return func(yield func(*T) bool) {
		for range others {
			if reply := <-replies; reply != nil && !yield(reply) {
				return
			}
		}
	}
}
