package health

import (
	"cmp"
	"slices"
	"strings"
	"sync"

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
	for _, alarm := range r.Alarms {
		switch {
		case alarm.Kind == NoSpace && r.forgetsAlarms() && r.Alarmed(Corrupt):
			if endsCorrupt {
				noSpace = append(noSpace, alarm)
			}
		case isChosen(alarm):
			chosen = append(chosen, alarm)
		}
	}
	return append(noSpace, chosen...)
}

func (r *Report) forgetsAlarms() bool {
	return slices.ContainsFunc(r.Members, func(m Member) bool { return strings.HasPrefix(m.Version, "3.5.") })
}

// RenewNoSpace follows the clearing of [Report.AlarmsToClear]. A client's write may have raised NOSPACE again before
// CORRUPT went, and etcd 3.5 enforces that only after a moment in which no member has it. So it is cleared for all
// members at once, and several times, since writes go on.
func (r *Report) RenewNoSpace(cleared []observed.Alarm, disarm func(observed.Alarm) error) error {
	const rounds = 5
	isCorrupt := func(a observed.Alarm) bool { return a.Kind == Corrupt }
	stays := func(a observed.Alarm) bool { return isCorrupt(a) && !slices.Contains(cleared, a) }
	if !r.forgetsAlarms() || !slices.ContainsFunc(cleared, isCorrupt) || slices.ContainsFunc(r.Alarms, stays) {
		return nil
	}
	members := r.Where(func(m Member) bool { return m.ID != 0 })
	errs := make([]error, len(members))
	for i := 0; i < rounds && cmp.Or(errs...) == nil; i++ {
		var clearing sync.WaitGroup
		for j, m := range members {
			clearing.Go(func() { errs[j] = disarm(observed.Alarm{Kind: NoSpace, MemberID: m.ID}) })
		}
		clearing.Wait()
	}
	return cmp.Or(errs...)
}
