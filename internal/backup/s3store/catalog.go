package s3store

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// A Series is an unbroken run of one cluster's revisions. Its objects are in the order of those.
type Series struct {
	SeriesID
	// Head is zero if HeadErr says why.
	Head      Head
	HeadErr   error
	Snapshots []Snapshot
	Changes   []Changes

	// superseded is the sequence up to which progress objects are of no more use.
	superseded int64
	// uncounted are the revisions of snapshots that the head does not name, as after their writer's death.
	// Only those after its changes are among them.
	uncounted []int64
}

// SnapshotsAhead gives the revisions of the snapshots that the changes have yet to reach. It is for [Store.Heads].
func (s *Series) SnapshotsAhead() []int64 {
	if s.Head.Snapshot.Revision <= s.Head.Revision {
		return s.uncounted
	}
	return append(slices.Clip(s.uncounted), s.Head.Snapshot.Revision)
}

// lastRevision is the highest that the series is known to have had.
func (s *Series) lastRevision() int64 {
	revision := slices.Max(append([]int64{s.Head.Revision}, s.SnapshotsAhead()...))
	if n := len(s.Snapshots); n > 0 {
		revision = max(revision, s.Snapshots[n-1].Revision)
	}
	for _, changes := range s.Changes {
		revision = max(revision, changes.Last)
	}
	return revision
}

// hasNewestSnapshot is also true if the head names none.
func (s *Series) hasNewestSnapshot() bool {
	return s.Head.Snapshot.Revision == 0 || slices.ContainsFunc(s.Snapshots, s.Head.Snapshot.matches)
}

// A History is the backups of one cluster ID.
type History struct {
	Cluster string
	ID      member.ID
	// RestoredFrom and Replaces are as in [Head].
	RestoredFrom, Replaces []member.ID
	// Series are in the order in which they were written, whatever the clocks said.
	Series []*Series

	store *Store
}

// Newest is the last series that has, or has had, a snapshot. It is nil if there is none.
func (h *History) Newest() *Series {
	for _, s := range slices.Backward(h.Series) {
		if len(s.Snapshots) > 0 || s.Head.Snapshot.Revision != 0 {
			return s
		}
	}
	return nil
}

// Reached is the revision below which the cluster has a rollback that no head tells of yet.
func (h *History) Reached() (revision int64) {
	newest := h.Newest()
	// Whoever has noticed a rollback may still be uploading the snapshot.
	from := 0
	for _, s := range h.Series {
		if s == newest || s.Head.RolledBack {
			from = s.Number
		}
	}
	for _, s := range h.Series {
		if s.Number >= from {
			revision = max(revision, s.lastRevision())
		}
	}
	return revision
}

// LastNumber is the highest of its series' numbers, or 0.
func (h *History) LastNumber() int {
	if len(h.Series) == 0 {
		return 0
	}
	return h.Series[len(h.Series)-1].Number
}

// NextStart is the revision of the first snapshot after a series, in the same past, or the highest there can be.
func (h *History) NextStart(ctx context.Context, after *Series) (int64, error) {
	start, lastNumber := int64(math.MaxInt64), math.MaxInt
	for _, later := range h.Series {
		if later.Number > after.Number && later.Head.RolledBack {
			lastNumber = min(lastNumber, later.Number-1)
		}
	}
	// All series of a number count, since an operator's comes before the one within which it was taken.
	for _, later := range h.Series {
		if later.Number <= after.Number || later.Number > lastNumber {
			continue
		}
		snapshots, err := collect(ctx, h.store, later.dir()+snapshotsDir, later.parseSnapshot)
		if err != nil {
			return 0, err
		} else if len(snapshots) > 0 {
			start, lastNumber = min(start, snapshots[0].Revision), later.Number
		}
	}
	return start, nil
}

