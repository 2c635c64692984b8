package s3store

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
)

// everyRevisionFor is how long every revision is kept. After it there is one snapshot a day.
const everyRevisionFor = 48 * time.Hour

// An expiry is what is to go from one series.
type expiry struct {
	series          *Series
	snapshots, kept []Snapshot
	// changesUpTo is the revision up to which changes go.
	changesUpTo int64
	// ended is true if no changes stay, and gone if not even the head does.
	ended, gone bool
}

// head counts only what stays.
func (e expiry) head() Head {
	if !e.ended {
		return e.series.Head
	}
	head := e.series.Head
	head.Snapshot, head.Revision, head.Fingerprint, head.Time = HeadSnapshot{}, 0, 0, time.Time{}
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
	window, days := now.Add(-min(retain, everyRevisionFor)), h.firstOfEachDay(now.Add(-retain))
	// unmarked is the last number of a series that keeps a snapshot, or 0 if a head with a higher one tells of a rollback.
	unmarked := 0
	for _, series := range h.Series {
		if series.HeadErr != nil {
			if len(series.Snapshots) > 0 {
				unmarked = series.Number
			}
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
			if i >= base || days[snapshot.Time.Format(time.DateOnly)] == &series.Snapshots[i] {
				e.kept = append(e.kept, snapshot)
			} else {
				e.snapshots = append(e.snapshots, snapshot)
			}
		}
		// Without that head, the revisions before it would pass for the present past.
		e.gone = e.ended && len(e.kept) == 0 && (!series.Head.RolledBack || unmarked == 0)
		if len(e.kept) > 0 {
			unmarked = series.Number
		} else if series.Head.RolledBack && series.Number > unmarked {
			unmarked = 0
		}
		expiries = append(expiries, e)
	}
	return expiries
}

// firstOfEachDay goes by the times, since an operator's series comes before the one within which it was taken.
func (h *History) firstOfEachDay(after time.Time) map[string]*Snapshot {
	days := map[string]*Snapshot{}
	for _, series := range h.Series {
		for i, snapshot := range series.Snapshots {
			day := snapshot.Time.Format(time.DateOnly)
			if series.HeadErr == nil && snapshot.Time.After(after) && (days[day] == nil || snapshot.Time.Before(days[day].Time)) {
				days[day] = &series.Snapshots[i]
			}
		}
	}
	return days
}

// PruneLine deletes the expired backups of one cluster, and of those whose place it has taken.
// It counts the objects, and may be cut off at any point.
func (s *Store) PruneLine(ctx context.Context, cluster string, id member.ID, now time.Time, retain time.Duration) (deleted int, err error) {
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
	own := slices.IndexFunc(histories, func(h *History) bool { return h.ID == id })
	for _, h := range histories {
		keep := retain
		switch {
		case own < 0 || h.Newest() == nil && h.ID != id:
			continue
		case h.ID == id:
		case histories[own].Newest() != nil && histories[own].Succeeds(h, histories):
			// A drill looks like a successor until the original has written again, so it must not shorten this.
			keep = max(retain, h.Newest().Head.Retain)
		default:
			continue
		}
		for _, e := range h.expired(now, keep) {
			// A full store refuses a new head, and the other series may make room for it.
			count, expireErr := s.expire(ctx, e)
			deleted, err = deleted+count, cmp.Or(err, expireErr)
		}
		err = cmp.Or(err, s.abortUploads(ctx, formatDir+cluster+"/"+h.ID.String()+"/", now.Add(-24*time.Hour)))
	}
	return deleted, err
}

// expire works from the head down and from the oldest up, so that what is left never looks damaged.
func (s *Store) expire(ctx context.Context, e expiry) (deleted int, err error) {
	series, superseded := e.series, e.series.superseded
	if was, head := series.Head, e.head(); was.Revision != head.Revision || was.Snapshot.Revision != head.Snapshot.Revision {
		if err := s.writeHead(ctx, series.SeriesID, head, true); err != nil {
			return 0, err
		}
		superseded = math.MaxInt64
	}
	names, err := collect(ctx, s, series.dir()+progressDir, func(object Object) (string, bool) {
		sequence, ours := series.parseProgress(object)
		return object.Name, ours && sequence <= superseded
	})
	if err != nil {
		return 0, err
	}
	changes, err := collect(ctx, s, series.dir()+changesDir, series.parseChanges)
	if err != nil {
		return 0, err
	}
	for _, object := range changes {
		if object.Last > e.changesUpTo {
			break
		}
		names = append(names, object.Name)
	}
	for _, snapshot := range e.snapshots {
		names = append(names, snapshot.Name)
	}
	if e.gone {
		names = append(names, series.dir()+headName)
	}
	for i, name := range names {
		if err := s.remove(ctx, name); err != nil {
			return i, err
		}
	}
	return len(names), nil
}
