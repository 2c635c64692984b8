package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/rbac"
	"github.com/etcdgen/etcdgen/internal/spec"
)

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
}

// Facts are all that a plan is made from.
type Facts struct {
	Cluster *spec.Cluster
	Nodes   Nodes
	Report  *health.Report
	Access  *Access
	// Rights is nil if they are not known.
	Rights   *Rights
	Unlisted []Unlisted
}

// A Plan is what apply will do.
type Plan struct {
	Steps []Step
	// Notes are about what it leaves as it is.
	Notes []string
	// Missed is what it should do and cannot, such as update a member that is off.
	Missed []error

	Facts
	Options Options
	// AllBlank is true if no machine had data, so that any cluster which follows was founded by this run.
	AllBlank bool
	// blankVotersFirst lets the members that have lost their data join again before any other restarts.
	blankVotersFirst bool
	// rights leaves authentication on.
	rights *rbac.Plan
}

// CheckRequest refuses what takes a flag that the run lacks, or a flag that does not fit the cluster as it is found.
func CheckRequest(f Facts, options Options) error {
	return cmp.Or(checkNoRestore(f.Nodes, f.Report), checkFounding(f.Cluster, f.Nodes, f.Report, options.NewCluster),
		checkReplacements(f.Nodes, options.Replace), checkRecordsWereRead(f.Nodes, f.Unlisted, f.Report))
}

// New orders the steps. It leaves for a later run each restart or removal that would cost the quorum.
func New(facts Facts, options Options) (*Plan, error) {
	c, nodes, report := facts.Cluster, facts.Nodes, facts.Report
	if options.AcceptCluster != 0 && report.Split {
		return planAcceptOnly(facts, options), nil
	}
	for _, n := range nodes {
		// A run that plans again may have restarted it since.
		if release, known := etcdconfig.ParseVersion(report.Member(n.Name).Version); known {
			n.Running = release
		}
	}
	err := cmp.Or(report.CheckOneCluster(), checkNoRestore(nodes, report), checkMachines(nodes), checkAddresses(nodes),
		checkFit(c, nodes, report), checkJoin(c, report), checkUpgradeKeepsNetwork(nodes, report))
	if err == nil {
		err = facts.holdBackDowngrade()
	}
	if err != nil {
		return nil, err
	}
	for _, n := range nodes {
		n.postponed = nil
		n.noteStop(report)
	}
	draft := Plan{Facts: facts, Options: options, AllBlank: allBlank(nodes)}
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
			p.addRevocationNotes()
			p.addJoinNotes()
			p.addFitNotes()
			p.addDowngradeNotes()
			return &p, nil
		case !draft.blankVotersFirst && slices.ContainsFunc(nodes, p.isBlankVoter):
			draft.blankVotersFirst = true
		case step.Kind == RemoveMember:
			draft.Options.Prune, draft.Missed = false, append(slices.Clip(draft.Missed), err)
		case n == nil || n.postponed != nil:
			return nil, err
		default:
			n.postponed = err
		}
	}
}

func (p *Plan) addSteps() error {
	p.Missed = slices.Clone(p.Missed)
	if p.Options.AcceptCluster != 0 {
		p.Steps = append(p.Steps, Step{Kind: AcceptCluster})
	}
	p.addRevocations()
	if err := p.planRights(); err != nil {
		return err
	}
	p.addForAll(TrustCA, p.needsCAFirst)
	p.addForAll(DeliverCertificates, p.needsCertificatesFirst)
	p.addCancelDowngrade()
	p.addForAll(PullImage, func(n *Node) bool { return n.postponed == nil && n.needsImageFirst() })
	p.addIf(p.needsSnapshot() || p.startsDowngrade() || p.dropsHistoryByDefault(), SaveSnapshot)
	p.addReplacements()
	p.addForAll(WriteHosts, func(n *Node) bool { return n.hostsDiffer(p.Nodes, p.Report, p.Options.Prune) })
	p.addDeadRemovals()
	p.addIf(p.startsDowngrade(), StartDowngrade)
	p.addUpdates()
	p.addIf(p.endsDowngrade(), EndDowngrade)
	p.addHealthyRemovals()
	p.addRights()
	p.addMemberRevocations()
	p.addEndConnections()
	p.addEndOfRights()
	p.addWithheldRights()
	p.addAgents()
	p.addIf(p.uploadsAfterDowngrade(), AwaitUpload)
	return nil
}

// isBlankVoter reports whether the member counts as a voter that is down, and lacks only this run's update to join again.
func (p *Plan) isBlankVoter(n *Node) bool {
	return p.Report.Quorum && p.Report.Member(n.Name).Votes && n.Unreachable == nil && !n.State.HasData && !n.IsHeld() &&
		n.wholeUpdate(p.Report).Restart == Restart
}

