package apply

import (
	"context"
	"slices"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// isCurrent looks again at the member that a step updates, and reports whether the
// planner would still give that update. It fails if a restart is not safe now.
func (e *executor) isCurrent(ctx context.Context, step Step) (bool, error) {
	if step.Kind != UpdateMember {
		return true, nil
	}
	m, err := e.machines.Get(step.Members[0])
	if err != nil {
		return false, err
	}
	n := e.nodes.named(m.Name)
	if err := e.waitForDisk(ctx, n, m); err != nil {
		return false, m.Wrap(err)
	}
	if n.planUpdate(e.report).mayStopEtcd() {
		if err := e.waitUntilSafeToRestart(ctx, n, m); err != nil {
			return false, m.Wrap(err)
		}
	}
	return e.stillPlans(step), nil
}

func (e *executor) stillPlans(step Step) bool {
	now := e.nodes.named(step.Members[0]).planUpdate(e.report)
	return now.covers(step.Update) && step.Update.covers(now)
}

// replan gives the steps that are left, by the same function that gave the plan.
func (e *executor) replan(ctx context.Context, shown *Plan, done []Step) ([]Step, error) {
	e.progress.Logf("the cluster has changed since the plan was made; planning again")
	e.report = e.etcd.ObserveSettled(ctx)
	if err := e.nodes.refresh(ctx, e.machines); err != nil {
		return nil, err
	}
	for _, n := range e.nodes {
		n.ServesUnseen = n.ServesUnseen && !e.report.Member(n.Name).Answered
	}
	plan, err := NewPlan(e.cluster, e.nodes, e.report, shown.options)
	if err != nil {
		return nil, err
	}
	e.miss(slices.DeleteFunc(plan.Missed, func(err error) bool {
		return slices.ContainsFunc(shown.Missed, func(other error) bool { return other.Error() == err.Error() })
	})...)
	return plan.remaining(shown, done)
}

// remaining leaves out the steps for all members that have been done, and refuses
// any step that the user has not seen.
func (p *Plan) remaining(shown *Plan, done []Step) ([]Step, error) {
	var steps []Step
	for _, step := range p.Steps {
		forAll := step.Kind != UpdateMember && step.Kind != RemoveMember
		if forAll && (&Plan{Steps: done}).covers(step) {
			continue
		}
		if !shown.covers(step) {
			return nil, problem.New("the run stopped, because it now needs a step that its plan did not show:\n  "+
				p.describe(step),
				"run `etcdgen apply` again, and review the new plan")
		}
		steps = append(steps, step)
	}
	return steps, nil
}
