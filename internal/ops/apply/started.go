package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
)

func (e *executor) waitForQuorum(ctx context.Context) error {
	return e.progress.WaitAtMost(ctx, fleet.SettleTime, func() error { return e.observeQuorum(ctx) })
}

// observeQuorum takes a new report only if it shows a quorum.
func (e *executor) observeQuorum(ctx context.Context) error {
	report := e.etcd.Observe(ctx)
	if !report.Quorum {
		return report.NoQuorum()
	}
	e.report = report
	return nil
}

func (e *executor) waitLater(m *fleet.Machine) {
	if !slices.Contains(e.started, m) && !e.cluster.LacksAddress(m.Member) {
		e.started = append(e.started, m)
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
	for _, m := range started {
		e.progress.Logf("%s: waiting for it to vote", m.Name)
		if err := e.etcd.WaitUntilVoter(ctx, m); err != nil {
			return fmt.Errorf("%s has its files, but does not serve: %w", m.Name, err)
		}
		e.voting = append(e.voting, m)
		e.progress.Logf("%s: votes", m.Name)
		e.recordFounded(ctx)
	}
	return nil
}

// expectsQuorum reports whether the running members can found a cluster, or are a majority of one.
func (e *executor) expectsQuorum() bool {
	running := e.nodes.reached().where(func(n *Node) bool {
		return n.State.Active && !n.isHeld() && !e.cluster.LacksAddress(n.Member)
	})
	hasData := func(n *Node) bool { return n.State.HasData }
	founds := len(running) == len(e.nodes) && running[0].Cluster.Etcd.Bootstrap && !slices.ContainsFunc(running[1:], hasData)
	return founds || len(running.where(hasData)) >= health.Majority(len(e.nodes))
}
