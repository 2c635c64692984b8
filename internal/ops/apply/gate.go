package apply

import (
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// mayRestart is the gate before each restart.
func mayRestart(s *Subject, all []*Subject, report *health.Report) error {
	seen := report.Member(s.Name)
	switch {
	case report.Split:
		return report.CheckWhole()
	case !s.State.HasData:
		return nil
	case !report.Quorum:
		return mayRestartWithoutQuorum(s, all, report)
	case s.moves() && seen.ID != 0 && !seen.Votes:
		return problem.New(s.Name+" is a learner, which an older etcd would promote along with a new peer URL", "wait until it votes")
	}
	if s.upgrades() && seen.State == health.Voter {
		// A member that slept through an upgrade would hold the cluster at the old version.
		if down := report.Where(func(m health.Member) bool { return m.Votes && m.State != health.Voter }); len(down) > 0 {
			return problem.New(fmt.Sprintf("an upgrade needs every voter, and %s is down: %s", down[0].Name, report.FaultOf(down[0].Name).Cause),
				"bring it back first, or take it out with `etcdgen member remove`")
		}
	}
	return report.CheckPause(s.Name)
}

// mayRestartWithoutQuorum admits only a restart that can help to bring the quorum back.
func mayRestartWithoutQuorum(s *Subject, all []*Subject, report *health.Report) error {
	if s.moves() && len(all) > 1 {
		return problem.New(fmt.Sprintf("the peer URL of %s is to change from %s, which takes a quorum", s.Name, s.State.EarlierPeerURL()),
			"bring the cluster back at its old names and ports first, or run `etcdgen restore`")
	}
	// One that is not running has nothing to lose, but a survivor can still give a backup.
	if report.Member(s.Name).Answered && !bringsQuorum(all) {
		return report.NoQuorum()
	}
	return nil
}

// bringsQuorum reports whether the members within reach could be a majority.
func bringsQuorum(all []*Subject) bool {
	able := slices.DeleteFunc(reached(all), func(s *Subject) bool { return !s.State.HasData || s.State.Hold != "" })
	return len(able) >= health.Majority(len(all))
}
