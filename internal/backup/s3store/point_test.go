package s3store

import (
	"testing"
	"time"
)

func TestSpellingsOfAt(t *testing.T) {
	want := time.Date(2026, 3, 1, 14, 5, 0, 0, time.UTC)
	for _, text := range []string{
		"2026-03-01T14:05:00Z", "2026-03-01t14:05z", "2026-03-01T15:05+01:00", "2026-03-01 14:05:00 UTC",
		"2026-03-01 09:05:00 -0500", "20260301T140500Z",
	} {
		var at At
		if err := at.Set(text); err != nil || !at.Time.Equal(want) {
			t.Errorf("%s is read as %v: %v", text, at, err)
		}
	}
	for _, text := range []string{"", "0", "-5", "2026-03-01", "2026-03-01 14:05:00", "2026-03-01 14:05:00 CET", "yesterday"} {
		var at At
		if at.Set(text) == nil {
			t.Errorf("%q is read as %v", text, at)
		}
	}
}

func TestARollbackIsMarkedOnce(t *testing.T) {
	var h History
	for i, step := range []struct {
		head Head
		want int64
	}{
		{Head{Snapshot: HeadSnapshot{Revision: 10}, Revision: 50}, 50},
		{Head{}, 50},
		{Head{RolledBack: true}, 0},
		{Head{Snapshot: HeadSnapshot{Revision: 20}}, 20},
		{Head{RolledBack: true, Revision: 15}, 15},
	} {
		h.Series = append(h.Series, &Series{SeriesID: SeriesID{Number: i + 1}, Head: step.head})
		if got := h.Reached(); got != step.want {
			t.Errorf("with series %d, a cluster below revision %d is rolled back, want %d", i+1, got, step.want)
		}
	}
}
