package upload

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

const (
	// checkInterval is how often the store is asked whether it still has the newest snapshot.
	checkInterval = time.Minute
	hashTimeout   = 5 * time.Minute
	// etcd applies nothing on a member while that computes a hash. So the pause after one is
	// this many times as long as it took.
	hashPauseFactor = 2000
	// snapshotAttempts allows for compactions, each of which spoils one.
	snapshotAttempts = 5
)

// uploadSnapshotsAlone is for changes: off. A takeover then keeps the schedule, and starts a new series.
func (t *turn) uploadSnapshotsAlone(ctx context.Context) error {
	if newest := t.history.Newest(); newest != nil {
		earlier, err := t.Store.Begin(newest.SeriesID, newest.Head, nil)
		if err == nil {
			err = t.awaitSnapshotDue(ctx, earlier)
		}
		if err != nil {
			return err
		}
	}
	writer, err := t.newSeries()
	if err != nil {
		return err
	}
	return t.uploadSnapshots(ctx, writer)
}

// uploadSnapshots returns only with an error.
func (t *turn) uploadSnapshots(ctx context.Context, writer *s3store.Writer) error {
	for {
		if err := t.awaitSnapshotDue(ctx, writer); err != nil {
			return err
		}
		err := t.uploadSnapshot(ctx, writer)
		for attempt := 1; errors.Is(err, rpctypes.ErrCompacted) && attempt < snapshotAttempts; attempt++ {
			err = t.uploadSnapshot(ctx, writer)
		}
		switch {
		case err == nil:
			t.prune(ctx)
		case ctx.Err() != nil || t.Settings.Changes == 0 || !t.hasSnapshot.Load():
			return fmt.Errorf("cannot upload a snapshot: %w", err)
		default:
			// The changes still restore, and go on. The store may only lack room.
			t.Say("cannot upload a snapshot, and the changes go on without it: " + problem.OneLine(err))
			t.prune(ctx)
			sleep(ctx, min(t.Settings.Every, 5*time.Minute))
		}
	}
}

// awaitSnapshotDue also ends if the newest snapshot is gone from the store, or is from the future.
func (t *turn) awaitSnapshotDue(ctx context.Context, writer *s3store.Writer) error {
	for ctx.Err() == nil {
		stored, err := writer.HasSnapshot(ctx)
		if err != nil {
			return err
		}
		t.hasSnapshot.Store(stored)
		age := time.Since(writer.Head().Snapshot.Time)
		if !stored || age.Abs() >= t.Settings.Every {
			return nil
		}
		if t.Settings.Changes == 0 {
			if _, err := t.position(ctx); err != nil {
				return err
			}
			t.setError(nil)
		}
		sleep(ctx, min(t.Settings.Every-age, checkInterval))
	}
	return ctx.Err()
}

func (t *turn) uploadSnapshot(ctx context.Context, writer *s3store.Writer) error {
	t.takingSnapshot.Store(true)
	defer t.takingSnapshot.Store(false)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	at, err := t.checkpoint(ctx)
	if err != nil {
		return err
	}
	stream, err := pb.NewMaintenanceClient(t.Client.ActiveConnection()).Snapshot(ctx, &pb.SnapshotRequest{})
	if err != nil {
		return err
	}
	// Once etcd has sent something, the snapshot's content is fixed, and a hash covers no more than it has.
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	if at.Hash, err = t.hash(ctx, at.Revision); err != nil {
		return err
	}
	snapshot, err := writer.PutSnapshot(ctx, at, func(to io.Writer) error { return copySnapshot(to, first.Blob, stream) })
	if err != nil {
		return err
	}
	t.hasSnapshot.Store(true)
	t.noteSafe(writer.Head())
	t.setError(nil)
	t.Say(fmt.Sprintf("uploaded a snapshot of revision %d: %s", snapshot.Revision, health.Size(snapshot.Size)))
	return nil
}

// checkpoint writes the uploader's key again, which gives the snapshot a revision that is not compacted yet.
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

// hash gives only one that a replay can compute too.
func (t *turn) hash(ctx context.Context, revision int64) (s3store.Hash, error) {
	ctx, cancel := context.WithTimeout(ctx, hashTimeout)
	defer cancel()
	began := time.Now()
	reply, err := pb.NewMaintenanceClient(t.Client.ActiveConnection()).HashKV(ctx, &pb.HashKVRequest{Revision: revision})
	t.nextHash.Store(time.Now().Add(hashPauseFactor * time.Since(began)).UnixNano())
	if err != nil {
		return s3store.Hash{}, rpctypes.Error(err)
	}
	// At a compaction's own revision etcd answers from a cache, with a hash of entries that are gone.
	if _, err := t.Client.Get(ctx, uploaderKey, clientv3.WithRev(revision-1), clientv3.WithSerializable()); err != nil {
		return s3store.Hash{}, err
	}
	// Where no key exists, the hash depends on how far a compaction has got.
	own, err := t.Client.Get(ctx, uploaderKey, clientv3.WithRev(revision), clientv3.WithSerializable())
	if err != nil {
		return s3store.Hash{}, err
	} else if own.Count == 0 {
		return s3store.Hash{}, errTurnLost
	}
	return s3store.Hash{Revision: revision, CompactRevision: reply.CompactRevision, Hash: reply.Hash}, nil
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

// prune does not end the turn if it fails: credentials that may not delete are a choice.
func (t *turn) prune(ctx context.Context) {
	deleted, err := t.Store.Prune(ctx, t.Settings.Cluster, time.Now(), t.Settings.Retain)
	if deleted > 0 {
		t.Say(fmt.Sprintf("deleted %d objects that had expired", deleted))
	}
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		t.Say("cannot delete expired backups: " + problem.OneLine(err))
	}
	t.update(func(s *member.UploadStatus) {
		if s.RetentionError = ""; err != nil {
			s.RetentionError = problem.OneLine(err)
		}
	})
}
