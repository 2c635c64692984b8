package health

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

func (a *assessment) heldByRestore() []Member {
	return a.Where(func(m Member) bool { return m.Hold.IsRestore() })
}

// WhyNotCancel says what keeps an unfinished restore from being cancelled, if anything does. The data
// of every machine that it holds must be in place, and must still be that of the cluster to keep.
func (r *Report) WhyNotCancel(machines []observed.State) string {
	held := slices.DeleteFunc(slices.Clone(machines), func(m observed.State) bool { return !m.HeldByRestore() })
	note := observed.LatestNote(held)
	var moved, replaced []string
	for _, m := range held {
		switch {
		case m.Restore.Note != nil && m.Restore.Note.Predates(r.Recorded) && !note.Predates(r.Recorded):
			// An earlier restore has left it behind, and it stays on hold.
		case m.MovedByRestore():
			moved = append(moved, m.Name())
		case note != nil && note.Predates(r.Recorded),
			note == nil && m.DataCluster != 0 && m.DataCluster != r.ClusterID:
			replaced = append(replaced, m.Name())
		}
	}
	switch {
	case len(moved) > 0:
		return "it has moved the data of " + strings.Join(moved, ", ")
	case len(replaced) > 0:
		return fmt.Sprintf("cluster %s has replaced the data of %s", r.ClusterID, strings.Join(replaced, ", "))
	}
	return ""
}

func (a *assessment) mayCancelRestore() bool {
	return a.WhyNotCancel(slices.Collect(maps.Values(a.evidence.Machines))) == ""
}

// restoreFault is that of a restore that was cut off before its cluster served.
func (a *assessment) restoreFault() Fault {
	const cause = "a restore has not finished"
	again := a.Hint("restore", "--from", "SNAPSHOT")
	hasMoved := func(m Member) bool { return m.Hold == member.HeldForRestoredData }
	switch {
	// It comes first, since data that has moved may be that of a member which an earlier restore has abandoned.
	case a.mayCancelRestore():
		return run(fixCluster, "", cause, a.command("restore", "--cancel"),
			" to go on with the present data, or "+again+" to replace it")
	case slices.ContainsFunc(a.Members, hasMoved):
		return run(fixCluster, "", cause+", and has moved the members' data", a.command("restore", "--resume"),
			"; the writes since its snapshot are lost, as that restore has said")
	}
	return advise(fixCluster, "", cause+", and has replaced the members' data",
		"bring back the members that have the restored data, or run "+again+" again")
}
