package upload

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
)

// A fingerprint lacks the value, so after a rollback of the disks a client's write can pass for the
// one that was undone. But a rollback restarts every member, so one that has kept running rules it out.

var errNoWitness = errors.New("every member has restarted since, so its disks may have been rolled back")

// checkSamePast is for an event with the fingerprint that was expected, which was last known to be right at a time.
func (t *turn) checkSamePast(ctx context.Context, event *mvccpb.Event, known time.Time) error {
	key := string(event.Kv.Key)
	// No other past has a write with the lease of that turn.
	if event.Kv.Lease != 0 && (key == uploaderKey || key == reliefKey) || t.RunsSince(ctx, known) {
		return nil
	}
	return errNoWitness
}

// mayBeAlike reports whether the spool and the series have read its last
// revision at different times, and the disks may have been rolled back in between.
func (t *turn) mayBeAlike(ctx context.Context, stored *s3store.Series) bool {
	head := stored.Head
	// In the same past, the series would have all that was read before its time.
	if seen, has := t.Spool.Seen(head.Revision + 1); has && seen.Before(head.Time) {
		return !t.RunsSince(ctx, seen)
	}
	seen, has := t.Spool.Seen(head.Revision)
	return has && seen.Sub(head.Time) > time.Second && !t.RunsSince(ctx, head.Time)
}
