package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/access/ssh"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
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
		if m.Old {
			p.note("%s is an old member; once the clients use the new ones, --prune removes it", m.Name)
		} else {
			p.note("%s is in the cluster but not in the file; --prune removes it", m.Name)
		}
	}
	if p.allBlank && p.report.Recorded.ID != 0 && p.cluster.Etcd.Bootstrap {
		p.note("no machine has data, so they will found a new, empty cluster in place of %s; "+
			"to get its data back, run `etcdgen restore` instead", p.report.Recorded.ID)
	}
	if first := p.nodes[0]; len(p.nodes) > 1 && slices.ContainsFunc(p.nodes.reached(), p.outdatesUserData) {
		p.note("refresh the stored user-data of every member. Reinstalled from user-data that lists only itself, "+
			"%s would found a second cluster wherever the others cannot reach it "+
			"at its old port and with its old CA",
			first.Name)
	}
	restartsVoter := func(s Step) bool { return s.Update.Restart == Restart && p.report.Member(s.Members[0]).Votes }
	if p.report.HasNoFaultTolerance() && slices.ContainsFunc(p.Steps, restartsVoter) {
		p.note("with fewer than three voters, the cluster does not serve while one restarts")
	}
}

// outdatesUserData reports whether the run grows the cluster from one member, or changes what
// lets a machine booted from earlier user-data hear from the others.
func (p *Plan) outdatesUserData(n *Node) bool {
	leaf := n.serverCertificate()
	growsFromOne := !strings.Contains(n.State.Cluster[member.MembersVar], ",")
	changesIssuer := leaf != nil && !isIssuerOf(leaf)(n.Issuer)
	dropsCA := n.widenedBundle() != n.wanted(member.CACert)
	// Such user-data founds nothing by itself.
	if p.cluster.FindsAddresses() && n.State.Installed[member.ClusterVar] != "" {
		return false
	}
	return n.State.HasData && (growsFromOne || changesIssuer || dropsCA || n.changesPeerURL())
}

func (p *Plan) addNotesOn(n *Node) {
	notUpYet := fleet.IsAbsent(n.Unreachable) && p.report.Member(n.Name).State == health.Unjoined
	switch {
	case notUpYet && p.cluster.FindsAddresses():
		p.note("ssh does not find %s at %s; once it does, apply again", n.Name, ssh.HostOf(p.cluster, n.Member))
	case notUpYet && p.cluster.Certs.Delivery == spec.Push:
		p.note("%s is not up yet; it will need an apply for its keys", n.Name)
	case notUpYet:
		p.note("%s is not up yet; boot it from its config", n.Name)
	case n.Unreachable != nil:
		p.note("%s cannot be reached, and is left out", n.Name)
		p.Missed = append(p.Missed, n.Unreachable)
	case p.cluster.LacksAddress(n.Member):
		p.note("%s has found no private address, and goes on waiting", n.Name)
		p.Missed = append(p.Missed, problem.New(n.Name+" has found no private address",
			"see `journalctl -u etcd-metadata` on it, and apply again once it has one"))
	case n.isHeld() && !n.hasStaleHold(p.report):
		p.note("%s is %s", n.Name, n.State.Hold)
	case !n.State.Active && !n.shouldStart(p.report):
		p.note("%s is stopped and not in the cluster; `etcdgen member reset %s %[1]s` has it join again",
			n.Name, p.cluster.File)
	}
	if n.Unreachable == nil && n.FoundIP.IsValid() && n.State.AddressOf(n.Member) != n.FoundIP {
		p.note("%s has found the address %s", n.Name, n.FoundIP)
	}
	p.addButaneNotes(n)
	if len(n.reinstall()) > 0 {
		p.note("%s needs a reinstall: %s", n.Name, strings.Join(n.reinstall(), "; "))
	}
}
