package upload

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/member"
)

// An uploader keeps the turn while the store is down, since only its spool has the changes. But the
// fault may be its own. So it writes reliefKey, and an agent that does reach the store answers there.
const (
	reliefKey                   = member.AgentKeys + "backups/relief"
	reliefWanted, reliefOffered = "wanted", "offered"
)

// longestSnapshotPause is for a snapshot that the backups can do without. Each attempt costs etcd a copy.
const longestSnapshotPause = 5 * time.Minute

var errRelieved = errors.New("another member can reach the store, and this one cannot")

// persist tries at least once, and then until that succeeds, the context ends or the turn does.
func (t *turn) persist(ctx context.Context, topic member.WaitTopic, try func() error) error {
	for pause := firstPause; ; pause *= 2 {
		err := try()
		switch {
		case err == nil:
			if t.setError(topic, nil); topic == member.WaitsToUpload {
				t.withdrawRelief(ctx)
			}
			return nil
		case errors.Is(err, errTurnLost), errors.Is(err, errOvertaken), errors.Is(err, errBehind):
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		}
		t.setError(topic, err)
		if !t.pruneIfFull(ctx, err) && topic == member.WaitsToUpload && pause > firstPause && t.isRelieved(ctx) {
			return errRelieved
		}
		if pause = min(pause, longestSnapshotPause); topic == member.WaitsToUpload || !t.restorable.Load() {
			pause = min(pause, longestPause)
		}
		if sleep(ctx, pause); ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// pruneIfFull is needed since otherwise only a new snapshot is followed by that, and a full store takes none.
func (t *turn) pruneIfFull(ctx context.Context, err error) (full bool) {
	if _, full = errors.AsType[s3store.FullError](err); full {
		t.prune(ctx)
	}
	return full
}

// isRelieved is true if the store is still out of reach after another agent has reached it.
func (t *turn) isRelieved(ctx context.Context) bool {
	answer, err := t.readRelief(ctx, int64(t.lease))
	if err != nil {
		return false
	}
	if t.Store.Reach(ctx, t.Settings.Cluster, t.clusterID) == nil {
		t.withdrawRelief(ctx)
		return false
	}
	if answer == "" {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		t.askedForRelief.Store(true)
		_, _ = t.Client.Put(ctx, reliefKey, reliefWanted, clientv3.WithLease(t.lease)) // the next failure asks again
	}
	return answer == reliefOffered
}

// withdrawRelief is for an uploader that has reached the store. It empties the key, since
// a deletion has no lease, and so has the same fingerprint in every past.
func (t *turn) withdrawRelief(ctx context.Context) {
	if t.askedForRelief.Load() {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		_, err := t.Client.Put(ctx, reliefKey, "", clientv3.WithLease(t.lease))
		t.askedForRelief.Store(err != nil)
	}
}

// readRelief gives nothing unless the key has the lease of the turn.
func (t *turn) readRelief(ctx context.Context, lease int64) (string, error) {
	reply, err := get(ctx, t.Client, reliefKey, clientv3.WithSerializable())
	if err != nil || reply.Count == 0 || reply.Kvs[0].Lease != lease {
		return "", err
	}
	return string(reply.Kvs[0].Value), nil
}

// standBy is one round of an agent whose turn it is not.
func (t *turn) standBy(ctx context.Context, holder *mvccpb.KeyValue) error {
	// Its own name is that of the agent before a restart, whose spool is still of use.
	if string(holder.Value) != t.Member {
		t.relieved = true
		t.settleSpool(ctx)
	}
	answer, err := t.readRelief(ctx, holder.Lease)
	if answer == reliefWanted && string(holder.Value) != t.Member {
		if err = t.Store.Reach(ctx, t.Settings.Cluster, t.clusterID); err == nil {
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			_, err = t.Client.Txn(ctx).If(clientv3.Compare(clientv3.LeaseValue(reliefKey), "=", holder.Lease)).
				Then(clientv3.OpPut(reliefKey, reliefOffered, clientv3.WithIgnoreLease())).Commit()
		}
	}
	if err == nil {
		t.setError(member.WaitsToUpload, nil)
	}
	return err
}
