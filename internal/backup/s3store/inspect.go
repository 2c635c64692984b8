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

// A Finding is why a series needs a new snapshot before its time.
type Finding struct {
	// Damage is an object that the newest point needs, and that is lost.
	Damage *DamageError
	// Superseded is true if an operator has uploaded a newer snapshot. That is the remedy for damage
	// which no listing shows, and the series' later changes would not build on it.
	Superseded bool
}

// Inspect lists what the series' newest point needs. It is for one goroutine at a time.
func (w *Writer) Inspect(ctx context.Context) (found Finding, err error) {
	// The head first, so that an upload meanwhile does not look like a loss.
	head := w.Head()
	if found.Superseded, err = w.isSuperseded(ctx, head); err != nil || head.Snapshot.Revision == 0 {
		return found, err
	}
	err = w.checkObjects(ctx, head)
	if damage, damaged := errors.AsType[DamageError](err); damaged {
		found.Damage, err = &damage, nil
	}
	return found, err
}

func (w *Writer) isSuperseded(ctx context.Context, own Head) (bool, error) {
	dirs, err := w.store.directories(ctx, w.ID.historyDir())
	for _, dir := range dirs {
		if id, ours := parseSeriesID(dir); ours && id.Number == w.ID.Number && id != w.ID {
			head, _, err := w.store.getHead(ctx, id)
			if _, damaged := errors.AsType[DamageError](err); err != nil && !damaged {
				return false, err
			}
			// Both, or a wrong clock or another past could call for one snapshot after another.
			if revision := head.Snapshot.Revision; head.Snapshot.Time.After(own.Snapshot.Time) &&
				own.Snapshot.Revision <= revision && revision <= own.Revision {
				return true, nil
			}
		}
	}
	return false, err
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