// Histories lists all that the store has, of whichever cluster.
func (s *Store) Histories(ctx context.Context) ([]*History, error) {
	formats, err := s.directories(ctx, anyFormatDir)
	if err != nil {
		return nil, err
	}
	for _, dir := range formats {
		if version := strings.TrimPrefix(dir, anyFormatDir); dir != formatDir && strings.Trim(version, "0123456789") == "/" {
			return nil, problem.New(s.urlOf(dir)+" has backups in a newer format than this etcdgen reads", "upgrade etcdgen")
		}
	}
	clusters, err := s.directories(ctx, formatDir)
	var histories []*History
	for _, dir := range clusters {
		more, err := s.historiesIn(ctx, dir)
		if err != nil {
			return nil, err
		}
		histories = append(histories, more...)
	}
	for _, h := range histories {
		if err := h.listObjects(ctx, true); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(histories, func(h *History) bool { return h.Newest() == nil }), err
}

// Heads gives one history with its series' heads alone, which takes few requests. It may have no series.
func (s *Store) Heads(ctx context.Context, cluster string, id member.ID) (*History, error) {
	h, err := s.historyIn(ctx, formatDir+cluster+"/"+id.String()+"/")
	if h.Cluster, h.ID = cluster, id; err != nil {
		return h, err
	}
	return h, h.findUncounted(ctx)
}

// findUncounted looks for the objects that a restore would take, though the heads do not show them.
func (h *History) findUncounted(ctx context.Context) error {
	defer h.sort()
	newest := h.Newest()
	return inParallel(ctx, h.Series, func(ctx context.Context, series *Series) error {
		// An earlier series with changes may still get more from a spool.
		if newest != nil && series.Number < newest.Number && series.Head.Fingerprint == 0 {
			return nil
		}
		snapshots, err := collect(ctx, h.store, series.dir()+snapshotsDir, series.parseSnapshot)
		for _, snapshot := range snapshots {
			if snapshot.Revision > series.Head.Revision && snapshot.Revision != series.Head.Snapshot.Revision {
				series.uncounted = append(series.uncounted, snapshot.Revision)
			}
		}
		if err != nil || series.Head.Fingerprint == 0 {
			return err
		}
		objects, err := h.store.list(ctx, series.dir()+changesDir, series.changesFrom(series.Head.Revision+1))
		for _, object := range objects {
			if changes, ours := series.parseChanges(object); ours {
				series.Changes = append(series.Changes, changes)
			}
		}
		return err
	})
}

func (s *Store) historiesIn(ctx context.Context, clusterDir string) (histories []*History, err error) {
	dirs, err := s.directories(ctx, clusterDir)
	for _, dir := range dirs {
		h, err := s.historyIn(ctx, dir)
		if err != nil {
			return nil, err
		}
		if len(h.Series) > 0 {
			histories = append(histories, h)
		}
	}
	return histories, err
}

func (s *Store) historyIn(ctx context.Context, historyDir string) (*History, error) {
	h := &History{store: s}
	dirs, err := s.directories(ctx, historyDir)
	for _, dir := range dirs {
		if id, ours := parseSeriesID(dir); ours {
			h.Cluster, h.ID, h.Series = id.Cluster, id.ClusterID, append(h.Series, &Series{SeriesID: id})
		}
	}
	err = cmp.Or(err, inParallel(ctx, h.Series, func(ctx context.Context, series *Series) error {
		series.Head, series.superseded, series.HeadErr = s.getHead(ctx, series.SeriesID)
		if _, damaged := errors.AsType[DamageError](series.HeadErr); damaged {
			return nil
		}
		return series.HeadErr
	}))
	for _, series := range h.Series {
		if len(series.Head.RestoredFrom) > len(h.RestoredFrom) {
			h.RestoredFrom = series.Head.RestoredFrom
		}
		h.Replaces = union(h.Replaces, series.Head.Replaces)
	}
	h.sort()
	return h, err
}

// inParallel ends at the first error.
func inParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests / 4)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}

func (h *History) sort() {
	slices.SortFunc(h.Series, func(a, b *Series) int {
		return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.lastRevision(), b.lastRevision()),
			a.Head.Time.Compare(b.Head.Time), cmp.Compare(a.Token, b.Token))
	})
}

// listObjects comes after the heads were read, so that an upload meanwhile does not look like a loss.
func (h *History) listObjects(ctx context.Context, withChanges bool) error {
	defer h.sort()
	return inParallel(ctx, h.Series, func(ctx context.Context, series *Series) (err error) {
		series.Snapshots, err = collect(ctx, h.store, series.dir()+snapshotsDir, series.parseSnapshot)
		if err == nil && withChanges {
			series.Changes, err = collect(ctx, h.store, series.dir()+changesDir, series.parseChanges)
			series.dropUndone()
		}
		return err
	})
}

// dropUndone leaves out changes that the head does not count, and that a later object overlaps.
// A rollback may have undone them, and their rest would then follow another past.
func (s *Series) dropUndone() {
	if s.HeadErr != nil || len(s.Changes) == 0 {
		return
	}
	// The head was read earlier, and an object is written only once a head counts all before it.
	all, counted := slices.Clone(s.Changes), max(s.Head.Revision, s.Changes[len(s.Changes)-1].First-1)
	s.Changes = slices.DeleteFunc(s.Changes, func(c Changes) bool {
		return c.Last > counted && slices.ContainsFunc(all, func(other Changes) bool {
			return other.First <= c.Last && c.First <= other.Last && other.Time.After(c.Time)
		})
	})
}

func (s *Store) directories(ctx context.Context, prefix string) ([]string, error) {
	return collect(ctx, s, prefix, func(object Object) (string, bool) {
		return object.Name, object.isDirectory() && object.Name != prefix
	})
}
