package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/problem"
)

func (p *Plan) toRemove(serving bool) []health.Member {
	return p.Report.Where(func(m health.Member) bool {
		return p.Options.Prune && !m.InFile && (m.State == health.Voter) == serving
	})
}

// addDeadRemovals come before the updates, since a member that is down counts against the quorum.
func (p *Plan) addDeadRemovals() {
	for _, m := range p.toRemove(false) {
		p.Steps = append(p.Steps, Step{Kind: RemoveMember, Members: []string{m.Name}})
	}
}

// addHealthyRemovals come after them, and leave as many healthy voters as the file has members.
func (p *Plan) addHealthyRemovals() {
	willVote := p.Nodes.Where(func(n *Node) bool {
		return p.Report.Member(n.Name).State == health.Voter ||
			n.Unreachable == nil && (!n.IsHeld() || p.updateOf(n).LiftHold)
	})
	healthy := p.toRemove(true)
	voters := len(willVote) + len(healthy)
	for _, m := range healthy {
		err := cmp.Or(CheckAllVote(m, p.Nodes, func(n *Node) bool { return slices.Contains(willVote, n) }),
			CheckEnoughVoters(m.Name, voters-1, len(p.Nodes)))
		if err != nil {
			p.Note("%s is not in the file, and stays until the members that replace it vote", m.Name)
			p.Missed = append(p.Missed, err)
			continue
		}
		voters--
		p.Steps = append(p.Steps, Step{Kind: RemoveMember, Members: []string{m.Name}})
	}
}

func CheckEnoughVoters(leaving string, left, wanted int) error {
	if left >= wanted {
		return nil
	}
	return problem.New(fmt.Sprintf("%s was not removed: that would leave %d of the %d voters that the file asks for",
		leaving, left, wanted),
		"bring up the file's other members, and run `etcdgen apply --prune` again")
}
