package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// waitUntilSafeToRestart looks at the cluster afresh, and waits a little for it to allow a restart.
func (e *executor) waitUntilSafeToRestart(ctx context.Context, n *planner.Node) error {
	if !n.State.HasData {
		return nil
	}
	serves := func() bool { return n.State.Active && e.machine(n).Is(ctx, Serves) }
	if !e.report.Quorum {
		// In an outage each request runs into its timeout, and one that does not serve has nothing to lose.
		if !e.report.Member(n.Name).Answered && !n.ChangesPeerURL() && !serves() {
			return planner.CheckRestart(n, e.nodes, e.report, e.plan.Options.AllowPause)
		}
		// The members that were just started may yet bring the quorum back.
		if len(e.started) > 0 {
			_ = e.waitForQuorum(ctx) // judged below
		}
	}
	if e.report.Quorum {
		// A voter that this run has given its keys again has to be back first.
		if slices.ContainsFunc(e.started, func(other *planner.Node) bool { return e.report.Member(other.Name).Votes }) {
			if err := e.waitForStarted(ctx); err != nil {
				return err
			}
		}
		if err := e.cluster.AwaitLock(ctx, n.Name); err != nil {
			return err
		}
	}
	return e.progress.WaitAtMost(ctx, fleet.SettleTime, func() error {
		report := e.cluster.Observe(ctx)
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
		return planner.CheckRestart(n, e.nodes, report, e.plan.Options.AllowPause)
	})
}

// prepareRestart makes sure that the member will be found after its restart, and that it is not the leader.
func (e *executor) prepareRestart(ctx context.Context, n *planner.Node, u planner.Update) error {
	if err := n.CheckAddressIsPlanned(); err != nil {
		return err
	}
	if err := e.waitForDNS(ctx, n, u); err != nil {
		return err
	}
	// A restart that was allowed without a quorum has nobody to check with.
	if !n.State.HasData || u.Restart == planner.Restart && !e.report.Quorum {
		return nil
	}
	return e.progress.WaitAtMost(ctx, fleet.SettleTime, func() error {
		// Again, since waiting for DNS may have taken minutes.
		if err := e.waitUntilSafeToRestart(ctx, n); err != nil {
			return fleet.Permanent(err)
		}
		if err := e.cluster.TransferLeadership(ctx, e.report, n.Name); err != nil {
			return err
		}
		return e.updatePeerURL(ctx, n.Name, u.PeerURL)
	})
}

// updatePeerURL does nothing if there is no URL, or the cluster has it or cannot be told.
func (e *executor) updatePeerURL(ctx context.Context, name, url string) error {
	if seen := e.report.Member(name); url == "" || !e.report.Quorum || seen.ID == 0 || seen.PeerURL == url {
		return nil
	}
	if err := e.cluster.SetPeerURL(ctx, e.report, name, url); err != nil {
		return fmt.Errorf("cannot change its peer URL: %w", err)
	}
	e.progress.Logf("%s: is now at %s", name, url)
	return nil
}

// notRestarted is a failure after which etcd, its peer URL or the network may still be as they were.
type notRestarted struct{ error }

func (n notRestarted) Unwrap() error { return n.error }

// restart waits for the member to come back, if there is a cluster to come back
// to. The cluster is then told the peer URL, if there is one and it does not have it.
func (e *executor) restart(ctx context.Context, n *planner.Node, changed member.ChangedFiles, peerURL string) error {
	e.progress.Logf("%s: restarting", n.Name)
	e.restarted = append(e.restarted, n)
	m := e.machine(n)
	switch err := m.Restart(ctx, changed); {
	case !n.State.HasData && !n.IsHeld() && (err == nil || errors.Is(err, ErrMayYetStart)):
		e.waitLater(n)
		return nil
	case err != nil:
		return notRestarted{err}
	case n.IsHeld():
		return nil
	case !e.report.Quorum && len(e.nodes) > 1:
		e.waitLater(n)
		return m.Await(ctx, Listens)
	}
	if err := m.Await(ctx, Answers); err != nil {
		return fmt.Errorf("did not come back: %w", err)
	}
	if e.report.Quorum && peerURL == "" {
		return nil
	}
	// A lone member could not be told before, and one that was rolled back has not been.
	return e.progress.WaitAtMost(ctx, fleet.SettleTime, func() error {
		if err := e.observeQuorum(ctx); err != nil {
			return err
		}
		return e.updatePeerURL(ctx, n.Name, peerURL)
	})
}

// restartAsItIs is for what only a restart ends.
func (e *executor) restartAsItIs(ctx context.Context, n *planner.Node) error {
	if !e.report.Quorum {
		if err := e.waitUntilSafeToRestart(ctx, n); err != nil {
			return err
		}
	}
	if err := e.prepareRestart(ctx, n, planner.Update{Restart: planner.Restart}); err != nil {
		return err
	}
	return e.restart(ctx, n, nil, "")
}
