package upload

import (
	"context"
	"fmt"
	"time"

	"github.com/etcdgen/etcdgen/internal/agent/spool"
)

// settleSpool is for an agent whose turn has passed to another. Its spool may have the only copy of
// revisions that etcd has compacted, so it is kept until the store has those.
func (t *turn) settleSpool(ctx context.Context) {
	if time.Now().Before(t.settleAfter) {
		return
	}
	if _, found := t.Spool.Next(); found && t.Spool.End().Cluster == t.clusterID && !t.uploadLeftover(ctx) {
		t.settleAfter = time.Now().Add(longestPause)
		return
	}
	t.Spool.Reset(spool.Position{})
}

// uploadLeftover adds the spool to the series that it continues, once the next uploader has left
// that at a gap. It reports whether the spool is of no more use. The uploader tells of a store that fails.
func (t *turn) uploadLeftover(ctx context.Context) (settled bool) {
	var err error
	if t.history, err = t.Store.Heads(ctx, t.Settings.Cluster, t.clusterID); err != nil {
		return false
	}
	for _, stored := range t.history.Series {
		end := spool.Position{Cluster: t.clusterID, Revision: stored.Head.Revision, Fingerprint: stored.Head.Fingerprint}
		if end.Fingerprint == 0 || !t.Spool.SkipTo(end) {
			continue
		}
		writer, err := t.begin(stored.SeriesID, stored.Head)
		if err != nil || stored.Number == t.history.LastNumber() {
			return false
		}
		for entry, found := t.Spool.Next(); found; entry, found = t.Spool.Next() {
			if writer.PutChunk(ctx, entry.Chunk, entry.Hash, entry.Complete) != nil {
				return false
			}
			t.Spool.Done(entry)
		}
		t.Say(fmt.Sprintf("the changes of its last turn are in the store, up to revision %d", writer.Head().Revision))
		break
	}
	return true
}
