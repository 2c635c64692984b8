package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/spec"
)

func (p *Plan) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

func (p *Plan) addNotes() {
	for _, n := range p.nodes {
		p.addNotesOn(n)
	}
	for _, m := range p.report.Where(func(m health.Member) bool { return !m.InFile && !p.options.Prune }) {
		p.note("%s is in the cluster but not in the file; --prune removes it", m.Name)
	}
	restartsVoter := func(s Step) bool { return s.Update.Restart == Restart && p.report.Member(s.Members[0]).Votes }
	if p.report.HasNoFaultTolerance() && slices.ContainsFunc(p.Steps, restartsVoter) {
		p.note("with fewer than three voters, the cluster does not serve while one restarts")
	}
}

func (p *Plan) addNotesOn(n *Node) {
	notUpYet := fleet.IsAbsent(n.Unreachable) && p.report.Member(n.Name).State == health.Unjoined
	switch {
	case notUpYet && p.cluster.Certs.Delivery == spec.Push:
		p.note("%s is not up yet; it will need an apply for its keys", n.Name)
	case notUpYet:
		p.note("%s is not up yet; boot it from its config", n.Name)
	case n.Unreachable != nil:
		p.note("%s cannot be reached, and is left out", n.Name)
		p.Missed = append(p.Missed, n.Unreachable)
	case n.isHeld():
		p.note("%s is %s", n.Name, n.State.Hold)
	case !n.State.Active && p.updateOf(n).Restart != Restart:
		p.note("%s is stopped, and stays so; `systemctl start etcd-member` on it starts it", n.Name)
	}
	if len(n.Reinstall) > 0 {
		p.note("%s needs a reinstall: %s", n.Name, strings.Join(n.Reinstall, "; "))
	}
}
