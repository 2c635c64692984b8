package executor

import (
	"context"
	"slices"

	"github.com/etcdgen/etcdgen/internal/planner"
)

// isCurrent looks again at the member that a step updates, and reports whether the
// planner would still give that update. It fails if a restart is not safe now.
func (e *executor) isCurrent(ctx context.Context, step planner.Step) (bool, error) {
	if step.Kind != planner.UpdateMember {
		return true, nil
	}
	n := e.membersOf(step)[0]
	err := e.waitForDisk(ctx, n)
	if err == nil && n.Update(e.report).MayStopEtcd() {
		err = e.waitUntilSafeToRestart(ctx, n)
	}
	return err == nil && e.stillPlans(step), on(n, err)
}

func (e *executor) waitForDisk(ctx context.Context, n *planner.Node) error {
	if n.State.Unmounted {
		if err := e.machine(n).Await(ctx, HasDisk); err != nil {
			return err
		}
	}
	return e.machine(n).Refresh(ctx)
}

func (e *executor) stillPlans(step planner.Step) bool {
	now := e.nodes.Named(step.Members[0]).Update(e.report)
	return now.Covers(step.Update) && step.Update.Covers(now)
}

// replan gives the steps that are left, by the same function that gave the plan.
func (e *executor) replan(ctx context.Context, done []planner.Step) ([]planner.Step, error) {
	e.progress.Logf("the cluster has changed since the plan was made; planning again")
	// An election may be under way. Without a quorum after that, the plan goes by the last look.
	if e.waitForQuorum(ctx) != nil {
		e.report = e.cluster.Observe(ctx)
	}
	if err := e.refreshAll(ctx); err != nil {
		return nil, err
	}
	for _, n := range e.nodes {
		n.ServesUnseen = n.ServesUnseen && !e.report.Member(n.Name).Answered
	}
	shown, facts := e.plan, e.plan.Facts
	facts.Report = e.report
	facts.Unlisted = slices.DeleteFunc(slices.Clone(facts.Unlisted), func(u planner.Unlisted) bool {
		return slices.ContainsFunc(done, func(s planner.Step) bool { return s.Kind == planner.RemoveMember && s.Members[0] == u.Name })
	})
	plan, err := planner.New(facts, shown.Options)
	if err != nil {
		return nil, err
	}
	e.miss(slices.DeleteFunc(plan.Missed, func(err error) bool {
		return slices.ContainsFunc(shown.Missed, func(other error) bool { return other.Error() == err.Error() })
	})...)
	return plan.Remaining(shown, done)
}
