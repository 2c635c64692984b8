package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/rights"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Kind is a kind of step.
type Kind string

// The kinds, in the order in which a plan has them; but an unlisted member that is
// down is removed before the updates.
const (
	// AcceptCluster and ResetSecrets overrule the records, and are there to be confirmed.
	AcceptCluster Kind = "accept-cluster"
	ResetSecrets  Kind = "reset-secrets"
	// TrustCA restarts, one at a time, the members of a cluster that serves but does not trust the current CA.
	TrustCA Kind = "trust"
	// DeliverCertificates gives new leaf certificates to all members at once, when none can be asked.
	DeliverCertificates Kind = "certificates"
	PullImage           Kind = "pull"
	SaveSnapshot        Kind = "snapshot"
	// ReplaceMember removes the entry of a member's earlier machine.
	ReplaceMember Kind = "replace"
	WriteHosts    Kind = "hosts"
	UpdateMember  Kind = "update"
	RemoveMember  Kind = "remove"
	SetRights     Kind = "rights"
	// EndWatches restarts the members that may serve a watch on keys which its client has lost.
	EndWatches   Kind = "end-watches"
	InstallAgent Kind = "install-agent"
	RemoveAgent  Kind = "remove-agent"
)

// A Step is one thing to do, to one member or to several at once.
type Step struct {
	Kind    Kind
	Members []string
	// Update is set for [UpdateMember].
	Update Update
}

// Options are the user's choices for one run.
type Options struct {
	// Prune removes the members that are not in the file.
	Prune bool
	// AllowOlderSecrets goes on with secrets that are not the recorded ones, and records them.
	AllowOlderSecrets bool
	// AcceptCluster is the cluster to keep, whatever the records say. The fleet must be opened with it too.
	AcceptCluster member.ID
	// Version is this release of etcdgen, which is also the agent.
	Version string

	// rights is what [Prepare] has found to do for the clients, or nil.
	rights *rights.Plan
}

// A Plan is what apply will do.
type Plan struct {
	Steps []Step
	// Notes are about what it leaves as it is.
	Notes []string
	// Missed is what it should do and cannot, such as update a member that is off.
	Missed []error

	cluster *spec.Cluster
	options Options
	nodes   Nodes
	report  *health.Report
	// allBlank is true if no machine had data, so that any cluster which follows was founded by this run.
	allBlank bool
}

// Prepare observes an open fleet and plans a run on it.
func Prepare(ctx context.Context, f *fleet.Fleet, options Options) (*Plan, error) {
	if len(f.Machines.Reached()) == 0 {
		var errs []error
		for _, m := range f.Cluster.Members {
			_, err := f.Machines.Get(m.Name)
			errs = append(errs, err)
		}
		return nil, errors.Join(append(errs, problem.New("no member can be reached",
			"if every name or ip has changed, set one member's sshHost to where it is now"))...)
	}
	report := f.Etcd.ObserveSettled(ctx)
	nodes, err := Inspect(ctx, f, report)
	if err != nil {
		return nil, err
	}
	if err := nodes.inspectAgents(ctx, f, options.Version); err != nil {
		return nil, err
	}
	stale := CheckSecrets(f.Store, f.Secrets, nodes)
	if stale != nil && !options.AllowOlderSecrets {
		return nil, stale
	}
	if err := checkNoDroppedCA(f.Store, f.Secrets, nodes); err != nil {
		return nil, err
	}
	if err := checkAdminIsAccepted(f, nodes); err != nil {
		return nil, err
	}
	if options.rights, err = planRights(ctx, f, report); err != nil {
		return nil, err
	}
	lock, _ := f.Etcd.ReadLock(ctx, report) // only to tell of it; each restart waits for the lock
	plan, err := NewPlan(f.Cluster, nodes, report, options)
	switch {
	case err != nil && lock.Holder != nil:
		return nil, errors.Join(err, problem.New(lock.Holder.String(), "apply again once it has come back"))
	case err != nil:
		return nil, err
	case lock.Holder != nil && lock.Holder.MemberID != 0 && len(plan.Steps) > 0:
		plan.note("%s; a restart will wait for it", lock.Holder)
	}
	if lock.Pause != nil && f.Cluster.Updates.Strategy == spec.Staggered && len(plan.Steps) > 0 {
		plan.note("%s, but staggered reboots ignore that", lock.Pause)
	}
	plan.addClientNotes(f)
	if stale != nil {
		plan.Steps = slices.Insert(plan.Steps, 0, Step{Kind: ResetSecrets})
	}
	return plan, nil
}

