package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// An executor is one run.
type executor struct {
	cluster  Cluster
	progress fleet.Progress
	// plan is the one that was shown.
	plan  *planner.Plan
	nodes planner.Nodes
	// report is the latest.
	report *health.Report

	// started are the members that could not be waited for one by one, and voting those of them that have been waited for.
	started, voting planner.Nodes
	// restarted are the members that have restarted since the roles were last set.
	restarted planner.Nodes
	// founded is true once the run has recorded a new cluster.
	founded bool
	// lacksAgents is true once the run has gone on after an agent that failed.
	lacksAgents bool
	// missed are the failures that the run has gone on after.
	missed []error
}

// Run carries out a plan, and stops at the first step that fails. If the cluster changes under it,
// it plans again, and goes on only with steps that the first plan showed. It returns apart what it went on after.
func Run(ctx context.Context, cluster Cluster, progress fleet.Progress, plan *planner.Plan) (missed, err error) {
	e := &executor{cluster: cluster, progress: progress, plan: plan, nodes: plan.Nodes, report: plan.Report}
	if err = e.recordFiles(ctx); err == nil {
		err = e.doAll(ctx)
	}
	if err == nil {
		err = e.finish(ctx)
	} else if ctx.Err() == nil && !planner.HasCluster(plan.Report) {
		// The members that were started go on to found a cluster, which must not be replaced unawares.
		e.miss(e.waitForStarted(ctx))
	}
	return errors.Join(e.missed...), err
}

func (e *executor) miss(errs ...error) { e.missed = append(e.missed, errs...) }

func (e *executor) machine(n *planner.Node) Machine { return e.cluster.Machine(n) }

