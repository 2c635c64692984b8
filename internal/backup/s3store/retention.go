package s3store

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"
)

// everyRevisionFor is how long every revision is kept. After it there is one snapshot a day.
const everyRevisionFor = 48 * time.Hour

// An expiry is what is to go from one series.
type expiry struct {
	series          *Series
	snapshots, kept []Snapshot
	// changesUpTo is the revision up to which changes go.
	changesUpTo int64
	// ended is true if no changes stay.
	ended bool
}

// head counts only what stays.
func (e expiry) head() Head {
	if !e.ended {
		return e.series.Head
	}
	head := Head{RestoredFrom: e.series.Head.RestoredFrom}
	if len(e.kept) > 0 {
		head.Snapshot = e.kept[len(e.kept)-1].inHead()
		head.Time = head.Snapshot.Time
	}
	return head
}

// expired is a pure function of a history that is listed with its snapshots.
func (h *History) expired(now time.Time, retain time.Duration) (expiries []expiry) {
	newest := h.Newest()
	// An older backup may be the last good one.
	if newest == nil || h.snapshotDamage(newest) != nil {
		return nil
	}
	window, days := now.Add(-min(retain, everyRevisionFor)), map[string]bool{}
	for _, series := range h.Series {
		if series.HeadErr != nil {
			continue
		}
		// The base is the snapshot that the window's first revision is restored from.
		base := slices.IndexFunc(series.Snapshots, func(s Snapshot) bool { return s.Time.After(window) })
		isRecent := base >= 0 || series.Head.Time.After(window)
		if base < 0 {
			base = len(series.Snapshots)
		}
		e := expiry{series: series}
		switch {
		case !isRecent && series != newest && series != h.Series[len(h.Series)-1]:
			e.changesUpTo, e.ended = math.MaxInt64, true
		case len(series.Snapshots) == 0:
			continue
		case base > 0:
			base--
			e.changesUpTo = series.Snapshots[base].Revision
		}
		for i, snapshot := range series.Snapshots {
			day := snapshot.Time.Format(time.DateOnly)
			if i >= base || !days[day] && snapshot.Time.After(now.Add(-retain)) {
				e.kept, days[day] = append(e.kept, snapshot), true
			} else {
				e.snapshots = append(e.snapshots, snapshot)
			}
		}
		expiries = append(expiries, e)
	}
	return expiries
}

// Prune deletes the backups of one cluster name that have expired, and counts the objects.
// It may be cut off at any point.
func (s *Store) Prune(ctx context.Context, cluster string, now time.Time, retain time.Duration) (deleted int, err error) {
	histories, err := s.historiesIn(ctx, formatDir+cluster+"/")
	if err != nil {
		return 0, err
	}
	var storeTime time.Time
	for _, h := range histories {
		if err := h.listObjects(ctx, false); err != nil {
			return 0, err
		}
		for _, series := range h.Series {
			for _, snapshot := range series.Snapshots {
				if snapshot.Stored.After(storeTime) {
					storeTime = snapshot.Stored
				}
			}
		}
	}
	// Two clocks have to agree that a backup is old.
	if storeTime.Before(now) {
		now = storeTime
	}
	for _, h := range histories {
		for _, e := range h.expired(now, retain) {
			// A full store refuses a new head, and the other series may make room for it.
			count, expireErr := s.expire(ctx, e)
			deleted, err = deleted+count, cmp.Or(err, expireErr)
		}
	}
	return deleted, cmp.Or(err, s.abortUploads(ctx, cluster, now.Add(-24*time.Hour)))
}

// expire works from the head down and from the oldest up, so that what is left never looks damaged.
func (s *Store) expire(ctx context.Context, e expiry) (deleted int, err error) {
	if was, head := e.series.Head, e.head(); was.Revision != head.Revision || was.Snapshot.Revision != head.Snapshot.Revision {
		if err := s.putHead(ctx, e.series.SeriesID, head); err != nil {
			return 0, err
		}
	}
	var names []string
	for object, err := range s.list(ctx, e.series.dir()+changesDir) {
		if err != nil {
			return 0, err
		}
		if changes, ours := e.series.parseChanges(object); ours && changes.Last > e.changesUpTo {
			break
		} else if ours {
			names = append(names, changes.Name)
		}
	}
	for _, snapshot := range e.snapshots {
		names = append(names, snapshot.Name)
	}
	if e.ended && len(e.kept) == 0 {
		names = append(names, e.series.dir()+headName)
	}
	for i, name := range names {
		if err := s.remove(ctx, name); err != nil {
			return i, err
		}
	}
	return len(names), nil
}
