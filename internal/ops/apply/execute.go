package apply

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/snapshot"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// snapshotDir is beside the cluster file.
const snapshotDir = "snapshots"

// An executor carries out steps. It decides nothing but whether it is still safe to go on.
type executor struct {
	fleet    *fleet.Fleet
	cluster  *spec.Cluster
	machines *fleet.Machines
	etcd     *fleet.Etcd
	progress fleet.Progress

	nodes Nodes
	// report is the latest.
	report *health.Report
	// started are the members that could not be waited for one by one.
	started []*fleet.Machine
	// voting are those of them that have been waited for.
	voting []*fleet.Machine

	// plan is the one that was shown.
	plan *Plan
	// founded is true once the run has recorded a new cluster.
	founded bool
	options Options
	records *Records
	// missed are the failures that the run has gone on after.
	missed []error
}

func (e *executor) miss(errs ...error) { e.missed = append(e.missed, errs...) }

func newExecutor(f *fleet.Fleet, nodes Nodes, report *health.Report) *executor {
	return &executor{
		fleet: f, cluster: f.Cluster, machines: f.Machines, etcd: f.Etcd, progress: f.Progress,
		nodes: nodes, report: report,
	}
}

// Execute carries out a plan, and stops at the first step that fails. If the
// cluster changes under it, it plans again, and goes on only with steps that the
// first plan showed. Even a plan without steps brings the records up to date.
//
// It succeeds only if all that the file asks for is in force, apart from what the plan's notes name.
func Execute(ctx context.Context, f *fleet.Fleet, plan *Plan) error {
	e := newExecutor(f, plan.nodes, plan.report)
	e.plan, e.options, e.records = plan, plan.options, plan.records
	err := e.record(ctx, plan)
	if err == nil && len(plan.Steps) > 0 {
		f.Etcd.HoldOffAgents(ctx, plan.report)
		err = e.doAll(ctx, plan)
	}
	if err == nil {
		err = e.finish(ctx, plan)
	} else if ctx.Err() == nil && !hasCluster(plan.report) {
		// The members that were started go on to found a cluster, which must not be replaced unawares.
		e.miss(e.waitForStarted(ctx))
	}
	return errors.Join(slices.Concat([]error{err}, e.missed, plan.Missed)...)
}

func (e *executor) record(ctx context.Context, plan *Plan) error {
	f := e.fleet
	unrecorded, err := e.records.Begin(ctx, f)
	if err != nil {
		return err
	}
	recordSecrets(ctx, f, f.Machines.Reached(), len(plan.Steps) > 0 || e.records.Generation.IsNew)
	recordAddresses(f)
	e.miss(unrecorded, e.records.recordCredentials(ctx, f))
	recordCluster(ctx, f, plan.lineageToRecord(plan.report))
	return fleet.Each(f.Machines.Reached(), func(m *fleet.Machine) error {
		n := e.nodes.named(m.Name)
		if err := n.writeOwned(ctx, m); err != nil {
			return err
		}
		return n.writeButaneRecord(ctx, m)
	})
}

// finish checks on the cluster what the plan has only expected of it.
func (e *executor) finish(ctx context.Context, plan *Plan) error {
	if e.options.Wait {
		if err := e.waitForAll(ctx); err != nil {
			return err
		}
	}
	changed := len(plan.Steps) > 0 || e.options.Wait
	// The run may have founded the cluster, or brought its quorum back.
	if changed && !plan.report.Quorum && e.options.AcceptCluster == 0 {
		if err := e.keepCluster(ctx, plan); err != nil {
			return err
		}
	}
	if plan.setsOrHasRights() {
		_ = e.fleet.Store.RecordLimits() // render then goes on warning
	}
	if len(plan.Missed) > 0 || errors.Join(e.missed...) != nil {
		return nil
	}
	// etcd itself keeps the rights and the list of members, so without a quorum nothing shows that they are the file's.
	if !plan.report.Quorum && !plan.allBlank && e.options.AcceptCluster == 0 {
		if err := e.waitForQuorum(ctx); err != nil {
			return fmt.Errorf("the members have their files, but the rest cannot be checked: %w", err)
		}
		changed = true
	}
	if !changed {
		return nil
	}
	if e.options.rights == nil && !plan.allBlank {
		e.miss(e.checkRightsHold(ctx))
	}
	e.miss(e.checkRevocationsHold(ctx, e.nodes))
	if e.options.Wait {
		return e.checkHealthy(ctx)
	}
	return nil
}

