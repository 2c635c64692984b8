package settings

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/scalar"
)

const day = 24 * time.Hour

// A Window is a time of day, on some days of the week, in UTC. The zero Window is always open.
type Window struct {
	// days are those on which it opens. It may close on the next.
	days          [7]bool
	start, length time.Duration
}

var windowSyntax = regexp.MustCompile(`^([a-z][a-z, -]*?)?,? ?(\d\d?):(\d\d) ?- ?(\d\d?):(\d\d)(?: ?utc)?$`)

// ParseWindow reads days and times such as "Mon-Fri 22:00-02:00".
func ParseWindow(text string) (Window, *scalar.Error) {
	malformed := scalar.Invalid(text, "a window",
		`write days and a time in UTC, such as "Sat 02:00-05:00", "Mon-Fri 22:00-02:00" or "03:00-04:00"`)
	plain := strings.NewReplacer("–", "-", "—", "-").Replace(strings.ToLower(strings.Join(strings.Fields(text), " ")))
	match := windowSyntax.FindStringSubmatch(plain)
	if match == nil {
		return Window{}, malformed
	}
	days, daysValid := parseDays(match[1])
	start, startValid := parseClock(match[2], match[3])
	end, endValid := parseClock(match[4], match[5])
	switch {
	case !daysValid || !startValid || !endValid || start == day:
		return Window{}, malformed
	case start == end:
		return Window{}, scalar.NewError(scalar.Quote(text)+" ends when it starts", "for the whole day, write 00:00-24:00")
	case end < start:
		end += day
	}
	return Window{days, start, end - start}, nil
}

func parseClock(hours, minutes string) (time.Duration, bool) {
	// The syntax admits only digits.
	h, _ := strconv.Atoi(hours)
	m, _ := strconv.Atoi(minutes)
	clock := time.Duration(h)*time.Hour + time.Duration(m)*time.Minute
	return clock, m < 60 && clock <= day
}

func parseDays(text string) (days [7]bool, valid bool) {
	if text == "" {
		text = "sun-sat"
	}
	for part := range strings.SplitSeq(strings.ReplaceAll(text, " ", ""), ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, last := weekdayOf(from), weekdayOf(to)
		if first < 0 || last < 0 {
			return days, false
		}
		for d := first; d != last; d = (d + 1) % 7 {
			days[d] = true
		}
		days[last] = true
	}
	return days, true
}

// weekdayOf is negative for a word that names no day.
func weekdayOf(word string) time.Weekday {
	for d := range time.Weekday(7) {
		if len(word) >= 3 && strings.HasPrefix(strings.ToLower(d.String()), word) {
			return d
		}
	}
	return -1
}

// Length is how long the window stays open.
func (w Window) Length() time.Duration { return w.length }

// IsOpen reports whether the time is within the window.
func (w Window) IsOpen(t time.Time) bool {
	t = t.UTC()
	clock := t.Sub(t.Truncate(day))
	sinceToday, sinceYesterday := clock-w.start, clock+day-w.start
	return w == Window{} || w.days[t.Weekday()] && sinceToday >= 0 && sinceToday < w.length ||
		w.days[(t.Weekday()+6)%7] && sinceYesterday < w.length
}

func (w Window) String() string {
	var names []string
	for d, opens := range w.days {
		if opens {
			names = append(names, time.Weekday(d).String()[:3])
		}
	}
	clock := func(t time.Duration) string { return fmt.Sprintf("%02d:%02d", t/time.Hour, t%time.Hour/time.Minute) }
	end := w.start + w.length
	if end > day {
		end -= day
	}
	times := clock(w.start) + "-" + clock(end)
	if len(names) == len(w.days) {
		return times
	}
	return strings.Join(names, ",") + " " + times
}

// MarshalText gives the normal spelling.
func (w Window) MarshalText() ([]byte, error) { return []byte(w.String()), nil }

// UnmarshalText reads any spelling that the cluster file may have.
func (w *Window) UnmarshalText(text []byte) error {
	parsed, err := ParseWindow(string(text))
	if err != nil {
		return fmt.Errorf("%s; %s", err.Msg, err.Hint)
	}
	*w = parsed
	return nil
}
