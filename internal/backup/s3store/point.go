package s3store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// At is a revision or a time to go back to. The zero At is the newest that there is.
type At struct {
	Revision int64
	Time     time.Time
}

// IsZero reports whether it asks for the newest.
func (at At) IsZero() bool { return at.Revision == 0 && at.Time.IsZero() }

func (at *At) String() string {
	switch {
	case at.IsZero():
		return ""
	case at.Revision != 0:
		return strconv.FormatInt(at.Revision, 10)
	}
	return at.Time.Format(time.RFC3339Nano)
}

// Type is the value's name in a command's help.
func (*At) Type() string { return "TIME|REVISION" }

// Set takes no time without a zone, since a wrong guess would be off by hours.
func (at *At) Set(text string) error {
	if revision, err := strconv.ParseInt(text, 10, 64); err == nil && revision > 0 {
		*at = At{Revision: revision}
		return nil
	}
	text = strings.ReplaceAll(strings.Replace(strings.TrimSpace(strings.ToUpper(text)), " ", "T", 1), " ", "")
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00", timeLayout} {
		if t, err := time.Parse(layout, strings.Replace(text, "UTC", "Z", 1)); err == nil {
			*at = At{Time: t.UTC()}
			return nil
		}
	}
	return errors.New("give a revision, or a time with its zone such as 2026-03-01T14:05:00Z or 2026-03-01T15:05+01:00")
}

// A Point is a revision that can be restored, and the objects that it takes.
type Point struct {
	History *History
	// Moment has no time if that would take reading an object to know, or if the point is in a gap.
	Moment
	Snapshot Snapshot
	Changes  []Changes

	series *Series
}

// Size is the bytes to download.
func (p Point) Size() int64 {
	size := p.Snapshot.Size
	for _, changes := range p.Changes {
		size += changes.Size
	}
	return size
}

// IsInGap reports whether the point comes from the history in a later snapshot, which has no times.
func (p Point) IsInGap() bool { return p.Revision < p.Snapshot.Revision }

// IsRolledBack reports whether the cluster has since gone back under the same ID, so that
// it may have used the point's revision for other writes.
func (p Point) IsRolledBack() bool {
	return slices.ContainsFunc(p.History.Series, func(later *Series) bool {
		isLower := len(later.Snapshots) > 0 && later.Snapshots[0].Revision < p.series.lastRevision()
		// An agent's spool may bring a series past an operator's snapshot while that is under way.
		wentOn := later.Head.Revision == 0 && !later.Head.Time.IsZero() && p.series.Head.Time.After(later.Head.Time)
		return later.Number > p.series.Number && (later.Head.RolledBack || isLower && !wentOn)
	})
}

// Latest fails if objects of the newest point are lost, and so never gives an older one in its place.
func (h *History) Latest() (Point, error) {
	series := h.Newest()
	spans := series.spans()
	err := h.snapshotDamage(series)
	if len(spans) == 0 {
		return Point{}, err
	}
	last := spans[len(spans)-1]
	if gaps := h.gaps(series, last.To.Revision); err == nil && len(gaps) > 0 {
		err = gaps[0]
	}
	if damage, ok := errors.AsType[DamageError](err); ok && series.hasNewestSnapshot() {
		damage.Hint = fmt.Sprintf("put it back if the store keeps versions, or accept the loss of what follows with --at %s",
			h.argumentFor(last, last.To))
		return Point{}, damage
	}
	point := h.point(series, last.To.Revision)
	point.Time = last.To.Time
	return point, err
}

// point is for a revision within one of the series' spans.
func (h *History) point(series *Series, revision int64) Point {
	p := Point{History: h, Moment: Moment{Revision: revision}, series: series}
	for _, snapshot := range series.Snapshots {
		if snapshot.Revision <= revision || snapshot.Revision == series.Head.EarliestIn && series.Head.Earliest <= revision {
			p.Snapshot = snapshot
		}
	}
	p.Changes = series.changesBetween(p.Snapshot.Revision, revision)
	if p.Snapshot.Revision == revision {
		p.Time = p.Snapshot.Time
	}
	return p
}

// changesBetween leads from one revision to another. Of overlapping objects it takes the later one:
// an uploader may have died before a head counted the earlier, and a rollback may have undone that.
func (s *Series) changesBetween(reached, revision int64) (chain []Changes) {
	for rest := s.Changes; len(rest) > 0 && reached < revision; {
		best := rest[0]
		if best.Last <= reached {
			rest = rest[1:]
			continue
		}
		for _, other := range rest[1:] {
			if other.First > reached+1 {
				break
			}
			if other.Last > reached && other.Time.After(best.Time) {
				best = other
			}
		}
		chain, reached = append(chain, best), best.Last
	}
	return chain
}

// Chains lists the points that together need every object, but for changes that no snapshot leads to.
func (h *History) Chains() (points []Point) {
	for _, span := range h.Spans() {
		for _, snapshot := range span.series.Snapshots {
			if snapshot.Revision > span.From.Revision && snapshot.Revision <= span.To.Revision {
				points = append(points, h.point(span.series, snapshot.Revision-1))
			}
		}
		points = append(points, h.point(span.series, span.To.Revision))
	}
	return points
}