func (e *executor) doAll(ctx context.Context, plan *Plan) error {
	var done []Step
	replans := 0
	for steps := plan.Steps; len(steps) > 0; {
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
			if replans++; replans > len(plan.Steps)+2 {
				return problem.New("the run stopped, because the cluster keeps changing under it",
					"see `etcdgen status`, and apply again")
			}
			if steps, err = e.replan(ctx, plan, done); err != nil {
				return err
			}
			continue
		}
		if err := e.do(ctx, steps[0]); err != nil && (steps[0].Kind != InstallAgent || ctx.Err() != nil) {
			return err
		} else if err != nil {
			// etcd does not depend on the agent, so the rights and revocations need not wait for it.
			e.miss(err)
			steps = slices.DeleteFunc(slices.Clone(steps), func(step Step) bool { return step.Kind == SwitchToLock })
		}
		done, steps = append(done, steps[0]), steps[1:]
	}
	if slices.ContainsFunc(done, func(step Step) bool { return step.Kind == WriteHosts }) {
		if err := e.finishHosts(ctx); err != nil {
			return err
		}
	}
	return e.waitForStarted(ctx)
}

func (e *executor) do(ctx context.Context, step Step) error {
	switch step.Kind {
	case AcceptCluster, ResetSecrets, NewKeys:
		return nil // the records are written first
	case Revoke:
		return e.revoke(ctx, step)
	case RevokeMembers:
		return e.revokeMembers(ctx, step)
	case EndConnections:
		return e.endConnections(ctx, step)
	case SwitchToLock:
		return e.switchToLock(ctx, step)
	case TrustCA:
		return e.trustCA(ctx, step)
	case DeliverCertificates:
		return e.deliverCertificates(ctx, step)
	case PullImage:
		return e.fetchImages(ctx, step)
	case SaveSnapshot:
		return e.saveSnapshot(ctx)
	case ReplaceMember:
		return e.replace(ctx, e.nodes.named(step.Members[0]))
	case WriteHosts:
		return e.writeHosts(ctx, e.nodes, "")
	case SetRights, DisableAuth:
		return e.setRights(ctx, step)
	case EndWatches:
		return e.endWatches(ctx, step)
	case InstallAgent:
		return e.installAgents(ctx, step)
	case RemoveAgent:
		return e.removeAgents(ctx, step)
	case RemoveMember:
		return e.remove(ctx, step.Members[0])
	}
	return e.onEach(step, "done", func(n *Node, m *fleet.Machine) error { return e.update(ctx, n, m, step.Update) })
}

// onEach runs do on all of a step's members at once.
func (e *executor) onEach(step Step, outcome string, do func(*Node, *fleet.Machine) error) error {
	var machines []*fleet.Machine
	for _, name := range step.Members {
		m, err := e.machines.Get(name)
		if err != nil {
			return err
		}
		machines = append(machines, m)
	}
	if err := fleet.Each(machines, func(m *fleet.Machine) error { return do(e.nodes.named(m.Name), m) }); err != nil {
		return err
	}
	for _, m := range machines {
		e.progress.Logf("%s: %s", m.Name, outcome)
	}
	return nil
}

func (e *executor) saveSnapshot(ctx context.Context) error {
	if err := e.waitForQuorum(ctx); err != nil {
		return err
	}
	// A snapshot holds every secret that the cluster does.
	dir := e.cluster.Path(snapshotDir)
	if err := os.Mkdir(dir, 0o700); err == nil {
		if err := os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o644); err != nil {
			return err
		}
	}
	path := filepath.Join(dir, snapshot.Name(e.cluster.Name, time.Now()))
	info, err := snapshot.Take(ctx, e.etcd, e.report, path, e.progress.Timeout)
	if err == nil {
		e.progress.Logf("saved %s: %s", info.Path, info)
	}
	return err
}

// UpdateHeld brings machines on which etcd is stopped and held to the render, for a cluster that has only the
// file's members. No health check applies to them, and there is nothing to roll back for.
func UpdateHeld(ctx context.Context, f *fleet.Fleet, records *Records, nodes Nodes, machines []*fleet.Machine) error {
	e := newExecutor(f, nodes, &health.Report{})
	recordSecrets(ctx, f, machines, true)
	recordAddresses(f)
	due, _ := records.Access.Surplus()
	if err := errors.Join(records.revoke(ctx, f, due, machines)); err != nil {
		return err
	}
	for _, m := range machines {
		if err := e.updateHeld(ctx, nodes.named(m.Name), m); err != nil {
			return m.Wrap(err)
		}
	}
	return nil
}

func (e *executor) updateHeld(ctx context.Context, n *Node, m *fleet.Machine) error {
	if err := n.refresh(ctx, m); err != nil {
		return err
	}
	update := n.planUpdate(e.report)
	// The user's Butane waits for an apply, which can check it and roll it back.
	update.Butane = ButaneChange{}
	update.Changed = n.requirements(slices.Concat(pathsOf(update.Write), update.Remove, update.Resumed))
	err := n.writeOwned(ctx, m)
	if err == nil {
		err = n.install(ctx, m, update)
	}
	if err == nil && update.switchesNetwork() {
		err = e.switchNetwork(ctx, m, update.Changed)
	}
	if err == nil && n.Hosts != "" {
		err = m.Session.WriteHosts(ctx, n.Hosts)
	} else if err == nil && n.dropsHosts() {
		err = m.Session.WriteHosts(ctx, member.LocalHosts)
	}
	if err != nil {
		return err
	}
	return m.Session.Commit(ctx)
}
