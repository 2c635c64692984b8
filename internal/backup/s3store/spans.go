package s3store

import (
	"fmt"
	"slices"
	"time"
)

// A Moment is a revision, and a time by which it had been written.
type Moment struct {
	Revision int64     `json:"revision"`
	Time     time.Time `json:"time"`
}

func (m Moment) String() string { return fmt.Sprintf("revision %d at %s", m.Revision, m.ExactTime()) }

// ExactTime keeps the fraction of a second, without which --at would find an earlier revision.
func (m Moment) ExactTime() string { return m.Time.Format(time.RFC3339Nano) }

// A Span is a run of revisions of which each can be restored.
type Span struct {
	From Moment `json:"from"`
	To   Moment `json:"to"`

	series *Series
}

// Spans lists what can be restored, series by series. Those of different series may overlap.
func (h *History) Spans() (spans []Span) {
	for _, series := range h.Series {
		spans = append(spans, series.spans()...)
	}
	return spans
}

func (s *Series) spans() (spans []Span) {
	changes := s.Changes
	for _, snapshot := range s.Snapshots {
		if len(spans) > 0 && snapshot.Revision <= spans[len(spans)-1].To.Revision {
			continue
		}
		from := Moment{snapshot.Revision, snapshot.Time}
		to := from
		for ; len(changes) > 0 && changes[0].First <= to.Revision+1; changes = changes[1:] {
			if changes[0].Last > to.Revision {
				to = Moment{changes[0].Last, changes[0].Time}
			}
		}
		// Nothing was written between the last revision and the head's time.
		if to.Revision == s.Head.Revision && s.Head.Time.After(to.Time) {
			to.Time = s.Head.Time.Truncate(time.Second)
		}
		hasEarliest := func(c Snapshot) bool {
			return c.Revision == s.Head.EarliestIn && from.Revision <= c.Revision && c.Revision <= to.Revision
		}
		if s.Head.Earliest != 0 && slices.ContainsFunc(s.Snapshots, hasEarliest) {
			from.Revision = min(from.Revision, s.Head.Earliest)
		}
		spans = append(spans, Span{from, to, s})
	}
	return spans
}

// Damage lists the objects that are known to be lost, without reading any but the heads.
func (h *History) Damage() (found []error) {
	for _, series := range h.Series {
		// Whatever else an unfinished series has, no restore needs it.
		if len(series.Snapshots) == 0 && series.Head.Snapshot.Revision == 0 {
			continue
		}
		if err := h.snapshotDamage(series); err != nil {
			found = append(found, err)
		}
		found = append(found, h.gaps(series, 0)...)
	}
	return found
}

func (h *History) snapshotDamage(s *Series) error {
	if s.HeadErr != nil || s.hasNewestSnapshot() {
		return s.HeadErr
	}
	for _, snapshot := range s.Snapshots {
		if snapshot.Revision == s.Head.Snapshot.Revision {
			return h.store.damaged(snapshot.Name,
				fmt.Sprintf("is truncated or altered: it has %d bytes, and had %d", snapshot.Size, s.Head.Snapshot.Size))
		}
	}
	return h.store.damaged(s.dir()+snapshotsDir,
		fmt.Sprintf("is missing the snapshot of revision %d", s.Head.Snapshot.Revision))
}

// gaps finds the changes after a revision that are missing. Retention removes only the oldest ones.
func (h *History) gaps(s *Series, after int64) (found []error) {
	next := s.Head.Revision + 1
	if len(s.Changes) > 0 {
		next = s.Changes[0].First
	}
	if len(s.Snapshots) > 0 {
		next = min(next, s.Snapshots[len(s.Snapshots)-1].Revision+1)
	}
	expect := func(revision int64) {
		if first := max(next, after+1); first < revision {
			found = append(found, h.store.damaged(s.dir()+changesDir,
				fmt.Sprintf("is missing the changes of revisions %d to %d", first, revision-1)))
		}
	}
	for _, changes := range s.Changes {
		expect(changes.First)
		next = max(next, changes.Last+1)
	}
	expect(s.Head.Revision + 1)
	return found
}
