package settings

import (
	"testing"
	"time"
)

func TestAWindowIsReadAsPeopleWriteIt(t *testing.T) {
	for text, want := range map[string]string{
		"Sat 02:00-05:00":              "Sat 02:00-05:00",
		"saturday  2:00 – 5:00 UTC":    "Sat 02:00-05:00",
		"Sat, Sun 22:30-01:00":         "Sun,Sat 22:30-01:00",
		"Fri-Mon 00:00-24:00":          "Sun,Mon,Fri,Sat 00:00-24:00",
		"03:00-04:00":                  "03:00-04:00",
		"Sat 23:00-00:00":              "Sat 23:00-24:00",
		"Sat":                          "",
		"Sa 02:00-05:00":               "",
		"Sat 02:00-02:00":              "",
		"Sat 02:60-05:00":              "",
		"Sat 24:00-05:00":              "",
		"Sat 02:00-25:00":              "",
		"Sat 02:00-05:00 CET":          "",
		"Sat 2am-5am":                  "",
		"Sat 02:00-05:00, Sun 02:00-3": "",
	} {
		window, err := ParseWindow(text)
		if (err != nil) != (want == "") || err == nil && window.String() != want {
			t.Errorf("%q: got %v, %v; want %q", text, window, err, want)
		}
		if again, _ := ParseWindow(want); again != window {
			t.Errorf("%q is another window than %q", want, text)
		}
	}
}

func TestAWindowClosesOnTheNextDay(t *testing.T) {
	window, _ := ParseWindow("Sat 22:00-02:00")
	for moment, want := range map[string]bool{
		"2026-01-03T01:00:00Z":      false, // Saturday
		"2026-01-03T21:59:59Z":      false,
		"2026-01-03T22:00:00Z":      true,
		"2026-01-04T01:59:59Z":      true,
		"2026-01-04T02:00:00Z":      false,
		"2026-01-04T22:30:00Z":      false,
		"2026-01-04T07:30:00+09:00": true,
	} {
		at, err := time.Parse(time.RFC3339, moment)
		if err != nil || window.IsOpen(at) != want || !(Window{}).IsOpen(at) {
			t.Errorf("%s: want %t; %v", moment, want, err)
		}
	}
}
