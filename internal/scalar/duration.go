package scalar

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
)

var (
	durationPart  = regexp.MustCompile(`^([0-9]+(?:\.[0-9]+)?)\s*([a-zA-Z]+)[\s,]*`)
	durationUnits = map[string]time.Duration{
		"ms": time.Millisecond,
		"s":  time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
		"d": day, "day": day,
		"w": 7 * day, "week": 7 * day,
		"mo": year / 12, "month": year / 12,
		"y": year, "yr": year, "year": year,
	}
)

// ParseDuration reads units from milliseconds to years, also spelt out or in ISO 8601.
func ParseDuration(text string) (time.Duration, *Error) {
	malformed := Invalid(text, "a duration", "give a number and a unit, such as 30m, 6h, 90d or 3y")
	var total float64
	for rest := fromISO8601(text); ; {
		m := durationPart.FindStringSubmatch(rest)
		if m == nil {
			return 0, malformed
		}
		if m[2] == "M" {
			return 0, &Error{Quote(text) + " could be minutes or months", "write min or mo"}
		}
		name := strings.ToLower(m[2])
		if len(name) > 2 {
			name = strings.TrimSuffix(name, "s")
		}
		count, err := strconv.ParseFloat(m[1], 64)
		unit, known := durationUnits[name]
		if err != nil || !known {
			return 0, malformed
		}
		if total += count * float64(unit); total > float64(100*year) {
			return 0, &Error{Quote(text) + " is more than 100 years", "use a shorter duration"}
		}
		if rest = rest[len(m[0]):]; rest == "" {
			return time.Duration(total).Round(time.Millisecond), nil
		}
	}
}

// fromISO8601 rewrites P1Y6M or PT6H in our units, and leaves any other text alone.
func fromISO8601(text string) string {
	period, isISO := strings.CutPrefix(text, "P")
	if !isISO {
		return text
	}
	date, clock, _ := strings.Cut(period, "T")
	return strings.ReplaceAll(date, "M", "mo") + strings.ReplaceAll(clock, "M", "min")
}
