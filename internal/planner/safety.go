package planner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// CheckRestart is the check before each restart, both in the plan and at the time.
func CheckRestart(n *Node, all Nodes, report *health.Report, allowPause bool) error {
	seen := report.Member(n.Name)
	switch {
	case report.Split:
		return report.CheckOneCluster()
	case !n.State.HasData:
		return nil
	case !report.Quorum:
		return mayRestartWithoutQuorum(n, all, report)
	case n.ChangesPeerURL() && seen.ID != 0 && !seen.Votes:
		return problem.New(n.Name+" is a learner, which an older etcd would promote along with a new peer URL",
			"wait until it votes")
	}
	// A member that slept through an upgrade would hold the cluster at the old version.
	if down := report.VotersDown(); len(down) > 0 && n.Upgrades() && seen.State == health.Voter {
		return problem.New(
			fmt.Sprintf("an upgrade needs every voter, and %s is down: %s", down[0].Name,
				report.FaultOf(down[0].Name).Cause),
			report.BringBack(down[0]))
	}
	if err := checkDataFits(n, seen); err != nil {
		return err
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
	if n.ChangesPeerURL() && len(all) > 1 {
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
	able := all.Reached().Where(func(n *Node) bool { return n.State.HasData && !n.IsHeld() })
	return len(able) >= health.Majority(len(all))
}

// simulate goes through the steps as if each succeeded, so that a run does not have to stop halfway.
// It returns the first step that would be refused, and the member whose restart that step is for.
func (p *Plan) simulate() (refused Step, restarting *Node, err error) {
	cluster := *p.Report
	cluster.Members = slices.Clone(cluster.Members)
	seen := func(n *Node) *health.Member { return &cluster.Members[slices.Index(p.Nodes, n)] }
	for _, step := range p.Steps {
		switch {
		case step.Kind == TrustCA, step.Kind == DeliverCertificates:
			return Step{}, nil, nil // nothing is known of the cluster until then
		case step.Kind == SaveSnapshot && !cluster.Quorum:
			return step, p.upgrading(), cluster.NoQuorum()
		case step.Kind == StartDowngrade:
			for i := range cluster.Members {
				cluster.Members[i].StorageSeries = p.Cluster.Etcd.Version.Minor
			}
		case step.Kind == RemoveMember:
			if err := cluster.CheckRemoval(step.Members[0]); err != nil {
				return step, nil, err
			}
			cluster.Members = cluster.Where(func(m health.Member) bool { return m.Name != step.Members[0] })
		case step.Kind == ReplaceMember:
			if err := cluster.CheckRemoval(step.Members[0]); err != nil {
				return step, nil, err
			}
			replaced := seen(p.Nodes.Named(step.Members[0]))
			replaced.State, replaced.Votes = health.Unjoined, false
		case step.Kind == EndConnections, step.Kind == EndWatches:
			for _, name := range step.Members {
				if n := p.Nodes.Named(name); n.State.Active || step.Kind == EndConnections {
					if err := CheckRestart(n, p.Nodes, &cluster, p.Options.AllowPause); err != nil {
						return step, n, err
					}
				}
			}
		case step.Update.MayStopEtcd():
			n := p.Nodes.Named(step.Members[0])
			switch err := CheckRestart(n, p.Nodes, &cluster, p.Options.AllowPause); {
			case err != nil && step.Update.Restart != Restart:
				return step, n, fmt.Errorf("the change to %s could stop etcd, as any of your units could, and %w",
					step.Update.Units[0].Name, err)
			case err != nil:
				return step, n, err
			case step.Update.Restart != Restart:
			case !cluster.Quorum && n.State.HasData && couldFormQuorum(p.Nodes):
				return Step{}, nil, nil // the quorum may be back after any restart
			case cluster.Quorum && seen(n).Votes && (n.State.HasData || p.blankVotersFirst && p.isBlankVoter(n)):
				seen(n).State = health.Voter
			case cluster.Quorum && !n.State.HasData && len(cluster.VotersDown()) == 0:
				// A removal waits for those that join.
				seen(n).State, seen(n).Votes = health.Voter, true
			}
		}
	}
	return Step{}, nil, nil
}