// each runs do on all the members at once, and names the member in each error.
func each(nodes planner.Nodes, do func(*planner.Node) error) error {
	errs := make([]error, len(nodes))
	var wg sync.WaitGroup
	for i, n := range nodes {
		wg.Go(func() { errs[i] = on(n, do(n)) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

func on(n *planner.Node, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", n.Name, err)
}

func (e *executor) membersOf(step planner.Step) planner.Nodes {
	return e.nodes.Where(func(n *planner.Node) bool { return slices.Contains(step.Members, n.Name) })
}

// atOnce is [each], and then tells of the outcome.
func (e *executor) atOnce(nodes planner.Nodes, outcome string, do func(*planner.Node) error) error {
	if err := each(nodes, do); err != nil {
		return err
	}
	for _, n := range nodes {
		e.progress.Logf("%s: %s", n.Name, outcome)
	}
	return nil
}

// inTurn goes to one member at a time, and to the leader last.
func (e *executor) inTurn(members planner.Nodes, outcome string, do func(*planner.Node) error) error {
	leads := func(n *planner.Node) bool { return n.Name == e.report.Leader }
	for _, n := range append(slices.DeleteFunc(slices.Clone(members), leads), members.Where(leads)...) {
		if err := e.atOnce(planner.Nodes{n}, outcome, do); err != nil {
			return err
		}
	}
	return nil
}

func (e *executor) refreshAll(ctx context.Context) error {
	return each(e.nodes.Reached(), func(n *planner.Node) error { return e.machine(n).Refresh(ctx) })
}

// recordFiles brings the record of what was written up to date on the members that have no update to carry it.
func (e *executor) recordFiles(ctx context.Context) error {
	return each(e.nodes.Reached(), func(n *planner.Node) error {
		updates := func(s planner.Step) bool { return s.Kind == planner.UpdateMember && s.Members[0] == n.Name }
		// The hosts file is not rolled back along with an update, so it has to be on record before.
		if slices.ContainsFunc(e.plan.Steps, updates) && n.Hosts == "" || len(n.UpdateWith().Files.Changes) == 0 {
			return nil
		}
		return errors.Join(e.writeAlone(ctx, n), e.machine(n).Refresh(ctx))
	})
}

func (e *executor) doAll(ctx context.Context) error {
	var done []planner.Step
	replans := 0
	for steps := e.plan.Steps; len(steps) > 0; {
		started, err := e.startBlank(ctx, steps)
		if err != nil {
			return err
		}
		if started > 0 {
			done, steps = append(done, steps[:started]...), steps[started:]
			continue
		}
		current, err := e.isCurrent(ctx, steps[0])
		if err != nil {
			return err
		}
		if !current {
			if replans++; replans > len(e.plan.Steps)+2 {
				return problem.New("the run stopped, because the cluster keeps changing under it",
					"see `etcdgen status`, and apply again")
			}
			if steps, err = e.replan(ctx, done); err != nil {
				return err
			}
			continue
		}
		if err := e.do(ctx, steps[0]); err != nil {
			return err
		}
		done, steps = append(done, steps[0]), steps[1:]
	}
	if slices.ContainsFunc(done, func(step planner.Step) bool { return step.Kind == planner.WriteHosts }) {
		if err := e.finishHosts(ctx); err != nil {
			return err
		}
	}
	return e.waitForStarted(ctx)
}

func (e *executor) do(ctx context.Context, step planner.Step) error {
	switch step.Kind {
	case planner.AcceptCluster, planner.ResetSecrets, planner.NewKeys:
		return nil // the records are written before the run
	case planner.Revoke, planner.RevokeMembers:
		return e.revoke(ctx, step)
	case planner.EndConnections:
		return e.endConnections(ctx, step)
	case planner.SwitchToLock:
		return e.switchToLock(ctx, step)
	case planner.TrustCA:
		return e.trustCA(ctx, step)
	case planner.DeliverCertificates:
		return e.deliverCertificates(ctx, step)
	case planner.PullImage:
		return e.pullImage(ctx, step)
	case planner.SaveSnapshot:
		if err := e.waitForQuorum(ctx); err != nil {
			return err
		}
	case planner.ReplaceMember:
		if err := e.cluster.Do(ctx, step, e.report); err != nil {
			return err
		}
		e.membersOf(step)[0].Predecessor = planner.Predecessor{}
		return e.waitForQuorum(ctx)
	case planner.WriteHosts:
		return e.writeHosts(ctx, e.nodes, "")
	case planner.SetRights, planner.GrantRights, planner.DisableAuth:
		return e.setRoles(ctx, step)
	case planner.EndWatches:
		return e.endWatches(ctx, step)
	case planner.InstallAgent:
		return e.installAgents(ctx, step)
	case planner.RemoveMember:
		if err := e.awaitSuccessors(ctx, step.Members[0]); err != nil {
			return err
		}
	case planner.UpdateMember:
		return e.atOnce(e.membersOf(step), "done", func(n *planner.Node) error { return e.update(ctx, n) })
	case planner.RemoveAgent:
	}
	return e.cluster.Do(ctx, step, e.report)
}

// finish checks on the cluster what the plan has only expected of it.
func (e *executor) finish(ctx context.Context) error {
	plan, options := e.plan, e.plan.Options
	if options.Wait {
		if err := e.waitForAll(ctx); err != nil {
			return err
		}
	}
	changed := len(plan.Steps) > 0 || options.Wait
	// The run may have founded the cluster, or brought its quorum back.
	if changed && !plan.Report.Quorum && options.AcceptCluster == 0 {
		if err := e.keepCluster(ctx); err != nil {
			return err
		}
	}
	if len(plan.Missed) > 0 || errors.Join(e.missed...) != nil {
		return nil
	}
	// etcd itself keeps the roles and the list of members, so without a quorum nothing shows that they are the file's.
	if !plan.Report.Quorum && !plan.AllBlank && options.AcceptCluster == 0 {
		if err := e.waitForQuorum(ctx); err != nil {
			return fmt.Errorf("the members have their files, but the rest cannot be checked: %w", err)
		}
		changed = true
	}
	if !changed {
		return nil
	}
	e.miss(e.checkRevocationsHold(ctx))
	if options.Wait {
		return e.checkHealthy(ctx)
	}
	return nil
}

// checkHealthy passes over an adoption's old members, which stay until they are pruned.
func (e *executor) checkHealthy(ctx context.Context) error {
	return e.progress.WaitAtMost(ctx, fleet.SettleTime, func() error {
		report := e.cluster.Observe(ctx)
		var errs []error
		for _, fault := range report.Faults {
			if !report.Member(fault.Member).Old {
				errs = append(errs, problem.New(cmp.Or(fault.Member, report.Cluster)+": "+fault.Cause, fault.Remedy))
			}
		}
		return errors.Join(errs...)
	})
}
