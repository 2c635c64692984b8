package s3store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/member"
)

// Reach fails unless the store lists a cluster's series.
func (s *Store) Reach(ctx context.Context, cluster string, id member.ID) error {
	_, err := s.directories(ctx, SeriesID{Cluster: cluster, ClusterID: id}.historyDir())
	return err
}

func (id SeriesID) historyDir() string {
	return formatDir + id.Cluster + "/" + id.ClusterID.String() + "/"
}

// A Finding is why a series needs a new snapshot before its time, or cannot go on.
type Finding struct {
	// Damage is an object that the newest point needs, and that is lost.
	Damage *DamageError
	// Superseded is true if an operator has uploaded a newer snapshot. That is the remedy for damage
	// which no listing shows, and the series' later changes would not build on it.
	Superseded bool
	// Overtaken is true if a later series has a snapshot, so that a restore no longer takes this one.
	Overtaken bool
	// Passed is true if a restore may take another series, as it does until changes bring this one further.
	// LostHead is true if it would then refuse.
	Passed, LostHead bool
	// Highest is the revision of the furthest snapshot among the series that a restore may take instead.
	Highest int64
}

// Inspect lists what the series' newest point needs. It is for one goroutine at a time.
func (w *Writer) Inspect(ctx context.Context) (found Finding, err error) {
	// The head first, so that an upload meanwhile does not look like a loss.
	head := w.Head()
	if found, err = w.compareWithOthers(ctx, head); err != nil || found.Overtaken || head.Snapshot.Revision == 0 {
		return found, err
	}
	if err := w.repairHead(ctx); err != nil {
		return found, err
	}
	err = w.checkObjects(ctx, head)
	if damage, damaged := errors.AsType[DamageError](err); damaged {
		found.Damage, err = &damage, nil
	}
	return found, err
}

func (w *Writer) compareWithOthers(ctx context.Context, own Head) (found Finding, err error) {
	dirs, err := w.store.directories(ctx, w.ID.historyDir())
	for _, dir := range dirs {
		id, ours := parseSeriesID(dir)
		if !ours || id.Number < w.ID.Number || id == w.ID {
			continue
		}
		head, _, err := w.store.getHead(ctx, id)
		_, damaged := errors.AsType[DamageError](err)
		if err != nil && !damaged {
			return found, err
		}
		revision := head.Snapshot.Revision
		found.Highest = max(found.Highest, revision)
		found.LostHead = found.LostHead || damaged
		found.Passed = found.Passed || damaged || revision != 0 && revision >= max(own.Revision, own.Snapshot.Revision)
		switch {
		case id.Number > w.ID.Number:
			found.Overtaken = found.Overtaken || revision != 0
		// Both, or a wrong clock or another past could call for one snapshot after another.
		case head.Snapshot.Time.After(own.Snapshot.Time) && own.Snapshot.Revision <= revision && revision <= own.Revision:
			found.Superseded = true
		}
	}
	return found, err
}

// repairHead writes the head again if it is lost, since a restore refuses a series without one.
func (w *Writer) repairHead(ctx context.Context) error {
	_, _, err := w.store.getHead(ctx, w.ID)
	if _, damaged := errors.AsType[DamageError](err); damaged {
		return w.updateHead(ctx, func(*Head) {})
	}
	return err
}

func (w *Writer) checkObjects(ctx context.Context, head Head) error {
	snapshots, err := collect(ctx, w.store, w.ID.dir()+snapshotsDir, w.ID.parseSnapshot)
	if err != nil {
		return err
	}
	reached := head.Snapshot.Revision
	if !slices.ContainsFunc(snapshots, head.Snapshot.matches) {
		return w.store.damaged(w.ID.dir()+snapshotsDir, fmt.Sprintf("lacks the whole snapshot of revision %d", reached))
	}
	objects, err := w.store.list(ctx, w.ID.dir()+changesDir, w.needless)
	if err != nil {
		return err
	}
	for _, object := range objects {
		changes, ours := w.ID.parseChanges(object)
		if !ours || changes.First > reached+1 {
			continue
		}
		if reached = max(reached, changes.Last); reached == head.Snapshot.Revision {
			w.needless = changes.Name
		}
	}
	if reached < head.Revision {
		return w.store.damaged(w.ID.dir()+changesDir, fmt.Sprintf("is missing the changes after revision %d", reached))
	}
	return nil
}
