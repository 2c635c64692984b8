package executor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/planner"
)

func (e *executor) waitForQuorum(ctx context.Context) error {
	return e.progress.WaitAtMost(ctx, fleet.SettleTime, func() error { return e.observeQuorum(ctx) })
}

// observeQuorum takes a new report only if it shows a quorum.
func (e *executor) observeQuorum(ctx context.Context) error {
	report := e.cluster.Observe(ctx)
	if !report.Quorum {
		return report.NoQuorum()
	}
	e.report = report
	return nil
}

func (e *executor) waitLater(n *planner.Node) {
	if !slices.Contains(e.started, n) && !n.Cluster.LacksAddress(n.Member) {
		e.started = append(e.started, n)
	}
}

// waitForStarted waits for the members that were started with no cluster to come
// back to, if there can be one now.
func (e *executor) waitForStarted(ctx context.Context) error {
	started := e.started
	e.started = nil
	if len(started) == 0 {
		return nil
	}
	if !e.report.Quorum && !e.expectsQuorum() && e.observeQuorum(ctx) != nil {
		e.progress.Logf("not waiting for the cluster, which cannot serve with these members alone; see `etcdgen status`")
		return nil
	}
	for _, n := range started {
		e.progress.Logf("%s: waiting for it to vote", n.Name)
		if err := e.machine(n).Await(ctx, Votes); err != nil {
			return fmt.Errorf("%s has its files, but does not serve: %w", n.Name, err)
		}
		e.voting = append(e.voting, n)
		e.progress.Logf("%s: votes", n.Name)
		e.recordFounded(ctx)
	}
	return nil
}

// expectsQuorum reports whether the running members can found a cluster, or are a majority of one.
func (e *executor) expectsQuorum() bool {
	running := e.nodes.Reached().Where(func(n *planner.Node) bool {
		return n.State.Active && !n.IsHeld() && !n.Cluster.LacksAddress(n.Member)
	})
	hasData := func(n *planner.Node) bool { return n.State.HasData }
	founds := len(running) == len(e.nodes) && running[0].Cluster.Etcd.Bootstrap && !slices.ContainsFunc(running[1:], hasData)
	return founds || len(running.Where(hasData)) >= health.Majority(len(e.nodes))
}

// waitForAll is for --wait, and includes the members that the run has not started itself.
func (e *executor) waitForAll(ctx context.Context) error {
	for _, n := range e.nodes.Reached() {
		if n.State.Active && n.State.Hold == "" && e.report.Member(n.Name).State != health.Voter && !slices.Contains(e.voting, n) {
			e.waitLater(n)
		}
	}
	return e.waitForStarted(ctx)
}

// awaitSuccessors comes before a member is removed, since those that are to take its place must vote first.
func (e *executor) awaitSuccessors(ctx context.Context, name string) error {
	if err := e.waitForStarted(ctx); err != nil {
		return err
	}
	return e.progress.Wait(ctx, func() error {
		// It may have come back since the plan was made.
		report := e.cluster.Observe(ctx)
		if report.Member(name).State != health.Voter {
			return nil
		}
		votes := func(n *planner.Node) bool { return report.Member(n.Name).State == health.Voter }
		return cmp.Or(planner.CheckAllVote(e.report.Member(name), e.nodes, votes),
			planner.CheckEnoughVoters(name, len(report.Serving())-1, len(e.nodes)))
	})
}

func (e *executor) pullImage(ctx context.Context, step planner.Step) error {
	if err := e.cluster.Do(ctx, step, e.report); err != nil {
		return err
	}
	// The image may be all that a blank machine has been waiting for.
	for _, n := range e.nodes.Reached() {
		if n.LacksArchive && !n.State.HasData && n.State.Active && !n.IsHeld() {
			e.waitLater(n)
		}
	}
	return nil
}
