package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

func (p *Plan) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// miss adds to what the run leaves undone, unless that is there already.
func (p *Plan) miss(err error) {
	if !slices.ContainsFunc(p.Missed, func(other error) bool { return other.Error() == err.Error() }) {
		p.Missed = append(p.Missed, err)
	}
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
	if p.options.NewCluster && p.report.Recorded.ID != 0 {
		p.note("the machines will found a new, empty cluster in place of %s", p.report.Recorded.ID)
	}
	if names := p.options.access.newClients; len(names) > 0 {
		p.note("with neither read nor write, these clients have full access: %s", strings.Join(names, ", "))
	}
	if p.cluster.LiveBoot() && slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Kind == UpdateMember }) {
		p.note("the members boot live, and have what the boot server hands out from their next boot on; keep that up to date")
	}
	if first := p.nodes[0]; len(p.nodes) > 1 && slices.ContainsFunc(p.nodes.reached(), p.outdatesUserData) {
		p.note("refresh the stored user-data of every member. Reinstalled from user-data that lists only itself, "+
			"%s would found a second cluster wherever the others cannot reach it "+
			"at its old port and with its old CA",
			first.Name)
	}
	pauses := func(s Step) bool {
		return (s.Update.Restart == Restart || s.Kind == EndConnections) && p.report.Quorum &&
			p.report.Member(s.Members[0]).Votes && p.report.CheckStop(s.Members[0]) != nil
	}
	switch {
	case !slices.ContainsFunc(p.Steps, pauses):
	case p.report.HasNoFaultTolerance():
		p.note("with fewer than three voters, the cluster does not serve while one restarts")
	case p.options.AllowPause:
		p.note("with a voter down, the cluster does not serve while another restarts")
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
	if n.State.Installed[member.ClusterVar] != "" {
		return false
	}
	return n.State.HasData && (growsFromOne || changesIssuer || dropsCA || n.changesPeerURL())
}

// isNotUpYet reports whether the member has never joined, and nothing answers for it.
func (p *Plan) isNotUpYet(n *Node) bool {
	return fleet.IsAbsent(n.Unreachable) && p.report.Member(n.Name).State == health.Unjoined
}

func (p *Plan) addNotesOn(n *Node) {
	notUpYet := p.isNotUpYet(n) && !p.options.Wait
	switch {
	case notUpYet && p.cluster.FindsAddresses():
		p.note("ssh does not find %s at %s; once it does, apply again", n.Name, p.cluster.SSHHost(n.Member))
	case notUpYet && p.cluster.Certs.Delivery == spec.Push:
		p.note("%s is not up yet; it will need an apply for its keys", n.Name)
	case notUpYet:
		p.note("%s is not up yet; boot it from its config", n.Name)
	case n.Unreachable != nil:
		p.note("%s cannot be reached, and is left out", n.Name)
		p.Missed = append(p.Missed, n.Unreachable)
		if len(p.refused()) > 0 {
			p.miss(problem.New(n.Name+" accepts any certificate that was revoked while it was away", "apply again as soon as it is back"))
		}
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
