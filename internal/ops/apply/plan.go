package apply

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Kind is a kind of step.
type Kind string

// The kinds, in the order in which a plan has them; but a dead stray is removed before the updates.
const (
	// Revive delivers new leaves to all at once, to a cluster that cannot be asked.
	Revive   Kind = "revive"
	Pull     Kind = "pull"
	Snapshot Kind = "snapshot"
	Hosts    Kind = "hosts"
	Update   Kind = "update"
	Remove   Kind = "remove"
)

// A Step is one thing to do, to one member or to several at once.
type Step struct {
	Kind    Kind
	Members []string
	// Change is an update's.
	Change Change
}

// A Plan is what apply will do.
type Plan struct {
	Steps []Step
	// Notes are about what it leaves as it is.
	Notes []string
	// Missed are the members that it should have reached, and could not.
	Missed []error

	subjects []*Subject
	report   *health.Report
}

// NewPlan orders the steps, and refuses a run that would cost the quorum.
func NewPlan(c *spec.Cluster, subjects []*Subject, report *health.Report, prune bool) (*Plan, error) {
	if err := cmp.Or(report.CheckWhole(), checkMachines(subjects), checkVersions(c, subjects, report)); err != nil {
		return nil, err
	}
	p := &Plan{subjects: subjects, report: report}
	p.addForAll(Revive, func(s *Subject) bool {
		return !report.Quorum && s.State.HasData && s.TrustsIssuer && !s.moves() && len(p.changeOf(s).leaves()) > 0
	})
	p.addForAll(Pull, func(s *Subject) bool { return s.Cluster.Etcd.Image != s.State.Earlier["IMAGE"] })
	if p.startsUpgrade(c) {
		p.Steps = append(p.Steps, Step{Kind: Snapshot})
	}
	p.addForAll(Hosts, func(s *Subject) bool { return s.hostsDiffer(subjects, report, prune) })
	// A dead stray counts against the quorum, and a living one for it.
	p.addRemovals(prune, func(m health.Member) bool { return m.State != health.Voter })
	p.addUpdates()
	p.addRemovals(prune, func(m health.Member) bool { return m.State == health.Voter })
	p.addNotes(c, prune)
	return p, p.rehearse()
}

func checkMachines(subjects []*Subject) error {
	for _, s := range reached(subjects) {
		if s.State.Hold == remote.HeldForRestore {
			return problem.New(s.Name+" is held by a restore that has not finished", "run `etcdgen restore` again")
		}
		for _, other := range subjects {
			if other != s && s.IP.IsValid() && s.IP == other.State.Address() {
				return problem.New(fmt.Sprintf("%s is to get %s, which %s still has", s.Name, s.IP, other.Name), "move "+other.Name+" to a free address first, in an apply of its own")
			}
		}
	}
	return nil
}

func (p *Plan) changeOf(s *Subject) Change { return s.change(p.report.Member(s.Name)) }

func (p *Plan) addForAll(kind Kind, needs func(*Subject) bool) {
	step := Step{Kind: kind}
	for _, s := range reached(p.subjects) {
		if needs(s) {
			step.Members = append(step.Members, s.Name)
		}
	}
	if len(step.Members) > 0 {
		p.Steps = append(p.Steps, step)
	}
}

// startsUpgrade is false once a member runs the new series: the snapshot was taken before that.
func (p *Plan) startsUpgrade(c *spec.Cluster) bool {
	return slices.ContainsFunc(reached(p.subjects), (*Subject).upgrades) &&
		!slices.ContainsFunc(p.subjects, func(s *Subject) bool { return s.Running.Minor == c.Etcd.Version.Minor })
}

func (p *Plan) addRemovals(prune bool, test func(health.Member) bool) {
	for _, stray := range p.report.Where(func(m health.Member) bool { return prune && !m.InFile && test(m) }) {
		p.Steps = append(p.Steps, Step{Kind: Remove, Members: []string{stray.Name}})
	}
}

func (p *Plan) addUpdates() {
	var updates []Step
	for _, s := range reached(p.subjects) {
		if change := p.changeOf(s); !change.isEmpty() {
			updates = append(updates, Step{Update, []string{s.Name}, change})
		}
	}
	slices.SortStableFunc(updates, func(a, b Step) int { return slices.Compare(p.urgency(a), p.urgency(b)) })
	p.Steps = append(p.Steps, updates...)
}

// urgency sorts updates: first what costs nothing, and what may bring a member back.
func (p *Plan) urgency(step Step) []int {
	s, seen := find(p.subjects, step.Members[0]), p.report.Member(step.Members[0])
	later := []bool{
		step.Change.Restart,
		// It will join as soon as it can, so the cluster should be what it expects by then.
		!s.State.HasData,
		seen.State == health.Voter,
		!p.report.Quorum && s.moves(),
		len(step.Change.Pending) == 0,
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

// rehearse goes through the steps as if each succeeded, so that a run that would
// have to stop halfway does not begin.
func (p *Plan) rehearse() error {
	cluster := *p.report
	cluster.Members = slices.Clone(cluster.Members)
	for _, step := range p.Steps {
		switch {
		case step.Kind == Revive:
			return nil // nothing is known of the cluster until then
		case step.Kind == Snapshot && !cluster.Quorum:
			return cluster.NoQuorum()
		case step.Kind == Remove:
			if err := cluster.CheckRemoval(step.Members[0]); err != nil {
				return err
			}
			cluster.Members = slices.DeleteFunc(cluster.Members, func(m health.Member) bool { return m.Name == step.Members[0] })
		case step.Kind == Update && step.Change.Restart:
			s := find(p.subjects, step.Members[0])
			if err := mayRestart(s, p.subjects, &cluster); err != nil {
				return err
			}
			if !cluster.Quorum && s.State.HasData && bringsQuorum(p.subjects) {
				return nil // the quorum may be back after any restart
			}
			if seen := &cluster.Members[slices.Index(p.subjects, s)]; cluster.Quorum && seen.Votes && s.State.HasData {
				seen.State = health.Voter
			}
		}
	}
	return nil
}

func (p *Plan) addNotes(c *spec.Cluster, prune bool) {
	note := func(format string, args ...any) { p.Notes = append(p.Notes, fmt.Sprintf(format, args...)) }
	for _, s := range p.subjects {
		seen := p.report.Member(s.Name)
		switch {
		case s.Absent && seen.State == health.Unjoined && c.Certs.Delivery == spec.Push:
			note("%s is not up yet; it will need an apply for its keys", s.Name)
		case s.Absent && seen.State == health.Unjoined:
			note("%s is not up yet; boot it from its config", s.Name)
		case s.Unreached != nil:
			note("%s cannot be reached, and is left out", s.Name)
			p.Missed = append(p.Missed, s.Unreached)
		case s.State.Hold != "":
			note("%s is %s", s.Name, s.State.Hold)
		case !s.State.Active && !p.changeOf(s).Restart:
			note("%s is stopped, and stays so; `systemctl start etcd-member` on it starts it", s.Name)
		}
		if len(s.Reinstall) > 0 {
			note("%s needs a reinstall: %s", s.Name, strings.Join(s.Reinstall, "; "))
		}
	}
	for _, stray := range p.report.Where(func(m health.Member) bool { return !m.InFile && !prune }) {
		note("%s is in the cluster but not in the file; --prune removes it", stray.Name)
	}
	if p.report.HasNoSpare() && slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Change.Restart && p.report.Member(s.Members[0]).Votes }) {
		note("with fewer than three voters, the cluster does not serve while one restarts")
	}
}
