package upload

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/agent/spool"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/member"
)

// uploaderKey names the member whose turn it is. Agents of different releases share it.
const uploaderKey = member.AgentKeys + "backups/uploader"

const (
	turnSeconds = 5
	// longestTurnSeconds allows for etcd, which grants no lease that is shorter than its elections.
	longestTurnSeconds = 75
	pollInterval       = time.Second
	// glanceTimeout is how long the last uploader waits for the store before it takes the turn again.
	glanceTimeout = 2 * time.Second
)

// A turn is this agent's time as the uploader.
type turn struct {
	*Uploader
	Connection
	lease     clientv3.LeaseID
	clusterID member.ID
	history   *s3store.History
	// takenAt is the revision at which the turn began.
	takenAt int64
	// restoredFrom is as in [s3store.Head].
	restoredFrom []member.ID
	// rolledBack is true if the next series is of another past than the store has.
	rolledBack bool
	// settleAfter is when an agent that stands by next asks the store about its spool.
	settleAfter time.Time
	// end ends the turn, from any of its goroutines.
	end context.CancelCauseFunc

	// restorable is true while the store is known to have a snapshot, and all that follows it, as restore needs them.
	restorable atomic.Bool
	// following is true while the spool gets each revision of the past that the series has.
	following atomic.Bool
	// nextHash is the earliest time for a hash among the changes, in Unix nanoseconds.
	nextHash atomic.Int64
	// askedForRelief is true if [reliefKey] may have a value.
	askedForRelief atomic.Bool
}

func (u *Uploader) awaitTurn(ctx context.Context, c Connection) (*turn, error) {
	t := &turn{Uploader: u, Connection: c}
	var held clientv3.LeaseID
	var term uint64
	for ; ctx.Err() == nil; sleep(ctx, pollInterval) {
		reply, err := get(ctx, c.Client, uploaderKey, clientv3.WithSerializable())
		if err != nil {
			return nil, err
		}
		t.clusterID = member.ID(reply.Header.ClusterId)
		t.callRoll(ctx)
		holder := holderIn(reply)
		// A new leader may not know the lease.
		if lease := clientv3.LeaseID(holder.Lease); lease != held || reply.Header.RaftTerm != term {
			term = reply.Header.RaftTerm
			if held, err = t.agentsLease(ctx, lease); err != nil {
				return nil, err
			}
		}
		if held != clientv3.NoLease {
			t.roll.objecting = nil
			if err := t.standBy(ctx, holder); err != nil {
				return nil, err
			}
			continue
		}
		if err := t.prepare(ctx); err != nil {
			return nil, err
		}
		if may, err := t.mayTake(ctx, holder); err != nil {
			return nil, err
		} else if !may {
			continue
		}
		if taken, err := t.take(ctx, holder.ModRevision); err != nil {
			return nil, fmt.Errorf("cannot take the turn to upload: %w", err)
		} else if taken {
			return t, nil
		}
	}
	return nil, ctx.Err()
}

// agentsLease gives none for a key that a client has written, as an import of all keys does. That would stay for ever.
func (t *turn) agentsLease(ctx context.Context, lease clientv3.LeaseID) (clientv3.LeaseID, error) {
	if lease == clientv3.NoLease {
		return lease, nil
	}
	seconds, err := t.leaseSeconds(ctx, int64(lease))
	if err == nil && seconds == 0 {
		// A leader that has lost its grant would never end it, and the sound members would look as if they had
		// lost its end. This deletes the key only where the lease is still known.
		err = t.revoke(ctx, lease, requestTimeout)
	}
	if err != nil || seconds == 0 || seconds > longestTurnSeconds {
		return clientv3.NoLease, err
	}
	return lease, nil
}

// leaseSeconds is what a lease was granted for, or 0 if it has ended.
func (t *turn) leaseSeconds(ctx context.Context, id int64) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := t.Client.TimeToLive(ctx, clientv3.LeaseID(id))
	if err != nil {
		return 0, fmt.Errorf("cannot read the lease %s: %w", member.ID(id), err)
	}
	return reply.GrantedTTL, nil
}

// prepare fails for an agent that cannot reach the store, which so leaves the turn to one that
// can. But the last uploader goes on filling its spool meanwhile.
func (t *turn) prepare(ctx context.Context) error {
	reaching, seemsLast := ctx, false
	if end := t.Spool.End(); end.Cluster != t.clusterID || end.Fingerprint == 0 || t.Settings.Changes == 0 {
		t.Spool.Reset(spool.Position{})
	} else if seemsLast = !t.relieved; seemsLast {
		// Another may have had the turn unseen, while this agent or its etcd was down.
		var cancel context.CancelFunc
		reaching, cancel = context.WithTimeout(ctx, glanceTimeout)
		defer cancel()
	}
	err := t.Store.Reach(reaching, t.Settings.Cluster, t.clusterID)
	if seemsLast {
		return nil
	}
	return err
}

func get(ctx context.Context, kv clientv3.KV, key string, options ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return kv.Get(ctx, key, options...)
}

