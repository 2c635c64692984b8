package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// mayRestart is the check before each restart, both in the plan and at the time.
func mayRestart(n *Node, all Nodes, report *health.Report, allowPause bool) error {
	seen := report.Member(n.Name)
	switch {
	case report.Split:
		return report.CheckOneCluster()
	case !n.State.HasData:
		return nil
	case !report.Quorum:
		return mayRestartWithoutQuorum(n, all, report)
	case n.changesPeerURL() && seen.ID != 0 && !seen.Votes:
		return problem.New(n.Name+" is a learner, which an older etcd would promote along with a new peer URL",
			"wait until it votes")
	}
	// A member that slept through an upgrade would hold the cluster at the old version.
	if down := report.VotersDown(); len(down) > 0 && n.upgrades() && seen.State == health.Voter {
		return problem.New(
			fmt.Sprintf("an upgrade needs every voter, and %s is down: %s", down[0].Name,
				report.FaultOf(down[0].Name).Cause),
			"bring it back first, or take it out with `etcdgen member remove`")
	}
	if err := report.CheckBriefStop(n.Name); err != nil && !allowPause {
		return pauseError{err}
	}
	return nil
}

// A pauseError is a refusal that --allow-pause overrules.
type pauseError struct{ error }

func (e pauseError) Unwrap() error { return e.error }

func isPause(err error) bool {
	_, is := errors.AsType[pauseError](err)
	return is
}

// mayRestartWithoutQuorum admits only a restart that can help to bring the quorum back.
func mayRestartWithoutQuorum(n *Node, all Nodes, report *health.Report) error {
	if n.changesPeerURL() && len(all) > 1 {
		return problem.New(
			fmt.Sprintf("the peer URL of %s is to change from %s, which takes a quorum", n.Name, n.State.EarlierPeerURL()),
			"bring the cluster back at its old names and ports first, or run `etcdgen restore`")
	}
	// One that is not running has nothing to lose, but a survivor can still give a backup.
	if report.Member(n.Name).Answered && !couldFormQuorum(all) {
		return report.NoQuorum()
	}
	return nil
}

// couldFormQuorum reports whether the members within reach could be a majority.
func couldFormQuorum(all Nodes) bool {
	able := all.reached().where(func(n *Node) bool { return n.State.HasData && !n.isHeld() })
	return len(able) >= health.Majority(len(all))
}

// waitUntilSafeToRestart looks at the cluster afresh, and waits a little for it to allow a restart.
func (e *executor) waitUntilSafeToRestart(ctx context.Context, n *Node, m *fleet.Machine) error {
	if !n.State.HasData {
		return nil
	}
	serves := func() bool { return n.State.Active && m.Session.Serves(ctx, n.State) }
	if !e.report.Quorum {
		// In an outage each request runs into its timeout, and one that does not serve has nothing to lose.
		if !e.report.Member(n.Name).Answered && !n.changesPeerURL() && !serves() {
			return mayRestart(n, e.nodes, e.report, e.options.AllowPause)
		}
		// The members that were just started may yet bring the quorum back.
		if len(e.started) > 0 {
			_ = e.waitForQuorum(ctx) // judged below
		}
	}
	if e.report.Quorum {
		// A voter that this run has given its keys again has to be back first.
		if slices.ContainsFunc(e.started, func(m *fleet.Machine) bool { return e.report.Member(m.Name).Votes }) {
			if err := e.waitForStarted(ctx); err != nil {
				return err
			}
		}
		if err := e.etcd.AwaitLock(ctx, n.Name); err != nil {
			return err
		}
	}
	return e.progress.WaitAtMost(ctx, fleet.SettleTime, func() error {
		report := e.etcd.Observe(ctx)
		// A quorum that goes missing during a run is no reason to restart the rest.
		if e.report.Quorum && !report.Quorum {
			return report.NoQuorum()
		}
		e.report = report
		// Silence is no proof that it is down: the fault may lie in the way there.
		if !report.Quorum && serves() {
			return problem.New("it serves, but etcdgen cannot ask it: "+report.FaultOf(n.Name).Cause,
				"choose another route with --via, and check the secrets file")
		}
		return mayRestart(n, e.nodes, report, e.options.AllowPause)
	})
}
