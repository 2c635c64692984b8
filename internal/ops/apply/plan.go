package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/rbac"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Kind is a kind of step.
type Kind string

// The kinds, in the order in which a plan has them; but an unlisted member that is
// down is removed before the updates, and rights are set before them where authentication is on.
const (
	// AcceptCluster and ResetSecrets overrule the records, and are there to be confirmed.
	AcceptCluster Kind = "accept-cluster"
	ResetSecrets  Kind = "reset-secrets"
	// NewKeys is for the names in the file whose keys were revoked.
	NewKeys Kind = "new-keys"
	// Revoke delivers the revocation list, with all that has left the file and that no member needs.
	Revoke Kind = "revoke"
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
	// RevokeMembers is [Revoke] for the certificates that the updates and removals have freed.
	RevokeMembers Kind = "revoke-members"
	// EndConnections restarts the members that have run since before their revocation list.
	EndConnections Kind = "end-connections"
	DisableAuth    Kind = "disable-auth"
	// EndWatches restarts the members that may serve a watch on keys which its client has lost.
	EndWatches   Kind = "end-watches"
	InstallAgent Kind = "install-agent"
	// SwitchToLock ends a member's weekly reboot window.
	SwitchToLock Kind = "lock-updates"
	RemoveAgent  Kind = "remove-agent"
)

// A Step is one thing to do, to one member or to several at once.
type Step struct {
	Kind    Kind
	Members []string
	// Update is set for [UpdateMember].
	Update Update
	// Revokes is set for [Revoke] and [RevokeMembers].
	Revokes credentials.Record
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

	// Overwrite is the number of the members' generation that may be undone, although the checkout does not know of it.
	Overwrite int
	// NewCluster lets blank machines found a cluster in place of the recorded one.
	NewCluster bool
	// Replace names the members that may be evicted while they are alive, for a blank machine.
	Replace []string
	// AllowPause restarts a member although the others are then no quorum.
	AllowPause bool
	// Wait has the run end only once the cluster is healthy.
	Wait bool

	// These are what [Prepare] has found. rights is nil if they are not known.
	rights   *wantedRights
	access   *Access
	unlisted []Unlisted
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
	// blankVotersFirst lets the members that have lost their data join again before any other restarts.
	blankVotersFirst bool
	records          *Records
	// rights leaves authentication on.
	rights *rbac.Plan
}

