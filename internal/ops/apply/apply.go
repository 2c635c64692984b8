// Package apply brings running members to what render gives. It finds out what they
// have, has [planner] decide on the steps, and gives [executor] the means to carry them out.
package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/executor"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/membership"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Run is a plan for an open fleet.
type Run struct {
	*planner.Plan
	live
}

// Prepare observes an open fleet and plans a run on it.
func Prepare(ctx context.Context, f *fleet.Fleet, options planner.Options) (*Run, error) {
	if len(f.Machines.Reached()) == 0 {
		return nil, errors.Join(append(f.Machines.Unreached(), problem.New("no member can be reached",
			"if they are still booting, pass --wait 10m; if every name or ip has changed, set one member's sshHost to where it is now"))...)
	}
	records, err := ReadRecords(ctx, f, options)
	if err != nil {
		return nil, err
	}
	report := f.Etcd.ObserveSettled(ctx)
	if f.DropReplaced(ctx, report) {
		report = f.Etcd.ObserveSettled(ctx)
	}
	unlisted := inspectUnlisted(ctx, f, report, records.Access)
	if err := records.AddUnlisted(ctx, f); err != nil {
		return nil, err
	}
	nodes, err := Inspect(ctx, f, report, options.NewCluster || !planner.HasCluster(report))
	if err != nil {
		return nil, err
	}
	records.noteSeries(nodes)
	run := &Run{live: live{fleet: f, records: records, nodes: nodes, logins: f.Machines.Reached()}}
	if run.agents, err = inspectAgents(ctx, f, nodes, options.Version); err != nil {
		return nil, err
	}
	facts := planner.Facts{Cluster: f.Cluster, Nodes: nodes, Report: report, Access: records.Access, Unlisted: unlisted}
	if facts.Rights, err = readRights(ctx, f, report); err == nil && facts.Rights != nil {
		records.Access.AddClients(facts.Rights.Have.Clients())
	}
	if err != nil {
		return nil, err
	}
	if err := planner.CheckRequest(facts, options); err != nil {
		return nil, err
	}
	lock, _ := f.Etcd.ReadLock(ctx, report) // only to tell of it; each restart waits for the lock
	plan, err := planner.New(facts, options)
	switch {
	case err != nil && lock.Holder != nil:
		return nil, errors.Join(err, problem.New(lock.Holder.String(), "apply again once it has come back"))
	case err != nil:
		return nil, err
	case lock.Holder != nil && lock.Holder.MemberID != 0 && len(plan.Steps) > 0:
		plan.Note("%s; a restart will wait for it", lock.Holder)
	}
	if lock.Pause != nil && f.Cluster.Updates.Strategy == spec.Staggered && len(plan.Steps) > 0 {
		plan.Note("%s, but staggered reboots ignore that", lock.Pause)
	}
	run.Plan, plan.Notes = plan, append(records.Notes(), plan.Notes...)
	if len(records.Access.NewKeys) > 0 {
		plan.Steps = slices.Insert(plan.Steps, 0, planner.Step{Kind: planner.NewKeys})
	}
	if records.older {
		plan.Steps = slices.Insert(plan.Steps, 0, planner.Step{Kind: planner.ResetSecrets})
	}
	return run, nil
}

// Execute succeeds only if all that the file asks for is in force, apart from what the
// plan's notes name. Even a plan without steps brings the records up to date.
func (r *Run) Execute(ctx context.Context) error {
	f := r.fleet
	unrecorded, err := r.records.Begin(ctx, f)
	if err != nil {
		return errors.Join(append([]error{err}, r.Missed...)...)
	}
	recordSecrets(ctx, f, f.Machines.WithUnlisted(), len(r.Steps) > 0 || r.records.Generation.IsNew)
	recordAddresses(f)
	unrecorded = errors.Join(unrecorded, r.records.RecordCredentials(ctx, f))
	r.Record(ctx, r.LineageToRecord(r.Report))
	membership.ForgetStops(ctx, f, r.Report, r.Report.VoidStops...)
	if len(r.Steps) > 0 {
		f.Etcd.HoldOffAgents(ctx, r.Report)
	}
	missed, err := executor.Run(ctx, &r.live, f.Progress, r.Plan)
	if err == nil && missed == nil {
		r.recordDowngrade(ctx)
	}
	if err == nil && r.SetsOrHasRights() {
		_ = f.Store.RecordLimits() // render then goes on warning
	}
	if err = errors.Join(append([]error{err, unrecorded, missed}, r.Missed...)...); err != nil || r.AllBlank {
		return err
	}
	if r.Rights == nil {
		err = r.checkRightsHold(ctx)
	}
	if r.Options.Wait {
		err = errors.Join(err, r.checkSameData(ctx))
	}
	return err
}

// checkSameData compares the hashes where status does, since a member that has joined copies the leader's damage.
func (r *Run) checkSameData(ctx context.Context) error {
	report := r.fleet.Etcd.Observe(ctx)
	if report.IsLarge() {
		return nil
	}
	// Hashes that cannot be compared are no fault for status either.
	if differing, _ := r.fleet.Etcd.CompareHashes(ctx, report); len(differing) > 0 {
		return problem.New("the file is applied, but the members' data differs", "run "+report.Hint("status")+" for the remedy")
	}
	return nil
}

// UpdateHeld brings machines on which etcd is stopped and held to the render, for a cluster that has only the
// file's members. No health check applies to them, and there is nothing to roll back for.
func UpdateHeld(ctx context.Context, f *fleet.Fleet, records *Records, nodes planner.Nodes, machines []*fleet.Machine) error {
	recordSecrets(ctx, f, machines, true)
	recordAddresses(f)
	// A member that serves already keeps its certificates until an apply gives it others.
	serving := nodes.Where(func(n *planner.Node) bool {
		return !slices.ContainsFunc(machines, func(m *fleet.Machine) bool { return m.Name == n.Name })
	})
	due, _ := records.Access.Surplus()
	due = due.Where(func(e credentials.Entry) bool {
		return !slices.ContainsFunc(serving, func(n *planner.Node) bool { return n.HasCertificateOf(e) })
	})
	if err := errors.Join(records.revoke(ctx, f, due, machines)); err != nil {
		return err
	}
	for _, m := range machines {
		if err := (machine{f, m, nodes.Named(m.Name)}).updateHeld(ctx); err != nil {
			return m.Wrap(err)
		}
	}
	return nil
}

func (m machine) updateHeld(ctx context.Context) error {
	if err := m.Refresh(ctx); err != nil {
		return err
	}
	n, update := m.node, m.node.HeldUpdate()
	err := m.Install(ctx, update)
	if err == nil && update.SwitchesNetwork() {
		err = m.switchNetwork(ctx, update.Changed)
	}
	if err == nil && (n.Hosts != "" || n.DropsHosts()) {
		err = m.WriteHosts(ctx, cmp.Or(n.Hosts, n.PlainHosts()))
	}
	if err != nil || update.Files.Unfinished {
		return err
	}
	return m.Commit(ctx)
}
