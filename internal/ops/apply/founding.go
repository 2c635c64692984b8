package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// hasCluster reports whether there is or has been a cluster, in whose place no machine may found another.
func hasCluster(report *health.Report) bool { return report.Recorded.ID != 0 || report.Quorum }

// withoutBootstrap is the cluster as it is delivered from then on.
func withoutBootstrap(c *spec.Cluster) *spec.Cluster {
	without := *c
	without.Etcd.Bootstrap = false
	return &without
}

// checkFounding refuses to give keys to blank machines that would take the place of the recorded cluster.
func checkFounding(c *spec.Cluster, nodes Nodes, report *health.Report, newCluster bool) error {
	answers := len(report.Where(func(m health.Member) bool { return m.Answered })) > 0
	isLost := !answers && !slices.ContainsFunc(nodes, func(n *Node) bool { return n.State.HasData })
	switch {
	case newCluster && !isLost:
		return problem.New("--new-cluster is for blank machines, and some member has data; nothing was changed",
			"leave the flag out; "+report.Hint("status")+" shows the members")
	case newCluster && !c.Etcd.Bootstrap:
		return c.Problem("etcd.bootstrap", "is false, so --new-cluster cannot found one", "delete it, and any etcd.join")
	case newCluster, !isLost, report.Recorded.ID == 0:
		return nil
	}
	var errs []error
	for _, n := range nodes {
		if n.Unreachable != nil {
			errs = append(errs, n.Unreachable)
		} else if n.State.Unmounted {
			errs = append(errs, fmt.Errorf("%s: %w", n.Name, errUnmounted))
		}
	}
	hint := "to get its data back, run " + report.RestoreHint() + "; to give that up and found an empty cluster, pass --new-cluster"
	if len(errs) > 0 {
		hint = "bring those members back, since they may have its data; if they are lost, run " + report.RestoreHint()
	}
	return errors.Join(append(errs, problem.New(
		fmt.Sprintf("no machine in reach has the data of the cluster %s, and none of its members answers; nothing was changed",
			report.Recorded.ID), hint))...)
}

// recordFounded records a new cluster as soon as it serves. A later step may fail, or take it for a foreign one.
func (e *executor) recordFounded(ctx context.Context) {
	if e.founded || e.plan == nil || !e.plan.allBlank || e.plan.report.Quorum {
		return
	}
	lineage := e.plan.lineageToRecord(e.etcd.Observe(ctx))
	if e.founded = lineage.ID != 0 && lineage.ID != e.plan.report.Recorded.ID; e.founded {
		recordCluster(ctx, e.fleet, lineage)
	}
}

// keepCluster records the cluster that the run has founded or brought back, and takes bootstrap away from its members.
func (e *executor) keepCluster(ctx context.Context, plan *Plan) error {
	report := e.etcd.Observe(ctx)
	lineage := plan.lineageToRecord(report)
	if lineage.ID == 0 || lineage.ID != report.ClusterID && !report.Unaccepted {
		return nil
	}
	recordCluster(ctx, e.fleet, lineage)
	if !report.Quorum && !report.Unaccepted {
		return nil
	}
	return fleet.Each(e.machines.Reached(), func(m *fleet.Machine) error {
		n := e.nodes.named(m.Name)
		if !n.Cluster.Etcd.Bootstrap || n.Cluster.LiveBoot() || n.Cluster.LacksAddress(n.Member) {
			return nil
		}
		machine, err := render.New(withoutBootstrap(n.Cluster), e.fleet.Secrets).Machine(n.Member)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(machine.Files, func(file butane.File) bool { return file.Path == member.ClusterEnv })
		return n.writeAlone(ctx, m, machine.Files[i])
	})
}

// waitForAll is for --wait, and includes the members that the run has not started itself.
func (e *executor) waitForAll(ctx context.Context) error {
	for _, m := range e.machines.Reached() {
		if m.State.Active && m.State.Hold == "" && e.report.Member(m.Name).State != health.Voter && !slices.Contains(e.voting, m) {
			e.waitLater(m)
		}
	}
	return e.waitForStarted(ctx)
}

// checkHealthy passes over an adoption's old members, which stay until they are pruned.
func (e *executor) checkHealthy(ctx context.Context) error {
	return e.progress.WaitAtMost(ctx, fleet.SettleTime, func() error {
		report := e.etcd.Observe(ctx)
		var errs []error
		for _, fault := range report.Faults {
			if !report.Member(fault.Member).Old {
				errs = append(errs, problem.New(cmp.Or(fault.Member, report.Cluster)+": "+fault.Cause, fault.Remedy))
			}
		}
		return errors.Join(errs...)
	})
}

// onlyStarts reports whether a step does no more than give a waiting machine its files, and start it on those.
func (e *executor) onlyStarts(step Step) bool {
	if step.Kind != UpdateMember {
		return false
	}
	n, u := e.nodes.named(step.Members[0]), step.Update
	waits := !n.State.HasData && n.State.Active && !n.isHeld() && !n.State.Unmounted && len(n.State.Pending) == 0
	// A new address concerns the other machines too, and the user's Butane is tried on one machine first.
	return waits && u.Restart == Restart && u.Changed.Address() == "" && !n.FoundIP.IsValid() && n.Hosts == "" &&
		u.Butane.isEmpty() && e.stillPlans(step)
}

// startBlank does the first steps all at once if they only start machines, which have nothing to lose,
// and found no cluster until the last has started. It returns how many steps it did.
func (e *executor) startBlank(ctx context.Context, steps []Step) (int, error) {
	leading := func() []Step {
		return steps[:slices.IndexFunc(append(slices.Clip(steps), Step{}), func(step Step) bool { return !e.onlyStarts(step) })]
	}
	if len(leading()) < 2 {
		return 0, nil
	}
	if err := e.nodes.refresh(ctx, e.machines); err != nil {
		return 0, err
	}
	all, updates := Step{}, map[string]Update{}
	for _, step := range leading() {
		all.Members, updates[step.Members[0]] = append(all.Members, step.Members[0]), step.Update
	}
	err := e.onEach(all, "has its files, and starts", func(n *Node, m *fleet.Machine) error {
		undo := rollback{before: n.State}
		if err := n.install(ctx, m, updates[n.Name]); err != nil {
			return e.rollBack(ctx, n, m, undo, err)
		}
		if err := m.Session.Restart(ctx); err != nil && !mayYetStart(err) {
			return err
		}
		return n.commit(ctx, m)
	})
	for _, m := range e.machines.Reached() {
		if slices.Contains(all.Members, m.Name) {
			e.waitLater(m)
		}
	}
	return len(all.Members), err
}

// awaitSecondMember is for work that would slow a founding down. After that it costs nothing,
// since etcd adds a third member only once the second has been connected for five seconds.
func (e *executor) awaitSecondMember(ctx context.Context) {
	if len(e.started) < 3 || e.report.Quorum || !e.expectsQuorum() {
		return
	}
	// A member that does not join is reported when all are waited for.
	_ = e.progress.WaitAtMost(ctx, fleet.SettleTime, func() error {
		for _, m := range e.started {
			if m.Name != e.nodes[0].Name && m.Session.Listens(ctx, m.State) {
				return nil
			}
		}
		return errors.New("none has joined")
	})
}
