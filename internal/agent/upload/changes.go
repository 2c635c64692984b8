package upload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/etcdgen/etcdgen/internal/agent/spool"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/member"
)

// heartbeat is how often the head of an idle cluster is written, to show that it is current.
const heartbeat = time.Minute

// A changeUploader moves the spool's entries to the store, series after series.
type changeUploader struct {
	*turn
	follower *follower
}

// uploadChanges returns only with an error.
func (t *turn) uploadChanges(ctx context.Context) error {
	c := &changeUploader{turn: t}
	defer func() { c.follower.stop() }()
	_, hasLeftover := t.Spool.Next()
	// Before the store is asked, which may be down.
	if seen, has := t.Spool.Seen(t.Spool.End().Revision); has {
		c.follower = t.follow(ctx, seen)
	}
	// What follows drops a spool that does not continue the last series.
	if hasLeftover {
		if err := t.awaitLeftover(ctx); err != nil {
			return err
		}
	}
	if err := t.readHistory(ctx); err != nil {
		return err
	}
	start := c.beginSeries
	if t.resumable() != nil {
		start = c.resumeSeries
	}
	for ; ; start = c.beginSeries {
		s, err := start(ctx)
		if err == nil {
			err = c.uploadSeries(ctx, s)
		}
		if !isGap(err) {
			return err
		}
		t.restorable.Store(false)
		t.rolledBack = errors.Is(err, errOtherPast)
		t.Say(fmt.Sprintf("the backups have a gap after revision %d, so a new snapshot follows: %v", s.Head().Revision, err))
		sleep(ctx, time.Until(t.snapshotAfter))
		if err := t.readHistory(ctx); err != nil {
			return err
		}
	}
}

// resumable passes over a snapshot that an operator has uploaded, which has the number of the series before it.
func (t *turn) resumable() (found *s3store.Series) {
	for _, series := range t.history.Series {
		if series.Number == t.history.LastNumber() && series.Head.Fingerprint != 0 {
			found = series
		}
	}
	return found
}

// resumeSeries goes on with the store's newest series, from the spool if that continues it.
func (c *changeUploader) resumeSeries(ctx context.Context) (*series, error) {
	stored := c.resumable()
	writer, err := c.begin(stored.SeriesID, stored.Head)
	if err != nil {
		return nil, err
	}
	if c.rolledBack || c.isUndone(stored.Head.Revision) {
		return &series{Writer: writer}, errOtherPast
	}
	end := endOf(stored)
	if c.follower == nil || c.mayBeAlike(ctx, stored) || !c.Spool.SkipTo(end) || c.isOutdated(stored) {
		// etcd may have compacted that revision since, and could then no longer show the difference.
		if c.Spool.Contradicts(end) {
			return &series{Writer: writer}, errOtherPast
		}
		c.followFrom(ctx, end, stored.Head.Time)
	}
	c.Say(fmt.Sprintf("uploading the changes after revision %d to %s", end.Revision, c.Store.URL))
	return &series{Writer: writer, ahead: stored.SnapshotsAhead()}, nil
}

// beginSeries ends the turn if the store takes nothing. Changes without a snapshot would restore
// nothing, and an agent that is restarting may have a spool with which the last series goes on.
func (c *changeUploader) beginSeries(ctx context.Context) (*series, error) {
	if err := c.checkNoneAhead(ctx); err != nil {
		return nil, err
	}
	writer, err := c.newSeries()
	if err == nil {
		err = writer.EnsureHead(ctx)
	}
	if err != nil {
		c.pruneIfFull(ctx, err)
		return nil, err
	}
	// The last series may have been left with its spool. That comes after the head, so the rollback is not forgotten.
	if _, hasLeftover := c.Spool.Next(); hasLeftover && c.rolledBack {
		if err := c.awaitLeftover(ctx); err != nil {
			return nil, err
		}
	}
	at, err := c.checkpoint(ctx)
	if err != nil {
		return nil, err
	}
	c.followFrom(ctx, spool.Position{Cluster: c.clusterID, Revision: at.Revision - 1}, at.Time)
	c.Say(fmt.Sprintf("uploading a snapshot, and the changes from revision %d, to %s", at.Revision, c.Store.URL))
	return &series{Writer: writer, isNew: true}, nil
}

func (c *changeUploader) followFrom(ctx context.Context, p spool.Position, known time.Time) {
	c.follower.stop()
	c.Spool.Reset(p)
	c.follower = c.follow(ctx, known)
}

// uploadSeries returns only with an error. At a gap it lets a snapshot finish, or gaps could keep each from it.
func (c *changeUploader) uploadSeries(ctx context.Context, s *series) error {
	open, closeSeries := context.WithCancel(ctx)
	var snapshots sync.WaitGroup
	defer snapshots.Wait()
	defer closeSeries()
	snapshots.Go(func() {
		if err := c.uploadSnapshots(ctx, open, s); open.Err() == nil {
			c.end(err)
		}
	})
	err := c.drain(ctx, s)
	if !isGap(err) {
		c.end(err)
	}
	return err
}

// drain returns only with an error. That is a gap once the store has all before it.
func (c *changeUploader) drain(ctx context.Context, s *series) error {
	for stopped := false; ; {
		entry, found := c.Spool.Next()
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case found && missesSnapshot(entry, s.ahead):
			return errOtherPast
		case found:
			if err := c.persist(ctx, member.WaitsToUpload, func() error { return c.put(ctx, s, entry) }); err != nil {
				return err
			}
			c.Spool.Done(entry)
		case !stopped:
			select {
			case <-c.Spool.Added():
			case <-c.follower.done:
				stopped = true
			}
		default:
			return c.follower.err
		}
	}
}

// missesSnapshot reports whether the entry has the revision of one of those snapshots, and no checkpoint there.
// A snapshot may be stored ahead of the changes, whose fingerprint then shows no rollback to between the two.
// The first turn after a rollback creates the key anew, which a checkpoint never does.
func missesSnapshot(entry spool.Entry, ahead []int64) bool {
	return slices.ContainsFunc(ahead, func(revision int64) bool {
		return entry.First <= revision && revision <= entry.Last && !entry.Overwrites(revision, uploaderKey)
	})
}

func (c *changeUploader) put(ctx context.Context, s *series, entry spool.Entry) error {
	isDue := !entry.Complete.IsZero() && entry.Complete.Sub(s.Head().Time).Abs() >= heartbeat
	if entry.Last != 0 || isDue {
		if err := s.PutChunk(ctx, entry.Chunk, entry.Hash, entry.Complete); err != nil {
			return err
		}
	}
	if c.restorable.Load() {
		c.noteSafe(s.Head(), entry.Complete)
	}
	if entry.Last == 0 && isDue {
		c.seal(ctx, s)
	}
	return nil
}

// seal ends a quiet cluster's changes with a write that has the turn's lease. A client's
// write may have the same fingerprint in another past, since that leaves the value out.
func (c *changeUploader) seal(ctx context.Context, s *series) {
	if reply, err := get(ctx, c.Client, uploaderKey); err == nil && reply.Count > 0 && reply.Kvs[0].ModRevision < s.Head().Revision {
		_, _ = c.checkpoint(ctx) // the next heartbeat tries again
	}
}
