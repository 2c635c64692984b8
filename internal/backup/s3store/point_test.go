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
