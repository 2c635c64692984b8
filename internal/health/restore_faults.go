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

// RecordedHasStarted reports whether a machine has the recorded cluster's data in use. A restore
// records its cluster before that starts, and one that has started need not have a quorum now.
func (r *Report) RecordedHasStarted(machines []observed.State) bool {
	return slices.ContainsFunc(machines, func(m observed.State) bool {
		return m.HasData && m.DataCluster == r.Recorded.ID && !m.MovedByRestore()
	})
}

// WhyNotCancel says what keeps an unfinished restore from being cancelled, if anything does. The data
// of every machine that it holds must be in place, and must still be that of the cluster to keep.
func (r *Report) WhyNotCancel(machines []observed.State) string {
	held := slices.DeleteFunc(slices.Clone(machines), func(m observed.State) bool { return !m.HeldByRestore() })
	note := observed.LatestNote(held)
	var moved, replaced []string
	for _, m := range held {
		// One that an earlier restore has left behind stays on hold.
		isLeftBehind := m.Restore.Note != nil && m.Restore.Note.Predates(r.Recorded) && !note.Predates(r.Recorded)
		switch {
		case isLeftBehind && r.RecordedHasStarted(machines):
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