// NewPlan orders the steps, and refuses a run that would cost the quorum.
func NewPlan(c *spec.Cluster, nodes Nodes, report *health.Report, options Options) (*Plan, error) {
	if options.AcceptCluster != 0 && report.Split {
		return planAcceptOnly(c, nodes, report, options), nil
	}
	err := cmp.Or(report.CheckOneCluster(), checkMachines(nodes, report), checkAddresses(nodes),
		checkFit(c, nodes, report), checkJoin(c, report))
	if err != nil {
		return nil, err
	}
	p := &Plan{cluster: c, options: options, nodes: nodes, report: report, allBlank: allBlank(nodes)}
	if options.AcceptCluster != 0 {
		p.Steps = append(p.Steps, Step{Kind: AcceptCluster})
	}
	p.addForAll(TrustCA, p.needsCAFirst)
	p.addForAll(DeliverCertificates, p.needsCertificatesFirst)
	p.addForAll(PullImage, (*Node).needsImageFirst)
	if p.needsSnapshot() || p.dropsHistoryByDefault() {
		p.Steps = append(p.Steps, Step{Kind: SaveSnapshot})
	}
	p.addReplacements()
	p.addForAll(WriteHosts, func(n *Node) bool { return n.hostsDiffer(nodes, report, options.Prune) })
	p.addDeadRemovals()
	p.addUpdates()
	p.addHealthyRemovals()
	p.addRights()
	p.addAgents()
	p.addNotes()
	p.addJoinNotes()
	p.addFitNotes()
	return p, p.simulate()
}

// planAcceptOnly records the operator's choice between two clusters. No member is
// updated until those of the other have been reset.
func planAcceptOnly(c *spec.Cluster, nodes Nodes, report *health.Report, options Options) *Plan {
	p := &Plan{Steps: []Step{{Kind: AcceptCluster}}, cluster: c, options: options, nodes: nodes, report: report}
	for _, m := range report.Foreign() {
		p.note("%s is in another cluster, whose writes are given up by %s", m.Name, report.Hint("member reset", m.Name))
	}
	if slices.ContainsFunc(nodes.reached(), func(n *Node) bool { return len(n.differingFiles()) > 0 }) {
		p.Missed = append(p.Missed, problem.New("no member was updated, because they are in more than one cluster",
			"reset the members of the other cluster, and apply again"))
	}
	return p
}

func checkMachines(nodes Nodes, report *health.Report) error {
	for _, n := range nodes.reached() {
		if n.State.Hold.IsRestore() && !report.Quorum {
			return problem.New(n.Name+" is held by a restore that has not finished",
				"run "+report.Hint("status")+" for the remedy")
		}
		if err := cmp.Or(n.checkOwnership(), n.checkPull()); err != nil {
			return err
		}
		for _, other := range nodes {
			if other != n && n.IP.IsValid() && n.IP == other.State.Address() {
				return problem.New(fmt.Sprintf("%s is to get %s, which %s still has", n.Name, n.IP, other.Name),
					"move "+other.Name+" to a free address first, in an apply of its own")
			}
		}
	}
	return nil
}

// updateOf is what is left for a member after the steps for all members.
func (p *Plan) updateOf(n *Node) Update {
	after := *n
	after.Have = maps.Clone(n.Have)
	if p.needsCAFirst(n) {
		after.Have[member.CACert], after.State.Pending = remote.DigestOf(n.widenedBundle()), nil
	}
	if p.needsCertificatesFirst(n) {
		for _, file := range n.leafFiles() {
			after.Have[file.Path] = remote.DigestOf(file)
		}
	}
	return after.planUpdate(p.report)
}

func (p *Plan) addForAll(kind Kind, needs func(*Node) bool) {
	step := Step{Kind: kind}
	for _, n := range p.nodes.reached().where(needs) {
		step.Members = append(step.Members, n.Name)
	}
	if len(step.Members) > 0 {
		p.Steps = append(p.Steps, step)
	}
}

