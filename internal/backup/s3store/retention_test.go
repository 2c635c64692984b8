package s3store

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/problem"
)

var epoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

// A simulation is a history in memory, to which an agent adds one snapshot and its changes at a time.
type simulation struct {
	History
	revision int64
}

func (s *simulation) begin() {
	s.revision += 100
	s.Series = append(s.Series, &Series{SeriesID: SeriesID{Number: len(s.Series) + 1}})
}

func (s *simulation) upload(from time.Time, length time.Duration) {
	series := s.Series[len(s.Series)-1]
	series.Snapshots = append(series.Snapshots, Snapshot{Revision: s.revision + 1, Time: from})
	for part := range time.Duration(3) {
		series.Changes = append(series.Changes,
			Changes{First: s.revision + 1, Last: s.revision + 10, Time: from.Add(length * (part + 1) / 3)})
		s.revision += 10
	}
	series.Head = Head{
		Snapshot: series.Snapshots[len(series.Snapshots)-1].inHead(), Revision: s.revision, Time: from.Add(length),
	}
}

func (s *simulation) prune(now time.Time, retain time.Duration) {
	for _, e := range s.expired(now, retain) {
		e.series.Head, e.series.Snapshots = e.head(), e.kept
		e.series.Changes = slices.DeleteFunc(e.series.Changes, func(c Changes) bool { return c.Last <= e.changesUpTo })
	}
}

func TestRetentionKeepsTwoDaysAndThenOneADay(t *testing.T) {
	s := &simulation{History: History{store: &Store{}}}
	s.begin()
	now := epoch
	for range 40 * 24 {
		s.upload(now, time.Hour)
		now = now.Add(time.Hour)
		s.prune(now, 30*24*time.Hour)
	}
	spans := s.Spans()
	if last := spans[len(spans)-1]; !last.From.Time.Equal(now.Add(-48*time.Hour)) || !last.To.Time.Equal(now) {
		t.Errorf("every revision is kept from %s to %s", last.From, last.To)
	}
	var days, want []time.Time
	for _, span := range spans[:len(spans)-1] {
		days = append(days, span.To.Time)
	}
	for day := 11; day < 38; day++ {
		want = append(want, epoch.AddDate(0, 0, day))
	}
	if !slices.Equal(days, want) {
		t.Errorf("the older snapshots are of %v", days)
	}
}

func TestRetentionWithAnyClock(t *testing.T) {
	for seed := range uint64(300) {
		dice := rand.New(rand.NewPCG(seed, 0))
		hours := func(n int) time.Duration { return time.Duration(1+dice.IntN(n)) * time.Hour }
		s, now, retain, clockIsRight := &simulation{History: History{store: &Store{}}}, epoch, hours(24*6), seed%2 == 0
		s.begin()
		for range 40 {
			if dice.IntN(6) == 0 {
				s.begin()
			}
			length := hours(12)
			s.upload(now, length)
			if now = now.Add(length); !clockIsRight && dice.IntN(4) == 0 {
				now = now.Add(hours(24*800) - 400*24*time.Hour)
			}
			window := At{Time: now.Add(-min(retain, everyRevisionFor))}
			wasCovered := s.Covers(window)
			s.prune(now, retain)

			if point, err := s.Latest(); err != nil || point.Revision != s.revision {
				t.Fatalf("seed %d: the newest point is %d, want %d: %v", seed, point.Revision, s.revision, err)
			}
			if damage := s.Damage(); len(damage) > 0 {
				t.Fatalf("seed %d: what is kept lacks something: %v", seed, damage)
			}
			if clockIsRight && wasCovered && !s.Covers(window) {
				t.Fatalf("seed %d: %s can no longer be restored: %v", seed, window.Time, s.Spans())
			}
		}
		s.prune(now.AddDate(100, 0, 0), retain)
		if point, err := s.Latest(); err != nil || point.Revision != s.revision || len(s.Spans()) != 1 {
			t.Fatalf("seed %d: after a century the store has %v: %v", seed, s.Spans(), err)
		}
	}
}

func TestRetentionKeepsAllWhileTheNewestSnapshotIsDamaged(t *testing.T) {
	s := &simulation{History: History{store: &Store{}}}
	s.begin()
	s.upload(epoch, time.Hour)
	s.upload(epoch.Add(time.Hour), time.Hour)
	s.Series[0].Snapshots[1].Size++
	if expiries := s.expired(epoch.AddDate(1, 0, 0), time.Hour); len(expiries) > 0 {
		t.Errorf("it would delete %+v", expiries)
	}
}

