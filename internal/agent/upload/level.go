package upload

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member"
)

// objectionTimeout is short, since each takeover from a machine that has died waits for it.
const objectionTimeout = 500 * time.Millisecond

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
	holders := t.holders(ctx, glanceTimeout)
	if len(holders) > 0 {
		// Afterwards, so that a write to the key in between does no harm.
		reply, err := get(ctx, t.Client, uploaderKey)
		if err != nil {
			return err
		}
		own := holderIn(reply)
		if clientv3.LeaseID(own.Lease) != t.lease {
			return errTurnLost
		}
		for id, other := range holders {
			t.roll.ahead.set(id, other.ModRevision > own.ModRevision)
		}
	}
	if len(t.roll.ahead) > 0 {
		return errNotLevel
	}
	return nil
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
	objections, err := t.objections(ctx, holder)
	if err != nil {
		return false, err
	}
	refused := slices.Contains(slices.Collect(maps.Values(objections)), true) || t.isOutvoted(ctx, holder, isSound)
	if refused {
		// Another agent may just have been quicker.
		reply, err := get(ctx, t.Client, uploaderKey)
		if err != nil || holderIn(reply).ModRevision != holder.ModRevision {
			return false, err
		}
	}
	for id, objects := range objections {
		t.roll.objecting.set(id, objects)
	}
	if refused || len(t.roll.objecting) > 0 {
		return false, errNotLevel
	}
	return true, nil
}

// objections says of each member that answers whether it shows that this one has lost the start or the
// end of a turn. One outweighs a majority, whose turn would not begin there, and so would catch up with it.
func (t *turn) objections(ctx context.Context, own *mvccpb.KeyValue) (map[uint64]bool, error) {
	objections := map[uint64]bool{}
	for id, other := range t.holders(ctx, objectionTimeout) {
		var err error
		switch other.Lease {
		case own.Lease:
			objections[id] = false
		case 0:
			var seconds int64
			seconds, err = t.leaseSeconds(ctx, own.Lease)
			objections[id] = seconds == 0
		default:
			var held clientv3.LeaseID
			held, err = t.agentsLease(ctx, clientv3.LeaseID(other.Lease))
			objections[id] = held != clientv3.NoLease
		}
		if err != nil {
			return nil, err
		}
	}
	return objections, nil
}

// isOutvoted compares the uploader's key with the other members'. Two may have the same
// damage, so the majority decides, without those that are down or slow.
func (t *turn) isOutvoted(ctx context.Context, own *mvccpb.KeyValue, winsTie func(other *mvccpb.KeyValue) bool) bool {
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	others := t.Others(ctx)
	level, differing := 1, []*mvccpb.KeyValue{}
	for _, other := range t.holdersAt(ctx, others) {
		if other.ModRevision != own.ModRevision || other.Lease != own.Lease {
			differing = append(differing, other)
		} else if level++; 2*level > len(others)+1 {
			return false
		}
	}
	return len(differing) > level || len(differing) == level && slices.ContainsFunc(differing, winsTie)
}

// holders waits for every other member, or for that long.
func (t *turn) holders(ctx context.Context, timeout time.Duration) map[uint64]*mvccpb.KeyValue {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return maps.Collect(t.holdersAt(ctx, t.Others(ctx)))
}

// holdersAt yields the ID of each of those that answer for this cluster, and the uploader's key as it has it.
func (t *turn) holdersAt(ctx context.Context, others []*clientv3.Client) iter.Seq2[uint64, *mvccpb.KeyValue] {
	return func(yield func(uint64, *mvccpb.KeyValue) bool) {
		for reply := range askEach(others, func(other *clientv3.Client) (*clientv3.GetResponse, error) {
			return other.Get(ctx, uploaderKey)
		}) {
			if member.ID(reply.Header.ClusterId) == t.clusterID && !yield(reply.Header.MemberId, holderIn(reply)) {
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