// needsSnapshot is true before any member moves to a newer series, from which there
// may be no way back. That a member runs it already does not show that one was saved.
// Only an upgrade that is half done and has lost its quorum goes on without.
func (p *Plan) needsSnapshot() bool {
	halfDone := slices.ContainsFunc(p.nodes, func(n *Node) bool { return n.Running.Minor == p.cluster.Etcd.Version.Minor })
	return slices.ContainsFunc(p.nodes.reached(), (*Node).upgrades) && (p.report.Quorum || !halfDone) ||
		p.options.Prune && p.report.UpgradesOnPrune()
}

func (p *Plan) addUpdates() {
	var steps []Step
	for _, n := range p.nodes.reached() {
		if update := p.updateOf(n); !update.isEmpty() {
			steps = append(steps, Step{UpdateMember, []string{n.Name}, update})
		}
	}
	slices.SortStableFunc(steps, func(a, b Step) int { return slices.Compare(p.rank(a), p.rank(b)) })
	p.Steps = append(p.Steps, steps...)
}

// rank sorts updates: first what costs nothing, and what may bring a member back.
func (p *Plan) rank(step Step) []int {
	n, seen := p.nodes.named(step.Members[0]), p.report.Member(step.Members[0])
	later := []bool{
		step.Update.mayStopEtcd(),
		// It will join as soon as it can, so the cluster should be what it expects by then.
		!n.State.HasData,
		seen.State == health.Voter,
		!p.report.Quorum && n.changesPeerURL(),
		len(step.Update.Resumed)+len(n.State.PendingUnits) == 0,
		seen.Answered,
		seen.Leader,
	}
	rank := make([]int, len(later))
	for i := range later {
		if later[i] {
			rank[i] = 1
		}
	}
	return rank
}

// simulate goes through the steps as if each succeeded, so that a run that would
// have to stop halfway does not begin.
func (p *Plan) simulate() error {
	cluster := *p.report
	cluster.Members = slices.Clone(cluster.Members)
	for _, step := range p.Steps {
		switch {
		case step.Kind == TrustCA, step.Kind == DeliverCertificates:
			return nil // nothing is known of the cluster until then
		case step.Kind == SaveSnapshot && !cluster.Quorum:
			return cluster.NoQuorum()
		case step.Kind == RemoveMember:
			if err := cluster.CheckRemoval(step.Members[0]); err != nil {
				return err
			}
			cluster.Members = cluster.Where(func(m health.Member) bool { return m.Name != step.Members[0] })
		case step.Kind == ReplaceMember:
			if err := cluster.CheckRemoval(step.Members[0]); err != nil {
				return err
			}
			cluster.Members[slices.Index(p.nodes, p.nodes.named(step.Members[0]))].Votes = false
		case step.Update.Restart != Restart && step.Update.mayStopEtcd():
			if err := mayRestart(p.nodes.named(step.Members[0]), p.nodes, &cluster); err != nil {
				return fmt.Errorf("the change to %s could stop etcd, as any of your units could, and %w",
					step.Update.Butane.Units[0].Name, err)
			}
		case step.Update.Restart == Restart:
			n := p.nodes.named(step.Members[0])
			if err := mayRestart(n, p.nodes, &cluster); err != nil {
				return err
			}
			if !cluster.Quorum && n.State.HasData && couldFormQuorum(p.nodes) {
				return nil // the quorum may be back after any restart
			}
			if seen := &cluster.Members[slices.Index(p.nodes, n)]; cluster.Quorum && seen.Votes && n.State.HasData {
				seen.State = health.Voter
			}
		}
	}
	return nil
}

// Changed lists the members that differ from the file, whether a step or only a reinstall brings them to it.
func (p *Plan) Changed() []string {
	var names []string
	for _, step := range p.Steps {
		names = append(names, step.Members...)
	}
	for _, n := range p.nodes.where(func(n *Node) bool { return len(n.reinstall()) > 0 }) {
		names = append(names, n.Name)
	}
	return sortedUnion(names)
}

// covers reports whether a step of a later plan does nothing that this plan did not show.
func (p *Plan) covers(later Step) bool {
	return slices.ContainsFunc(p.Steps, func(shown Step) bool {
		return shown.Kind == later.Kind && containsAll(shown.Members, later.Members) && shown.Update.covers(later.Update)
	})
}
