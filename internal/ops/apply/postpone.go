package apply

import (
	"cmp"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// withoutRestart is the part of an update that a member can get while it may not restart.
func (n *Node) withoutRestart(u Update) Update {
	moves := n.willListenElsewhere(u)
	waits := func(path string) bool {
		required := n.requirements([]string{path})[0]
		isLeaf := isTLS(butane.File{Path: path})
		return required.Restart == member.RestartAlways || required.Address != "" && moves || isLeaf && !n.takesLeavesAlone(u)
	}
	part := Update{
		Write:    slices.DeleteFunc(slices.Clone(u.Write), func(file butane.File) bool { return waits(file.Path) }),
		Remove:   slices.DeleteFunc(slices.Clone(u.Remove), waits),
		LiftHold: u.LiftHold && n.State.Active,
	}
	// The Butane has one record, so it comes whole or not at all.
	if len(u.Butane.Units) == 0 && !slices.ContainsFunc(slices.Concat(u.Butane.Write, u.Butane.Remove), waits) {
		part.Butane = u.Butane
	}
	if !n.owesRestart() {
		part.Resumed = u.Resumed
	}
	part.Changed = n.requirements(slices.Concat(pathsOf(part.Write), part.Remove, part.Butane.Write, part.Butane.Remove, part.Resumed))
	if part.Changed.Address() == member.FindAddress {
		part.Restart = RestartIfAddressChanges
	}
	return part
}

// takesLeavesAlone reports whether the new certificates suit the etcd that runs now.
func (n *Node) takesLeavesAlone(u Update) bool {
	have, want := n.serverCertificate(), parseCertificates(n.wanted(member.ServerCert).Content)
	if have == nil || len(want) == 0 {
		return false
	}
	return n.trustsIssuer() && !n.changesPeerURL() && u.PeerURL == "" && n.State.Name() == n.Name &&
		(!n.willListenElsewhere(u) || containsAll(namesOf(want[0]), namesOf(have)))
}

// owesRestart reports whether an unfinished run has left the member a change that only a restart completes.
func (n *Node) owesRestart() bool {
	pending := n.requirements(n.State.Pending)
	return len(n.State.PendingUnits) > 0 || pending.Restart() == member.RestartAlways ||
		len(pending) > 0 && n.hasNewListenAddresses()
}

// addPostponed says what is left on the members that may not restart, and why they may not.
func (p *Plan) addPostponed() {
	var lines []string
	var reasons []error
	for _, n := range p.nodes.where(func(n *Node) bool { return n.postponed != nil }) {
		left := p.leftOn(n)
		p.note("%s is not restarted, which leaves %s", n.Name, left)
		lines = append(lines, n.Name+": "+left)
		// The same members are down for each.
		if !isPause(n.postponed) || !slices.ContainsFunc(reasons, isPause) {
			reasons = append(reasons, n.postponed)
		}
	}
	if len(lines) == 0 {
		return
	}
	hint := "apply again once they can restart"
	if slices.ContainsFunc(reasons, isPause) {
		hint += "; to restart them now, and have the cluster pause meanwhile, run " + p.report.Hint("apply", "--allow-pause")
	}
	p.miss(problem.New("this is left, since it takes a restart:\n  "+strings.Join(lines, "\n  "), hint))
	for _, reason := range reasons {
		p.miss(reason)
	}
}

func (p *Plan) leftOn(n *Node) string {
	whole, part := n.wholeUpdate(p.report), n.planUpdate(p.report)
	var left []string
	for _, file := range whole.Changed {
		if !part.touches(file.Path) && !slices.Contains(left, file.Path) {
			left = append(left, file.Path)
		}
	}
	for _, unit := range whole.Butane.Units {
		left = append(left, unit.Name)
	}
	if whole.PeerURL != "" {
		left = append(left, "its peer URL")
	}
	switch {
	case !p.hasOutdatedConnections(n):
	case n.State.Revocations.Checked:
		left = append(left, "open connections with revoked certificates")
	default:
		left = append(left, "revoked certificates, which its etcd does not check yet")
	}
	if p.rights != nil && slices.Contains(p.rights.EndWatches, n.Name) {
		left = append(left, "open watches on keys that a client has lost")
	}
	return cmp.Or(strings.Join(left, ", "), "its start")
}