// take writes the key if that is still as it was at a revision, which is 0 for none.
func (t *turn) take(ctx context.Context, seen int64) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	status, err := t.etcdStatus(ctx)
	if err != nil {
		return false, err
	}
	// The leader has enough to do, so it lets a follower come first.
	if status.Leader == status.Header.MemberId {
		sleep(ctx, 3*pollInterval/2)
	}
	lease, err := t.Client.Grant(ctx, turnSeconds)
	if err != nil {
		return false, err
	}
	t.lease = lease.ID
	reply, err := t.Client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(uploaderKey), "=", seen)).
		Then(clientv3.OpPut(uploaderKey, t.Member, clientv3.WithLease(t.lease))).Commit()
	if err != nil {
		return false, err
	}
	t.takenAt = reply.Header.Revision
	return reply.Succeeded, nil
}

// isTakeover reports whether the event begins a later turn than this one.
func (t *turn) isTakeover(event *mvccpb.Event) bool {
	kv := event.Kv
	return event.Type == mvccpb.PUT && kv.ModRevision > t.takenAt &&
		string(kv.Key) == uploaderKey && clientv3.LeaseID(kv.Lease) != t.lease
}

// isUndone is for a revision that an earlier turn has followed. None follows beyond a takeover, so one
// from this turn's start on is of another past, even if a fingerprint cannot tell.
func (t *turn) isUndone(followed int64) bool { return followed >= t.takenAt }

func (t *turn) etcdStatus(ctx context.Context) (*clientv3.StatusResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return t.Client.Status(ctx, t.Client.Endpoints()[0])
}

// giveUp spares the next agent the wait for the lease.
func (t *turn) giveUp(ctx context.Context) {
	_ = t.revoke(context.WithoutCancel(ctx), t.lease, time.Second) // it also ends by itself
}

// revoke succeeds if this member does not know the lease, since it still ends on those that do.
func (t *turn) revoke(ctx context.Context, lease clientv3.LeaseID, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if _, err := t.Client.Revoke(ctx, lease); err != nil && !errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return fmt.Errorf("cannot end the lease %s: %w", member.ID(lease), err)
	}
	return nil
}

var errTurnLost = errors.New("the turn to upload has passed to another member")

// upload returns only with an error.
func (t *turn) upload(ctx context.Context) error {
	t.relieved = false
	ctx, t.end = context.WithCancelCause(ctx)
	defer t.end(nil)
	renewals, err := t.Client.KeepAlive(ctx, t.lease)
	if err != nil {
		return err
	}
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for range renewals {
		}
		t.end(errTurnLost)
	})
	if t.Settings.Changes == 0 {
		t.end(t.uploadSnapshotsAlone(ctx))
	} else {
		t.end(t.uploadChanges(ctx))
	}
	renewing.Wait()
	err = context.Cause(ctx)
	t.relieved = errors.Is(err, errRelieved)
	return err
}

// readHistory waits for the store. What that says of the backups counts until the turn knows better.
func (t *turn) readHistory(ctx context.Context) error {
	err := t.persist(ctx, member.WaitsToUpload, func() (err error) {
		t.history, err = t.Store.Heads(ctx, t.Settings.Cluster, t.clusterID)
		return err
	})
	if err != nil {
		return err
	}
	// The series to resume may end before the rollback, or have no changes that would show it.
	current, err := t.position(ctx)
	if err != nil {
		return err
	}
	t.rolledBack = t.rolledBack || current < t.history.Reached()
	if newest := t.history.Newest(); newest != nil {
		safe := newest.Head.Time
		// Its writer's clock may be a little ahead, and without changes no other time comes before the next snapshot.
		if safe.After(time.Now()) {
			safe = safe.Add(-clockSlack)
		}
		t.noteSafe(newest.Head, safe)
	} else {
		t.forgetSafe()
	}
	if err := t.recordCluster(ctx); err != nil {
		return fmt.Errorf("cannot record the cluster's ID: %w", err)
	}
	return nil
}

// position reads the cluster's revision, and fails if the turn is no longer this agent's.
func (t *turn) position(ctx context.Context) (int64, error) {
	reply, err := get(ctx, t.Client, uploaderKey)
	switch {
	case err != nil:
		return 0, fmt.Errorf("cannot read etcd's revision: %w", err)
	case reply.Count == 0 || clientv3.LeaseID(reply.Kvs[0].Lease) != t.lease:
		return 0, errTurnLost
	}
	return reply.Header.Revision, nil
}

// checkpoint writes the uploader's key again, which gives a revision that is not compacted yet.
func (t *turn) checkpoint(ctx context.Context) (s3store.Checkpoint, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	began := time.Now()
	reply, err := t.Client.Txn(ctx).If(clientv3.Compare(clientv3.LeaseValue(uploaderKey), "=", t.lease)).
		Then(clientv3.OpPut(uploaderKey, t.Member, clientv3.WithLease(t.lease))).Commit()
	switch {
	case err != nil:
		return s3store.Checkpoint{}, err
	case !reply.Succeeded:
		return s3store.Checkpoint{}, errTurnLost
	}
	return s3store.Checkpoint{Revision: reply.Header.Revision, Began: began, Time: time.Now()}, nil
}
