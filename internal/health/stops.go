package health

import (
	"slices"

	"github.com/etcdgen/etcdgen/internal/member"
)

// StopOf is what the member has on record of another's stop, if anything.
func (a Answer) StopOf(id ID) *member.Stop {
	for _, stop := range a.Stops {
		if stop.MemberID == id && stop.ClusterID == a.ClusterID() {
			return &stop
		}
	}
	return nil
}

// stopOf goes by the machine's hold. The cluster's record is for a machine that is off, or whose data disk is out.
func (a *assessment) stopOf(s subject) *member.Stop {
	switch {
	case s.answer.Status != nil:
		return nil
	case s.Hold != "":
		return s.Hold.Stop()
	case s.machine.Active || s.entry == nil:
		return nil
	}
	return a.reference.StopOf(s.entry.ID)
}

// voidStops are the names under which the cluster records a stop that has ended.
func (a *assessment) voidStops() (names []string) {
	for name, stop := range a.reference.Stops {
		if !slices.ContainsFunc(a.Members, func(m Member) bool { return m.ID == stop.MemberID && m.Stopped != nil }) {
			names = append(names, name)
		}
	}
	return names
}

// wasDropped reports whether the member has the data of one that the cluster no longer lists.
func (a *assessment) wasDropped(s subject) bool {
	return a.reference.Quorate && s.self != 0 && a.entryOf(s.self) == nil
}

func (a *assessment) stopFault(s subject) Fault {
	cause, start := s.Stopped.String(), a.command("member start", s.Name)
	if !s.inspected {
		return advise(startMember, s.Name, cause, "once its machine is back, run "+a.Hint("member start", s.Name))
	}
	return run(startMember, s.Name, cause, start, " to bring it back")
}

// BringBack is the hint of a command that needs a voter which is down, unless that leaves the cluster.
func (r *Report) BringBack(down Member) string {
	return r.bringBackOr(down, "take it out with "+r.Hint("member remove", down.Name))
}

// bringBackOr gives no other way for a member that was stopped on purpose.
func (r *Report) bringBackOr(down Member, otherwise string) string {
	if down.Stopped != nil {
		return "bring " + down.Name + " back first, with " + r.Hint("member start", down.Name)
	}
	return "bring " + down.Name + " back first, or " + otherwise
}
