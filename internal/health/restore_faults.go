package health

import (
	"slices"

	"github.com/etcdgen/etcdgen/internal/member"
)

func (a *assessment) heldByRestore() []Member {
	return a.Where(func(m Member) bool { return m.Hold.IsRestore() })
}

// mayCancelRestore reports whether the data of every member that a restore holds is in place, and still counts.
func (a *assessment) mayCancelRestore() bool {
	// A restore that holds a member of the recorded cluster began after the one that made it.
	isLater := slices.ContainsFunc(a.heldByRestore(), func(m Member) bool { return m.ClusterID == a.Recorded.ID })
	return !slices.ContainsFunc(a.heldByRestore(), func(m Member) bool {
		switch {
		case m.Hold == member.HeldForRestoredData:
			return true
		// A cluster that serves without it may be the restored one. And release 1's hold does not tell.
		case a.Quorum || m.Hold != member.HeldForRestore:
			return m.ClusterID == 0 || m.Foreign
		}
		return !isLater && slices.Contains(a.Recorded.Replaces, m.ClusterID)
	})
}

// restoreFault is that of a restore that was cut off before its cluster served.
func (a *assessment) restoreFault() Fault {
	const cause = "a restore has not finished"
	again := a.Hint("restore", "--from", "SNAPSHOT")
	hasMoved := func(m Member) bool { return m.Hold == member.HeldForRestoredData }
	switch {
	case slices.ContainsFunc(a.Members, hasMoved):
		return run(fixCluster, "", cause+", and has moved the members' data", a.command("restore", "--resume"),
			"; the writes since its snapshot are lost, as that restore has said")
	case a.mayCancelRestore():
		return run(fixCluster, "", cause, a.command("restore", "--cancel"),
			" to go on with the present data, or "+again+" to replace it")
	}
	return advise(fixCluster, "", cause+", and has replaced the members' data",
		"bring back the members that have the restored data, or run "+again+" again")
}
