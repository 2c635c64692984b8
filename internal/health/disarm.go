package health

import (
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// AlarmsToClear lists the chosen alarms, in the order in which to clear them.
//
// etcd 3.5 stops enforcing one kind when the other is cleared, until it restarts. A member that does so then refuses
// writes that the others apply. So there NOSPACE goes with CORRUPT and no sooner, and returns with the first write
// that finds no room. It goes first, so that a run which is cut off leaves the alarm that the next one clears.
func (r *Report) AlarmsToClear(isChosen func(observed.Alarm) bool) []observed.Alarm {
	var noSpace, chosen []observed.Alarm
	endsCorrupt := r.Alarmed(Corrupt) &&
		!slices.ContainsFunc(r.Alarms, func(a observed.Alarm) bool { return a.Kind == Corrupt && !isChosen(a) })
	forgets := slices.ContainsFunc(r.Members, func(m Member) bool { return strings.HasPrefix(m.Version, "3.5.") })
	for _, alarm := range r.Alarms {
		switch {
		case alarm.Kind == NoSpace && forgets && r.Alarmed(Corrupt):
			if endsCorrupt {
				noSpace = append(noSpace, alarm)
			}
		case isChosen(alarm):
			chosen = append(chosen, alarm)
		}
	}
	return append(noSpace, chosen...)
}