// planAcceptOnly records the operator's choice between two clusters. No member is
// updated until those of the other have been reset.
func planAcceptOnly(facts Facts, options Options) *Plan {
	nodes, report := facts.Nodes, facts.Report
	p := &Plan{Steps: []Step{{Kind: AcceptCluster}}, Facts: facts, Options: options}
	for _, m := range report.Foreign() {
		p.Note("%s is in another cluster, whose writes are given up by %s", m.Name, report.Hint("member reset", m.Name))
	}
	due, _ := p.Access.Surplus()
	differs := func(n *Node) bool {
		return len(n.filesUpdate(n.isDue, true).Files.Items) > 0 || LacksRevocations(n.State, p.Access.Refused)
	}
	// Two clusters cannot be asked for their roles.
	if len(due) > 0 || p.Cluster.HasLimits() || slices.ContainsFunc(nodes.Reached(), differs) {
		p.Missed = append(p.Missed, problem.New("no member was updated, and no access was revoked or checked, because they are in more than one cluster",
			"reset the members of the other cluster, and apply again"))
	}
	return p
}

func checkNoRestore(nodes Nodes, report *health.Report) error {
	for _, n := range nodes.Reached() {
		if n.State.Hold.IsRestore() && !report.Quorum {
			return problem.New(n.Name+" is held by a restore that has not finished",
				"run "+report.Hint("status")+" for the remedy")
		}
	}
	return nil
}

func checkMachines(nodes Nodes) error {
	for _, n := range nodes.Reached() {
		if err := cmp.Or(n.checkFiles(), n.checkPull()); err != nil {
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
	if p.needsCAFirst(n) {
		if !n.Requirements(n.State.Pending).Address().SwitchesNetwork() {
			after.State.Pending = nil
		}
		after.assume(n.WidenedBundle())
	}
	if p.needsCertificatesFirst(n) {
		after.assume(n.LeafFiles()...)
	}
	return after.Update(p.Report)
}

func (p *Plan) addForAll(kind Kind, needs func(*Node) bool) {
	step := Step{Kind: kind}
	for _, n := range p.Nodes.Reached().Where(needs) {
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
	halfDone := slices.ContainsFunc(p.Nodes, func(n *Node) bool { return n.Running.Minor == p.Cluster.Etcd.Version.Minor })
	return p.upgrading() != nil && (p.Report.Quorum || !halfDone) ||
		p.Options.Prune && p.Report.UpgradesOnPrune
}

// upgrading is a member that this run moves to a newer series, or nil.
func (p *Plan) upgrading() *Node {
	for _, n := range p.Nodes.Reached() {
		if n.Upgrades() && n.postponed == nil {
			return n
		}
	}
	return nil
}

func (p *Plan) addUpdates() {
	var steps []Step
	for _, n := range p.Nodes.Reached() {
		if update := p.updateOf(n); !update.isEmpty() {
			steps = append(steps, Step{Kind: UpdateMember, Members: []string{n.Name}, Update: update})
		}
	}
	slices.SortStableFunc(steps, func(a, b Step) int { return slices.Compare(p.rank(a), p.rank(b)) })
	p.Steps = append(p.Steps, steps...)
}

// rank sorts updates: first what costs nothing, and what may bring a member back.
func (p *Plan) rank(step Step) []int {
	n, seen := p.Nodes.Named(step.Members[0]), p.Report.Member(step.Members[0])
	later := []bool{
		step.Update.MayStopEtcd(),
		!p.blankVotersFirst || !p.isBlankVoter(n),
		// It will join as soon as it can, so the cluster should be what it expects by then.
		!n.State.HasData,
		seen.State == health.Voter,
		!p.Report.Quorum && n.ChangesPeerURL(),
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
	for _, n := range p.Nodes.Where(func(n *Node) bool { return len(n.reinstall()) > 0 }) {
		names = append(names, n.Name)
	}
	return sortedUnion(names)
}

// Covers reports whether a step of a later plan does nothing that this plan did not show.
func (p *Plan) Covers(later Step) bool {
	if later.revokes() {
		return p.coversRevocation(later)
	}
	return slices.ContainsFunc(p.Steps, func(shown Step) bool {
		return shown.Kind == later.Kind && containsAll(shown.Members, later.Members) && shown.Update.Covers(later.Update)
	})
}

// coversRevocation takes both kinds of step together: once a member's certificates
// have been freed, a later plan revokes them in its first step.
func (p *Plan) coversRevocation(later Step) bool {
	var members []string
	var entries credentials.Record
	for _, step := range p.Steps {
		if step.revokes() {
			members, entries = append(members, step.Members...), credentials.Merge(entries, step.Revokes)
		}
	}
	return containsAll(members, later.Members) &&
		!slices.ContainsFunc(later.Revokes, func(e credentials.Entry) bool { return entries.StateOf(e) == "" })
}

func (s Step) revokes() bool { return s.Kind == Revoke || s.Kind == RevokeMembers }

// Remaining leaves out the steps for all members that have been done, and refuses
// any step that the user has not seen.
func (p *Plan) Remaining(shown *Plan, done []Step) ([]Step, error) {
	var steps []Step
	for _, step := range p.Steps {
		forAll := step.Kind != UpdateMember && step.Kind != RemoveMember
		if forAll && (&Plan{Steps: done}).Covers(step) {
			continue
		}
		if !shown.Covers(step) {
			return nil, problem.New("the run stopped, because it now needs a step that its plan did not show:\n  "+
				p.describe(step),
				"run `etcdgen apply` again, and review the new plan")
		}
		steps = append(steps, step)
	}
	return steps, nil
}
