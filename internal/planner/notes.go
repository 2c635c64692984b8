package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// Note adds to what the plan says besides its steps.
func (p *Plan) Note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// miss adds to what the run leaves undone, unless that is there already.
func (p *Plan) miss(err error) {
	if !slices.ContainsFunc(p.Missed, func(other error) bool { return other.Error() == err.Error() }) {
		p.Missed = append(p.Missed, err)
	}
}

func (p *Plan) addNotes() {
	for _, n := range p.Nodes {
		p.addNotesOn(n)
	}
	for _, m := range p.Report.Where(func(m health.Member) bool { return !m.InFile && !p.Options.Prune }) {
		if m.Old {
			p.Note("%s is an old member; once the clients use the new ones, --prune removes it", m.Name)
		} else {
			p.Note("%s is in the cluster but not in the file; --prune removes it", m.Name)
		}
	}
	if p.Options.NewCluster && p.Report.Recorded.ID != 0 {
		p.Note("the machines will found a new, empty cluster in place of %s", p.Report.Recorded.ID)
	}
	if names := p.Access.newClients; len(names) > 0 {
		p.Note("with neither read nor write, these clients have full access: %s", strings.Join(names, ", "))
	}
	if p.Cluster.LiveBoot() && slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Kind == UpdateMember }) {
		p.Note("the members boot live, and have what the boot server hands out from their next boot on; keep that up to date")
	}
	if first := p.Nodes[0]; len(p.Nodes) > 1 && slices.ContainsFunc(p.Nodes.Reached(), p.outdatesUserData) {
		p.Note("refresh the stored user-data of every member. Reinstalled from user-data that lists only itself, "+
			"%s would found a second cluster wherever the others cannot reach it "+
			"at its old port and with its old CA",
			first.Name)
	}
	pauses := func(s Step) bool {
		return (s.Update.Restart == Restart || s.Kind == EndConnections) && p.Report.Quorum &&
			p.Report.Member(s.Members[0]).Votes && p.Report.CheckStop(s.Members[0]) != nil
	}
	switch {
	case !slices.ContainsFunc(p.Steps, pauses):
	case p.Report.HasNoFaultTolerance():
		p.Note("with fewer than three voters, the cluster does not serve while one restarts")
	case p.Options.AllowPause:
		p.Note("with a voter down, the cluster does not serve while another restarts")
	}
}

// outdatesUserData reports whether the run grows the cluster from one member, or changes what
// lets a machine booted from earlier user-data hear from the others.
func (p *Plan) outdatesUserData(n *Node) bool {
	leaf := n.serverCertificate()
	growsFromOne := !strings.Contains(n.State.Cluster[member.MembersVar], ",")
	changesIssuer := leaf != nil && !isIssuerOf(leaf)(n.Issuer)
	dropsCA := n.WidenedBundle() != n.wanted(member.CACert)
	// Such user-data founds nothing by itself.
	if n.State.Installed[member.ClusterVar] != "" {
		return false
	}
	return n.State.HasData && (growsFromOne || changesIssuer || dropsCA || n.ChangesPeerURL())
}

// isNotUpYet reports whether the member has never joined, and nothing answers for it.
func (p *Plan) isNotUpYet(n *Node) bool {
	return observed.IsAbsent(n.Unreachable) && p.Report.Member(n.Name).State == health.Unjoined
}

func (p *Plan) addNotesOn(n *Node) {
	notUpYet := p.isNotUpYet(n) && !p.Options.Wait
	restarts := func(s Step) bool { return s.Update.Restart == Restart && slices.Contains(s.Members, n.Name) }
	switch {
	case notUpYet && p.Cluster.FindsAddresses():
		p.Note("ssh does not find %s at %s; once it does, apply again", n.Name, p.Cluster.SSHHost(n.Member))
	case notUpYet && p.Cluster.Certs.Delivery == spec.Push:
		p.Note("%s is not up yet; it will need an apply for its keys", n.Name)
	case notUpYet:
		p.Note("%s is not up yet; boot it from its config", n.Name)
	case n.Unreachable != nil:
		p.Note("%s cannot be reached, and is left out", n.Name)
		if p.Missed = append(p.Missed, n.Unreachable); n.stop != nil {
			p.miss(stopError(n, p.Report))
		}
		if len(p.refused()) > 0 {
			p.miss(problem.New(n.Name+" accepts any certificate that was revoked while it was away", "apply again as soon as it is back"))
		}
	case n.stop != nil:
		p.Note("%s %s; it stays stopped until %s", n.Name, n.stop, p.Report.Hint("member start", n.Name))
	case p.Cluster.LacksAddress(n.Member):
		p.Note("%s has found no private address, and goes on waiting", n.Name)
		p.Missed = append(p.Missed, problem.New(n.Name+" has found no private address",
			"see `journalctl -u etcd-metadata` on it, and apply again once it has one"))
	case n.IsHeld() && !n.hasStaleHold(p.Report):
		p.Note("%s is %s", n.Name, n.State.Hold)
	case !n.State.Active && !n.shouldStart(p.Report):
		p.Note("%s is stopped and not in the cluster; `etcdgen member reset %s %[1]s` has it join again",
			n.Name, p.Cluster.File)
	case p.Report.Quorum && p.Report.Member(n.Name).State == health.Unhealthy && !slices.ContainsFunc(p.Steps, restarts):
		p.Note("%s does not serve; %s says why", n.Name, p.Report.Hint("status"))
	}
	if n.Unreachable == nil && n.FoundIP.IsValid() && n.State.AddressOf(n.Member) != n.FoundIP {
		p.Note("%s has found the address %s", n.Name, n.FoundIP)
	}
	if n.Unreachable == nil {
		p.addFileNotes(n)
	}
	if len(n.reinstall()) > 0 {
		p.Note("%s needs a reinstall: %s", n.Name, strings.Join(n.reinstall(), "; "))
	}
}
