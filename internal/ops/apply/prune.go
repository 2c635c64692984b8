package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/membership"
	"github.com/etcdgen/etcdgen/internal/problem"
)

func (p *Plan) unlisted(serving bool) []health.Member {
	return p.report.Where(func(m health.Member) bool {
		return p.options.Prune && !m.InFile && (m.State == health.Voter) == serving
	})
}

// addDeadRemovals come before the updates, since a member that is down counts against the quorum.
func (p *Plan) addDeadRemovals() {
	for _, m := range p.unlisted(false) {
		p.Steps = append(p.Steps, Step{Kind: RemoveMember, Members: []string{m.Name}})
	}
}

// addHealthyRemovals come after them, and leave as many healthy voters as the file has members.
func (p *Plan) addHealthyRemovals() {
	willVote := p.nodes.where(func(n *Node) bool {
		return p.report.Member(n.Name).State == health.Voter ||
			n.Unreachable == nil && (!n.isHeld() || p.updateOf(n).LiftHold)
	})
	healthy := p.unlisted(true)
	voters := len(willVote) + len(healthy)
	for _, m := range healthy {
		err := cmp.Or(checkAllVote(m, p.nodes, func(n *Node) bool { return slices.Contains(willVote, n) }),
			checkEnoughVoters(m.Name, voters-1, len(p.nodes)))
		if err != nil {
			p.note("%s is not in the file, and stays until the members that replace it vote", m.Name)
			p.Missed = append(p.Missed, err)
			continue
		}
		voters--
		p.Steps = append(p.Steps, Step{Kind: RemoveMember, Members: []string{m.Name}})
	}
}

func checkEnoughVoters(leaving string, left, wanted int) error {
	if left >= wanted {
		return nil
	}
	return problem.New(fmt.Sprintf("%s was not removed: that would leave %d of the %d voters that the file asks for",
		leaving, left, wanted),
		"bring up the file's other members, and run `etcdgen apply --prune` again")
}

func (e *executor) remove(ctx context.Context, name string) error {
	// Those that are to take its place come first.
	if err := e.waitForStarted(ctx); err != nil {
		return err
	}
	leaving := e.report.Member(name)
	err := e.progress.Wait(ctx, func() error {
		// It may have come back since the plan was made.
		report := e.etcd.Observe(ctx)
		if report.Member(name).State != health.Voter {
			return nil
		}
		votes := func(n *Node) bool { return report.Member(n.Name).State == health.Voter }
		return cmp.Or(checkAllVote(leaving, e.nodes, votes), checkEnoughVoters(name, len(report.Serving())-1, len(e.nodes)))
	})
	if err != nil {
		return err
	}
	return membership.Remove(ctx, e.machines, e.etcd, e.progress, leaving)
}
