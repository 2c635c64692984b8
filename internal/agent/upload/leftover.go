package upload

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/agent/spool"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/member"
)

// settleSpool is for an agent whose turn has passed to another. Its spool may have the only copy of
// revisions that etcd has compacted, so it is kept until the store has those.
func (t *turn) settleSpool(ctx context.Context) {
	if time.Now().Before(t.settleAfter) {
		return
	}
	if _, found := t.Spool.Next(); found && t.Spool.End().Cluster == t.clusterID {
		// The uploader tells of a store that fails.
		if continuesLast, err := t.uploadLeftover(ctx); continuesLast || err != nil {
			t.settleAfter = time.Now().Add(longestPause)
			return
		}
	}
	t.Spool.Reset(spool.Position{})
}

// awaitLeftover is for the agent that has the turn, and waits for the store.
func (t *turn) awaitLeftover(ctx context.Context) error {
	return t.persist(ctx, member.WaitsToUpload, func() error {
		_, err := t.uploadLeftover(ctx)
		return err
	})
}

// uploadLeftover adds the spool to each series that it continues, and that an uploader has left at a gap.
// It reports whether the rest continues the last series, which only the agent that has the turn may write.
func (t *turn) uploadLeftover(ctx context.Context) (continuesLast bool, err error) {
	history, err := t.Store.Heads(ctx, t.Settings.Cluster, t.clusterID)
	if err != nil {
		return false, err
	}
	t.history = history
	for _, stored := range history.Series {
		if end := endOf(stored); end.Fingerprint == 0 || t.mayBeAlike(ctx, stored) || !t.Spool.SkipTo(end) {
			continue
		}
		if stored.Number == history.LastNumber() {
			return true, nil
		}
		if err := t.extend(ctx, stored); err != nil {
			return false, err
		}
	}
	return false, nil
}

// extend stops where the next series begins, since one that reached beyond that would look rolled back.
func (t *turn) extend(ctx context.Context, stored *s3store.Series) error {
	if t.isOutdated(stored) {
		return nil
	}
	limit, err := t.history.NextStart(ctx, stored)
	if err != nil {
		return err
	}
	// The follower may add entries faster than the store takes them, and the next snapshot waits for this.
	// Those from before the turn are few, though they may be yet to come.
	limit = min(limit, max(t.Spool.End().Revision, t.takenAt))
	writer, err := t.begin(stored.SeriesID, stored.Head)
	if err != nil {
		return err
	}
	for entry, found := t.Spool.NextUpTo(limit); found; entry, found = t.Spool.NextUpTo(limit) {
		if missesSnapshot(entry, stored.SnapshotsAhead()) {
			break
		}
		if err := writer.PutChunk(ctx, entry.Chunk, entry.Hash, entry.Complete); err != nil {
			return err
		}
		// One that only tells the time comes at every tick.
		if t.Spool.Done(entry); entry.Last == 0 {
			break
		}
	}
	if reached := writer.Head().Revision; reached != stored.Head.Revision {
		t.Say(fmt.Sprintf("the changes of its last turn are in the store, up to revision %d", reached))
	}
	return nil
}

// isOutdated reports whether the series has an object that no head counts, and that was read later than the spool.
// That may be of another past, and a restore would take it first and the spool's rest after it.
func (t *turn) isOutdated(stored *s3store.Series) bool {
	return slices.ContainsFunc(stored.Changes, func(c s3store.Changes) bool {
		seen, _ := t.Spool.Seen(c.Last)
		return !seen.IsZero() && c.Time.Sub(seen) >= time.Second // its time is rounded up
	})
}

func endOf(s *s3store.Series) spool.Position {
	return spool.Position{Cluster: s.ClusterID, Revision: s.Head.Revision, Fingerprint: s.Head.Fingerprint}
}
