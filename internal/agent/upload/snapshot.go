package upload

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/health"
)

// restFactor makes the rest before a gap's snapshot so many times as long as the last snapshot took.
const restFactor = 2

func (t *turn) uploadSnapshot(ctx context.Context, s *series, want s3store.HeadSnapshot) error {
	t.takingSnapshot.Store(true)
	defer t.takingSnapshot.Store(false)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Else an operator's later snapshot would take the number of the series before, and pass for another past.
	if s.isNew {
		if err := s.EnsureHeadAt(ctx, time.Now()); err != nil {
			return err
		}
	}
	at, err := t.checkpoint(ctx)
	if err != nil {
		return err
	}
	at.Etcd, at.Recipients = want.Etcd, want.Recipients
	stream, err := pb.NewMaintenanceClient(t.Client.ActiveConnection()).Snapshot(ctx, &pb.SnapshotRequest{})
	if err != nil {
		return err
	}
	// Once etcd has sent something, the snapshot's content is fixed. It has all the history
	// that etcd still has afterwards, and a hash covers no more than it has.
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	if err := t.readAt(ctx, at.Revision); err != nil {
		return err
	}
	if t.history.Newest() != nil && s.Head().Snapshot.Revision == 0 && t.Settings.Changes != 0 {
		if at.Earliest, err = t.earliest(ctx, gapStart(t.history), at.Revision); err != nil {
			return err
		}
	}
	// Making up for an outage must not stall etcd. And etcd renews no lease meanwhile,
	// so a snapshot that is due when a turn begins may be one whose hash has ended the last.
	if s.awaited && !s.late || t.isQuickToHash(ctx) {
		if at.Hash, err = t.hash(ctx, at.Revision); err != nil {
			return err
		}
	}
	snapshot, err := s.PutSnapshot(ctx, at, func(to io.Writer) error { return copySnapshot(to, first.Blob, stream) })
	if err != nil {
		return err
	}
	t.snapshotAfter = time.Now().Add(min(restFactor*time.Since(at.Began), longestSnapshotPause))
	t.restorable.Store(true)
	t.noteSafe(s.Head(), at.Began)
	t.Say(fmt.Sprintf("uploaded a snapshot of revision %d: %s", snapshot.Revision, health.Size(snapshot.Size)))
	return nil
}

// gapStart is where the changes break off. A snapshot after that, such as an operator's, restores none before itself.
func gapStart(h *s3store.History) int64 {
	newest := h.Newest().Head
	end := max(newest.Revision, newest.Snapshot.Revision)
	for _, s := range slices.Backward(h.Series) {
		if s.Head.Snapshot.Revision != 0 && s.Head.Revision != 0 {
			return min(end, s.Head.Revision) + 1
		}
	}
	return end + 1
}

// readAt fails if the revision is compacted.
func (t *turn) readAt(ctx context.Context, revision int64) error {
	_, err := get(ctx, t.Client, uploaderKey, clientv3.WithRev(revision), clientv3.WithSerializable())
	return err
}

// earliest finds the first revision from low on that is not compacted, or 0 if none is below high.
// etcd tells its compaction only in answers that cost a pass over the database.
func (t *turn) earliest(ctx context.Context, low, high int64) (found int64, err error) {
	for low < high {
		middle := low + (high-low)/2
		switch err := t.readAt(ctx, middle); {
		case errors.Is(err, rpctypes.ErrCompacted):
			low = middle + 1
		case err != nil:
			return 0, err
		default:
			found, high = middle, middle
		}
	}
	return found, nil
}

// copySnapshot fails unless the last message is the SHA-256 of the others, so no partial snapshot is stored.
func copySnapshot(to io.Writer, blob []byte, stream pb.Maintenance_SnapshotClient) error {
	hash := sha256.New()
	for {
		if _, err := to.Write(blob); err != nil {
			return err
		}
		reply, err := stream.Recv()
		switch {
		case errors.Is(err, io.EOF) && bytes.Equal(blob, hash.Sum(nil)):
			return nil
		case errors.Is(err, io.EOF):
			return errors.New("the snapshot that etcd sent does not end in its hash")
		case err != nil:
			return fmt.Errorf("etcd has stopped sending it: %w", err)
		}
		hash.Write(blob)
		blob = reply.Blob
	}
}