// Covers reports whether the history can be restored to that revision or time.
func (h *History) Covers(at At) bool {
	return slices.ContainsFunc(h.Spans(), func(s Span) bool { return s.covers(at) })
}

// HasPointBefore reports whether any range ends before that revision or time.
func (h *History) HasPointBefore(at At) bool {
	return slices.ContainsFunc(h.Spans(), func(s Span) bool { return s.endsBefore(at) })
}

func (s Span) covers(at At) bool {
	if at.Revision != 0 {
		return s.From.Revision <= at.Revision && at.Revision <= s.To.Revision
	}
	return !at.Time.Before(s.From.Time) && !at.Time.After(s.To.Time)
}

func (s Span) endsBefore(at At) bool {
	return s.To.Revision < at.Revision || at.Revision == 0 && s.To.Time.Before(at.Time)
}

// Find gives the point at a revision, or the last revision that is known to have been written by a time.
func (r Reader) Find(ctx context.Context, h *History, at At) (Point, error) {
	if at.IsZero() {
		return h.Latest()
	}
	for _, span := range slices.Backward(h.Spans()) {
		if !span.covers(at) {
			continue
		}
		if at.Revision != 0 {
			return h.point(span.series, at.Revision), nil
		}
		moment, err := r.momentAt(ctx, span, at.Time)
		point := h.point(span.series, moment.Revision)
		point.Moment = moment
		return point, err
	}
	return Point{}, h.notCovered(at)
}

func (r Reader) momentAt(ctx context.Context, span Span, t time.Time) (Moment, error) {
	finder := &momentFinder{limit: t, found: span.From}
	for _, snapshot := range span.series.Snapshots {
		if snapshot.Revision > finder.found.Revision && snapshot.Revision <= span.To.Revision && !snapshot.Time.After(t) {
			finder.found = Moment{snapshot.Revision, snapshot.Time}
		}
	}
	r.Progress = io.Discard
	for _, changes := range span.series.changesBetween(finder.found.Revision, span.To.Revision) {
		switch {
		case finder.passed || changes.Last <= finder.found.Revision || changes.Last > span.To.Revision:
		case !changes.Time.After(t):
			finder.found = Moment{changes.Last, changes.Time}
		default:
			if _, err := r.ReadChanges(ctx, changes, finder); err != nil {
				return Moment{}, err
			}
		}
	}
	return finder.found, nil
}

// A momentFinder stops at the first revision after its limit, since a clock may have gone back later.
type momentFinder struct {
	limit  time.Time
	found  Moment
	passed bool
}

func (f *momentFinder) Revision(revision int64, seen time.Time) error {
	if revision > f.found.Revision {
		if f.passed = f.passed || seen.After(f.limit); !f.passed {
			f.found = Moment{revision, seen}
		}
	}
	return nil
}

func (*momentFinder) Put([]byte) error    { return nil }
func (*momentFinder) Delete([]byte) error { return nil }
func (*momentFinder) Lease(_, _ int64)    {}

// argumentFor is the --at for an end of a span. After a rollback its revision would be looked up in a later series.
func (h *History) argumentFor(span Span, end Moment) string {
	if (Point{History: h, series: span.series}).IsRolledBack() {
		return end.ExactTime()
	}
	return strconv.FormatInt(end.Revision, 10)
}

func (h *History) notCovered(at At) error {
	var before, after string
	// An operator's snapshot may lie within a range of another series, or between two.
	order := func(end func(Span) Moment) func(a, b Span) int {
		return func(a, b Span) int {
			return cmp.Or(cmp.Compare(a.series.Number, b.series.Number),
				cmp.Compare(end(a).Revision, end(b).Revision), end(a).Time.Compare(end(b).Time))
		}
	}
	if spans := slices.DeleteFunc(h.Spans(), func(s Span) bool { return !s.endsBefore(at) }); len(spans) > 0 {
		span := slices.MaxFunc(spans, order(func(s Span) Moment { return s.To }))
		before = fmt.Sprintf("the last point before it is %s (--at %s); ", span.To, h.argumentFor(span, span.To))
	}
	if spans := slices.DeleteFunc(h.Spans(), func(s Span) bool { return s.endsBefore(at) }); len(spans) > 0 {
		span := slices.MinFunc(spans, order(func(s Span) Moment { return s.From }))
		first := span.From.String()
		if h.point(span.series, span.From.Revision).IsInGap() {
			first = fmt.Sprintf("revision %d, from before %s", span.From.Revision, span.From.ExactTime())
		}
		after = fmt.Sprintf("the first after it is %s (--at %s); ", first, h.argumentFor(span, span.From))
	}
	what := at.String()
	if at.Revision != 0 {
		what = "revision " + what
	}
	return problem.New(fmt.Sprintf("%s: no backup of the cluster %s covers %s", h.store.URL, h.ID, what),
		before+after+seeList)
}
