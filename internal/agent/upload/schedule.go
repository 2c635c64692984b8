package upload

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

const (
	// inspectInterval is how often the store is asked whether it still has all that the newest point needs.
	inspectInterval = time.Minute
	// clockSlack is how far another member's clock may be ahead before its times count as wrong.
	clockSlack = time.Minute
	// snapshotAttempts allows for compactions, each of which spoils one.
	snapshotAttempts = 5
)

var errOvertaken = errors.New("another uploader has begun a later series under this cluster's ID; " +
	"if a copy of the members' disks is running, keep it away from the store")

var errBehind = errors.New("the store has a snapshot of a revision that the cluster has not reached")

// A series is one that this turn writes. Its fields belong to the goroutine that uploads the snapshots.
type series struct {
	*s3store.Writer
	// isNew is true if this turn has begun it.
	isNew bool
	// ahead are the revisions of earlier turns' snapshots that the changes had not reached. It is constant.
	ahead []int64
	// found is what the store lacked when it was last inspected.
	found     s3store.Finding
	inspected time.Time
	// late is true if the snapshot that is due could not be uploaded at once.
	late bool
	// awaited is true if this turn has found that none was due yet.
	awaited bool
}

// uploadSnapshotsAlone is for changes: off. A takeover then keeps the schedule, and starts a new series.
func (t *turn) uploadSnapshotsAlone(ctx context.Context) error {
	if err := t.readHistory(ctx); err != nil {
		return err
	}
	current, err := t.position(ctx)
	if err != nil {
		return err
	}
	s, newest := &series{}, t.history.Newest()
	if newest != nil && !t.rolledBack && current >= max(newest.Head.Revision, newest.Head.Snapshot.Revision) {
		s.Writer, err = t.begin(newest.SeriesID, newest.Head)
	} else {
		s.Writer, err = t.newSeries()
		s.isNew, t.rolledBack = true, false
	}
	for ; err == nil; sleep(ctx, pollInterval) {
		if _, err := t.position(ctx); err != nil {
			return err
		}
		err = t.persist(ctx, member.WaitsToUpload, func() error { return t.snapshotIfDue(ctx, s) })
	}
	return err
}

// uploadSnapshots goes on beside the changes while the series is open. One that fails does not hold those up.
func (t *turn) uploadSnapshots(ctx, open context.Context, s *series) error {
	for {
		err := t.persist(open, member.WaitsForSnapshot, func() error {
			// Else the snapshot might be of another past than the series, or a gap calls for one anyway.
			if !t.following.Load() && (!s.isNew || s.Head().Snapshot.Revision != 0) {
				return nil
			}
			return t.snapshotIfDue(ctx, s)
		})
		if sleep(open, pollInterval); err != nil || open.Err() != nil {
			return err
		}
	}
}

func (t *turn) snapshotIfDue(ctx context.Context, s *series) (err error) {
	defer func() { s.late = err != nil }()
	// After a failure too, since a listing costs etcd nothing if the store is still down.
	if s.late || time.Since(s.inspected) >= inspectInterval {
		if s.found, err = s.Inspect(ctx); err != nil {
			return err
		}
		s.inspected = time.Now()
	}
	if err := t.checkOthers(ctx, s); err != nil {
		return err
	}
	want, err := t.wantedSnapshot(ctx)
	if err != nil {
		return err
	}
	head := s.Head()
	t.callRoll(ctx)
	unfit := whyUnfit(head.Snapshot, want, s.found, t.roll.left)
	// Without changes, only a new series comes after one that has passed this one.
	passed := t.Settings.Changes == 0 && s.found.Passed
	if t.restorable.Store(unfit == "" && head.Snapshot.Revision != 0); s.found.Damage != nil || passed && s.found.LostHead {
		t.forgetSafe()
	}
	// One from the future was taken by a wrong clock.
	age := time.Since(head.Snapshot.Time)
	if t.restorable.Load() && age < t.Settings.Every && age > -clockSlack && !s.found.Superseded && !passed {
		s.awaited = true
		return nil
	}
	if err := t.checkNoneAhead(ctx); err != nil {
		return err
	}
	if unfit != "" && !s.late {
		t.Say("a new snapshot follows: " + unfit)
	}
	if passed || t.Settings.Changes == 0 && !s.isNew {
		history, err := t.Store.Heads(ctx, t.Settings.Cluster, t.clusterID)
		if err != nil {
			return err
		}
		t.history = history
		if s.Writer, err = t.newSeries(); err != nil {
			return err
		}
		s.isNew = true
	}
	err = t.uploadSnapshot(ctx, s, want)
	for attempt := 1; errors.Is(err, rpctypes.ErrCompacted) && attempt < snapshotAttempts; attempt++ {
		err = t.uploadSnapshot(ctx, s, want)
	}
	if err != nil {
		return fmt.Errorf("cannot upload a snapshot: %w", err)
	}
	s.found, t.roll.left = s3store.Finding{}, time.Time{}
	t.prune(ctx)
	return nil
}

// checkOthers ends the turn if a restore would keep taking another series. The next turn finds out whose past that has.
func (t *turn) checkOthers(ctx context.Context, s *series) error {
	reason := errOvertaken
	if !s.found.Overtaken {
		if head := s.Head(); s.found.Highest <= max(head.Revision, head.Snapshot.Revision) {
			return nil
		}
		// An operator's snapshot may arrive after the rollback that has undone it.
		if current, err := t.position(ctx); err != nil || current >= s.found.Highest {
			return err
		}
		reason = errBehind
	}
	t.restorable.Store(false)
	t.forgetSafe()
	return reason
}

// wantedSnapshot has what a snapshot would record if it were taken now.
func (t *turn) wantedSnapshot(ctx context.Context) (want s3store.HeadSnapshot, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	versions, err := t.Endpoint.Versions(ctx)
	if err != nil {
		return want, err
	}
	// The cluster's is the one that restore goes by. A new cluster has none for a moment.
	if version, known := etcdconfig.ParseVersion(versions.Cluster); known {
		want.Etcd = version.Series()
	}
	want.Recipients = s3store.RecipientsDigest(t.Settings.Recipients)
	return want, nil
}

// whyUnfit is empty if a restore with today's cluster file and keys can use the newest snapshot, or if there is none.
func whyUnfit(have, want s3store.HeadSnapshot, found s3store.Finding, voterLeft time.Time) string {
	switch {
	case have.Revision == 0:
	case found.Damage != nil:
		return found.Damage.Msg
	case have.Etcd != want.Etcd:
		return "the last one is not known to be of etcd " + want.Etcd
	case have.Recipients != want.Recipients:
		return "the last one, or changes after it, may be encrypted to other recipients"
	case have.Time.Before(voterLeft):
		return "a member has left since the last one, which may have that member's damage"
	}
	return ""
}

// prune does not end the turn if it fails: credentials that may not delete are a choice.
func (t *turn) prune(ctx context.Context) {
	deleted, err := t.Store.PruneLine(ctx, t.Settings.Cluster, t.clusterID, time.Now(), t.Settings.Retain)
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
