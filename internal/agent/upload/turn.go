package upload

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/member"
)

// The keys, which agents of different releases share.
const (
	// uploaderKey names the member whose turn it is.
	uploaderKey = member.AgentKeys + "backups/uploader"
	// clustersKey lists the cluster IDs that the data has been in. It comes back with a
	// restore of any kind, and so tells a restored cluster from one that was founded anew.
	clustersKey = member.AgentKeys + "backups/clusters"
)

const (
	turnSeconds  = 5
	pollInterval = time.Second
)

// A turn is this agent's time as the uploader.
type turn struct {
	*Uploader
	Connection
	lease     clientv3.LeaseID
	clusterID member.ID
	// first is the revision at which it began.
	first   int64
	history *s3store.History
	// restoredFrom is as in [s3store.Head].
	restoredFrom []member.ID

	// hasSnapshot is true while the store is known to have the snapshot that the changes build on.
	hasSnapshot atomic.Bool
	// nextHash is the earliest time for a hash among the changes, in Unix nanoseconds.
	nextHash atomic.Int64
}

func (u *Uploader) awaitTurn(ctx context.Context, c Connection) (*turn, error) {
	for ; ctx.Err() == nil; sleep(ctx, pollInterval) {
		holder, err := get(ctx, c.Client, uploaderKey, clientv3.WithSerializable())
		if err != nil {
			return nil, err
		}
		if holder.Count > 0 {
			u.setError(nil)
			continue
		}
		t := &turn{Uploader: u, Connection: c, clusterID: member.ID(holder.Header.ClusterId)}
		// Before the key is taken, so that an agent which cannot reach the store leaves the turn to one that can.
		if t.history, err = u.Store.Heads(ctx, u.Settings.Cluster, t.clusterID); err != nil {
			return nil, err
		}
		if newest := t.history.Newest(); newest != nil && newest.Head.Time.After(u.Status().SafeTime) {
			u.noteSafe(newest.Head)
		}
		if taken, err := t.take(ctx); err != nil {
			return nil, fmt.Errorf("cannot take the turn to upload: %w", err)
		} else if taken {
			return t, nil
		}
	}
	return nil, ctx.Err()
}

func get(ctx context.Context, kv clientv3.KV, key string, options ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return kv.Get(ctx, key, options...)
}

func (t *turn) take(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	status, err := t.Client.Status(ctx, t.Client.Endpoints()[0])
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
	reply, err := t.Client.Txn(ctx).If(clientv3.Compare(clientv3.CreateRevision(uploaderKey), "=", 0)).
		Then(clientv3.OpPut(uploaderKey, t.Member, clientv3.WithLease(t.lease))).Commit()
	if err != nil {
		return false, err
	}
	t.first = reply.Header.Revision
	return reply.Succeeded, nil
}

// giveUp spares the next agent the wait for the lease.
func (t *turn) giveUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, _ = t.Client.Revoke(ctx, t.lease) // it also ends by itself
}

var errTurnLost = errors.New("the turn to upload has passed to another member")

// upload returns only with an error.
func (t *turn) upload(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	renewals, err := t.Client.KeepAlive(ctx, t.lease)
	if err != nil {
		return err
	}
	group.Go(func() error {
		for range renewals {
		}
		return errTurnLost
	})
	group.Go(func() error {
		if err := t.recordCluster(ctx); err != nil {
			return fmt.Errorf("cannot record the cluster's ID: %w", err)
		}
		if t.Settings.Changes == 0 {
			return t.uploadSnapshotsAlone(ctx)
		}
		changes, err := t.resumeOrBegin(ctx)
		if err != nil {
			return err
		}
		group.Go(func() error { return t.uploadSnapshots(ctx, changes.writer) })
		return changes.upload(ctx)
	})
	return group.Wait()
}

func (t *turn) recordCluster(ctx context.Context) error {
	reply, err := get(ctx, t.Client, clustersKey)
	if err != nil {
		return err
	}
	var clusters []member.ID
	// If a client has deleted the key or written over it, the store still knows.
	if reply.Count == 0 || json.Unmarshal(reply.Kvs[0].Value, &clusters) != nil {
		clusters = slices.Clone(t.history.RestoredFrom)
	}
	if i := slices.Index(clusters, t.clusterID); i >= 0 {
		t.restoredFrom = clusters[:i]
		return nil
	}
	t.restoredFrom = clusters
	text, _ := json.Marshal(append(clusters, t.clusterID)) // an ID has a JSON form
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err = t.Client.Put(ctx, clustersKey, string(text))
	return err
}

// newSeries starts one after all that the store has of this cluster.
func (t *turn) newSeries() (*s3store.Writer, error) {
	id := s3store.NewSeriesID(t.Settings.Cluster, t.clusterID, t.history.LastNumber()+1)
	return t.Store.Begin(id, s3store.Head{RestoredFrom: t.restoredFrom}, t.Settings.Recipients)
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
