package upload

import (
	"context"
	"errors"
	"iter"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member"
)

var errNotLevel = errors.New("this member's revisions differ from the others', as after a lost write, so it leaves the uploads to them")

// checkLevel fails if the turn has begun at another revision on the other members. This member's
// past would pass for a rollback, and its snapshot would take the place of a sound backup.
func (t *turn) checkLevel(ctx context.Context) error {
	own := &mvccpb.KeyValue{ModRevision: t.takenAt, Lease: int64(t.lease)}
	if t.isOutvoted(ctx, own, func(other *mvccpb.KeyValue) bool { return other.ModRevision >= t.takenAt }) {
		return errNotLevel
	}
	return nil
}

// checkNoneAhead comes before what would take the place of earlier backups. A majority
// may be behind, and lack a write that only one member and the store still have.
func (t *turn) checkNoneAhead(ctx context.Context) error {
	asking, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	var highest int64
	for other := range t.holdersAt(asking, t.Others(asking)) {
		highest = max(highest, other.ModRevision)
	}
	if highest == 0 {
		return nil
	}
	// Afterwards, so that a write to the key in between does no harm.
	reply, err := get(ctx, t.Client, uploaderKey)
	if err == nil && holderIn(reply).ModRevision < highest {
		return errNotLevel
	}
	return err
}

// mayTake is false if the other members have another holder. The turn would begin and end on this
// member alone, and those two revisions would make up for lost ones, so that [turn.checkLevel] passes.
func (t *turn) mayTake(ctx context.Context, holder *mvccpb.KeyValue) (bool, error) {
	// One whose key has outlived its lease has lost the deletion.
	isSound := func(other *mvccpb.KeyValue) bool {
		if other.Lease == 0 {
			return true
		}
		seconds, err := t.leaseSeconds(ctx, other.Lease)
		return err != nil || seconds != 0
	}
	if !t.isOutvoted(ctx, holder, isSound) {
		return true, nil
	}
	// Another agent may just have been quicker.
	reply, err := get(ctx, t.Client, uploaderKey)
	if err == nil && holderIn(reply).ModRevision == holder.ModRevision {
		err = errNotLevel
	}
	return false, err
}

// isOutvoted compares the uploader's key with the other members'. Two may have the same
// damage, so the majority decides, without those that are down or slow.
func (t *turn) isOutvoted(ctx context.Context, own *mvccpb.KeyValue, winsTie func(other *mvccpb.KeyValue) bool) bool {
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	others := t.Others(ctx)
	level, differing := 1, []*mvccpb.KeyValue{}
	for other := range t.holdersAt(ctx, others) {
		if other.ModRevision != own.ModRevision || other.Lease != own.Lease {
			differing = append(differing, other)
		} else if level++; 2*level > len(others)+1 {
			return false
		}
	}
	return len(differing) > level || len(differing) == level && slices.ContainsFunc(differing, winsTie)
}

// holdersAt yields the uploader's key as each of those has it that answer for this cluster.
func (t *turn) holdersAt(ctx context.Context, others []*clientv3.Client) iter.Seq[*mvccpb.KeyValue] {
	return func(yield func(*mvccpb.KeyValue) bool) {
		for reply := range askEach(others, func(other *clientv3.Client) (*clientv3.GetResponse, error) {
			return other.Get(ctx, uploaderKey)
		}) {
			if member.ID(reply.Header.ClusterId) == t.clusterID && !yield(holderIn(reply)) {
				return
			}
		}
	}
}

// holderIn gives a zero pair if the key does not exist.
func holderIn(reply *clientv3.GetResponse) *mvccpb.KeyValue {
	if reply.Count == 0 {
		return &mvccpb.KeyValue{}
	}
	return reply.Kvs[0]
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