// Prepare observes an open fleet and plans a run on it.
func Prepare(ctx context.Context, f *fleet.Fleet, options Options) (*Plan, error) {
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
	nodes, err := Inspect(ctx, f, report, options.NewCluster || !hasCluster(report))
	if err != nil {
		return nil, err
	}
	if err := nodes.inspectAgents(ctx, f, options.Version); err != nil {
		return nil, err
	}
	options.access, options.unlisted = records.Access, inspectUnlisted(ctx, f, report, records.Access)
	if options.rights, err = readRights(ctx, f, report); err == nil && options.rights != nil {
		err = options.access.addClients(options.rights.have.Clients())
	}
	if err != nil {
		return nil, err
	}
	if err := checkRequest(f.Cluster, nodes, report, options); err != nil {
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
	plan.records, plan.Notes = records, append(records.Notes(), plan.Notes...)
	if len(records.Access.NewKeys) > 0 {
		plan.Steps = slices.Insert(plan.Steps, 0, Step{Kind: NewKeys})
	}
	if records.older {
		plan.Steps = slices.Insert(plan.Steps, 0, Step{Kind: ResetSecrets})
	}
	return plan, nil
}

// checkRequest refuses what takes a flag that the run lacks, or a flag that does not fit the cluster as it is found.
func checkRequest(c *spec.Cluster, nodes Nodes, report *health.Report, options Options) error {
	return cmp.Or(checkNoRestore(nodes, report), checkFounding(c, nodes, report, options.NewCluster),
		checkReplacements(nodes, options.Replace), checkRecordsWereRead(nodes, options.unlisted, report))
}

// NewPlan orders the steps. It leaves for a later run each restart or removal that would cost the quorum.
func NewPlan(c *spec.Cluster, nodes Nodes, report *health.Report, options Options) (*Plan, error) {
	if options.AcceptCluster != 0 && report.Split {
		return planAcceptOnly(c, nodes, report, options), nil
	}
	err := cmp.Or(report.CheckOneCluster(), checkNoRestore(nodes, report), checkMachines(nodes), checkAddresses(nodes),
		checkFit(c, nodes, report), checkJoin(c, report))
	if err != nil {
		return nil, err
	}
	for _, n := range nodes {
		n.postponed = nil
	}
	draft := Plan{cluster: c, options: options, nodes: nodes, report: report, allBlank: allBlank(nodes)}
	for {
		p := draft
		if err := p.addSteps(); err != nil {
			return nil, err
		}
		step, n, err := p.simulate()
		switch {
		case err == nil:
			p.addNotes()
			p.addPostponed()
			p.addUnlistedNotes()
			p.addJoinNotes()
			p.addFitNotes()
			return &p, nil
		case !draft.blankVotersFirst && slices.ContainsFunc(nodes, p.isBlankVoter):
			draft.blankVotersFirst = true
		case step.Kind == RemoveMember:
			draft.options.Prune, draft.Missed = false, append(slices.Clip(draft.Missed), err)
		case n == nil || n.postponed != nil:
			return nil, err
		default:
			n.postponed = err
		}
	}
}

func (p *Plan) addSteps() error {
	p.Missed = slices.Clone(p.Missed)
	if p.options.AcceptCluster != 0 {
		p.Steps = append(p.Steps, Step{Kind: AcceptCluster})
	}
	p.addRevocations()
	if err := p.planRights(); err != nil {
		return err
	}
	p.addForAll(TrustCA, p.needsCAFirst)
	p.addForAll(DeliverCertificates, p.needsCertificatesFirst)
	p.addForAll(PullImage, func(n *Node) bool { return n.postponed == nil && n.needsImageFirst() })
	if p.needsSnapshot() || p.dropsHistoryByDefault() {
		p.Steps = append(p.Steps, Step{Kind: SaveSnapshot})
	}
	p.addReplacements()
	p.addForAll(WriteHosts, func(n *Node) bool { return n.hostsDiffer(p.nodes, p.report, p.options.Prune) })
	p.addDeadRemovals()
	p.addUpdates()
	p.addHealthyRemovals()
	p.addRights()
	p.addMemberRevocations()
	p.addEndConnections()
	p.addEndOfRights()
	p.addAgents()
	return nil
}

// isBlankVoter reports whether the member counts as a voter that is down, and lacks only this run's update to join again.
func (p *Plan) isBlankVoter(n *Node) bool {
	return p.report.Quorum && p.report.Member(n.Name).Votes && n.Unreachable == nil && !n.State.HasData && !n.isHeld() &&
		n.wholeUpdate(p.report).Restart == Restart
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

func checkNoRestore(nodes Nodes, report *health.Report) error {
	for _, n := range nodes.reached() {
		if n.State.Hold.IsRestore() && !report.Quorum {
			return problem.New(n.Name+" is held by a restore that has not finished",
				"run "+report.Hint("status")+" for the remedy")
		}
	}
	return nil
}

func checkMachines(nodes Nodes) error {
	for _, n := range nodes.reached() {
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
	return p.upgrading() != nil && (p.report.Quorum || !halfDone) ||
		p.options.Prune && p.report.UpgradesOnPrune()
}

// upgrading is a member that this run moves to a newer series, or nil.
func (p *Plan) upgrading() *Node {
	for _, n := range p.nodes.reached() {
		if n.upgrades() && n.postponed == nil {
			return n
		}
	}
	return nil
}

func (p *Plan) addUpdates() {
	var steps []Step
	for _, n := range p.nodes.reached() {
		if update := p.updateOf(n); !update.isEmpty() {
			steps = append(steps, Step{Kind: UpdateMember, Members: []string{n.Name}, Update: update})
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
		!p.blankVotersFirst || !p.isBlankVoter(n),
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
