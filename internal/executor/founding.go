package executor

import (
	"context"
	"errors"
	"slices"

	"github.com/etcdgen/etcdgen/internal/planner"
)

// recordFounded records a new cluster as soon as it serves. A later step may fail, or take it for a foreign one.
func (e *executor) recordFounded(ctx context.Context) {
	if e.founded || !e.plan.AllBlank || e.plan.Report.Quorum {
		return
	}
	lineage := e.plan.LineageToRecord(e.cluster.Observe(ctx))
	if e.founded = lineage.ID != 0 && lineage.ID != e.plan.Report.Recorded.ID; e.founded {
		e.cluster.Record(ctx, lineage)
	}
}

// keepCluster records the cluster that the run has founded or brought back, and takes bootstrap away from its members.
func (e *executor) keepCluster(ctx context.Context) error {
	report := e.cluster.Observe(ctx)
	lineage := e.plan.LineageToRecord(report)
	if lineage.ID == 0 || lineage.ID != report.ClusterID && !report.Unaccepted {
		return nil
	}
	e.cluster.Record(ctx, lineage)
	if !report.Quorum && !report.Unaccepted {
		return nil
	}
	return each(e.nodes.Reached(), func(n *planner.Node) error {
		if !n.Cluster.Etcd.Bootstrap || n.Cluster.LiveBoot() || n.Cluster.LacksAddress(n.Member) {
			return nil
		}
		return e.writeAlone(ctx, n, n.FoundedClusterEnv())
	})
}

// onlyStarts reports whether a step does no more than give a waiting machine its files, and start it on those.
func (e *executor) onlyStarts(step planner.Step) bool {
	if step.Kind != planner.UpdateMember {
		return false
	}
	n, u := e.nodes.Named(step.Members[0]), step.Update
	waits := !n.State.HasData && n.State.Active && !n.IsHeld() && !n.State.Unmounted && len(n.State.Pending) == 0
	// A new address concerns the other machines too, and the user's Butane is tried on one machine first.
	return waits && u.Restart == planner.Restart && u.Changed.Address() == "" && !n.FoundIP.IsValid() && n.Hosts == "" &&
		!u.ChangesUsersFiles() && e.stillPlans(step)
}

// startBlank does the first steps all at once if they only start machines, which have nothing to lose,
// and found no cluster until the last has started. It returns how many steps it did.
func (e *executor) startBlank(ctx context.Context, steps []planner.Step) (int, error) {
	leading := func() []planner.Step {
		return steps[:slices.IndexFunc(append(slices.Clip(steps), planner.Step{}), func(step planner.Step) bool { return !e.onlyStarts(step) })]
	}
	if len(leading()) < 2 {
		return 0, nil
	}
	if err := e.refreshAll(ctx); err != nil {
		return 0, err
	}
	var blank planner.Nodes
	for _, step := range leading() {
		blank = append(blank, e.membersOf(step)...)
	}
	err := e.atOnce(blank, "has its files, and starts", func(n *planner.Node) error {
		m, undo := e.machine(n), rollback{before: n.State}
		if err := m.Install(ctx, n.Update(e.report)); err != nil {
			return e.rollBack(ctx, n, undo, err)
		}
		if err := m.Restart(ctx, nil); err != nil && !errors.Is(err, ErrMayYetStart) {
			return err
		}
		return e.commit(ctx, n, true)
	})
	for _, n := range blank {
		e.waitLater(n)
	}
	return len(blank), err
}