// operatorsSnapshot is `backup --to URL`. Its series sorts before the agent's once that has gone further.
func (s *simulation) operatorsSnapshot(at time.Time) {
	snapshot := Snapshot{Revision: s.revision - 1, Time: at}
	s.Series = append(s.Series, &Series{
		SeriesID: SeriesID{Number: s.LastNumber()}, Head: Head{Snapshot: snapshot.inHead(), Time: at}, Snapshots: []Snapshot{snapshot},
	})
	s.sort()
}

func TestAnOperatorsSnapshotDoesNotDisplaceTheDaysFirst(t *testing.T) {
	s := &simulation{History: History{store: &Store{}}}
	s.begin()
	now := epoch
	for hour := range 5 * 24 {
		s.upload(now, time.Hour)
		if now = now.Add(time.Hour); hour == 11 {
			s.operatorsSnapshot(now)
		}
		s.prune(now, 30*24*time.Hour)
	}
	if !s.Covers(At{Time: epoch}) || s.Covers(At{Time: epoch.Add(12 * time.Hour)}) {
		t.Errorf("the store has %v", s.Spans())
	}
}

func TestTheNearestPointsMayBeAnOperatorsSnapshots(t *testing.T) {
	s := &simulation{History: History{store: &Store{}}}
	s.begin()
	now := epoch.Add(time.Minute)
	for hour := range 7 * 24 {
		s.upload(now, time.Hour)
		if now = now.Add(time.Hour); hour == 2*24-1 {
			s.operatorsSnapshot(now.Add(-time.Minute))
		}
		s.prune(now, 30*24*time.Hour)
	}
	for day, want := range map[int][2]string{
		0: {"2026-03-01T00:01:00Z", "2026-03-02T00:01:00Z"},
		2: {"2026-03-03T00:00:00Z", "2026-03-04T00:01:00Z"},
	} {
		_, err := Reader{}.Find(t.Context(), &s.History, At{Time: epoch.AddDate(0, 0, day).Add(10 * time.Hour)})
		refusal, _ := errors.AsType[problem.Problem](err)
		if before, after, _ := strings.Cut(refusal.Hint, "the first after"); !strings.Contains(before, want[0]) || !strings.Contains(after, want[1]) {
			t.Errorf("want %v in: %s", want, refusal.Hint)
		}
	}
}

func TestAnOperatorsSnapshotWithinARangeIsNotTheNearestPoint(t *testing.T) {
	s := &simulation{History: History{store: &Store{}}}
	s.begin()
	for hour := range 10 {
		if s.upload(epoch.Add(time.Duration(hour)*time.Hour), time.Hour); hour == 5 {
			s.operatorsSnapshot(epoch.Add(6 * time.Hour))
		}
	}
	whole := s.Newest().spans()[0]
	for at, want := range map[At]Moment{{Time: epoch.Add(-time.Hour)}: whole.From, {Time: epoch.AddDate(0, 0, 1)}: whole.To} {
		_, err := Reader{}.Find(t.Context(), &s.History, at)
		if refusal, _ := errors.AsType[problem.Problem](err); !strings.Contains(refusal.Hint, want.String()) {
			t.Errorf("want %s in: %s", want, refusal.Hint)
		}
	}
}

// The operator's snapshot is of the past between two rollbacks, though it comes before the head that tells of the first.
func TestAnOperatorsSnapshotKeepsTheHeadOfTheNextRollback(t *testing.T) {
	s := &simulation{History: History{store: &Store{}}}
	s.begin()
	s.upload(epoch, time.Hour)
	midnight := epoch.AddDate(0, 0, 1)
	s.begin()
	s.upload(midnight.Add(-10*time.Minute), 20*time.Minute)
	s.Newest().Head.RolledBack = true
	s.operatorsSnapshot(midnight.Add(5 * time.Minute))
	abandoned := s.revision - 1
	s.revision -= 120
	s.begin()
	s.upload(midnight.Add(20*time.Minute), 10*time.Minute)
	s.Newest().Head.RolledBack = true
	s.begin()
	s.upload(midnight.Add(40*time.Minute), 72*time.Hour)

	now, retain := midnight.AddDate(0, 0, 3), 30*24*time.Hour
	expiries := s.expired(now, retain)
	s.prune(now, retain)
	for _, e := range expiries {
		s.Series = slices.DeleteFunc(s.Series, func(series *Series) bool { return e.gone && series == e.series })
	}
	if point, err := (Reader{}).Find(t.Context(), &s.History, At{Revision: abandoned}); err != nil || !point.IsRolledBack() {
		t.Errorf("revision %d passes for the present past: %v", abandoned, err)
	}
}
