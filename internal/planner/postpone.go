package planner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/delivery"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// withoutRestart is the part of an update that a member can get while it may not restart.
func (n *Node) withoutRestart(u Update) Update {
	moves := n.willListenElsewhere(u)
	waits := func(path string) bool {
		required := n.Requirements([]string{path})[0]
		return required.Restart == member.RestartAlways || required.Address != "" && moves || isOwnTLSPath(path) && !n.takesLeavesAlone(u)
	}
	// The user's files may depend on each other, so they come together or not at all.
	users := len(u.Units) == 0 &&
		!slices.ContainsFunc(u.Files.Items, func(item delivery.Item) bool { return item.Owner == member.ByUser && waits(item.Path) })
	part := n.filesUpdate(func(path string) bool { return n.isDue(path) && !waits(path) }, users)
	part.LiftHold = u.LiftHold && n.State.Active
	if n.OwesRestart() || part.Files.Unfinished {
		part.Resumed, part.Changed, part.Files.Unfinished = nil, n.Requirements(part.paths()), true
	}
	if part.Changed.Address() == member.FindAddress {
		part.Restart = RestartIfAddressChanges
	}
	return part
}

// takesLeavesAlone reports whether the new certificates suit the etcd that runs now.
func (n *Node) takesLeavesAlone(u Update) bool {
	have, want := n.serverCertificate(), certs.Certificates(n.wanted(member.ServerCert).Content)
	if have == nil || len(want) == 0 {
		return false
	}
	return n.trustsIssuer() && !n.ChangesPeerURL() && u.PeerURL == "" && n.State.Name() == n.Name &&
		(!n.willListenElsewhere(u) || containsAll(namesOf(want[0]), namesOf(have)))
}

// OwesRestart reports whether an unfinished run has left the member a change that only a restart completes.
func (n *Node) OwesRestart() bool {
	pending := n.Requirements(n.State.Pending)
	return len(n.State.PendingUnits) > 0 || pending.Restart() == member.RestartAlways ||
		len(pending) > 0 && n.HasNewListenAddresses()
}

// addPostponed says what is left on the members that may not restart, and why they may not.
func (p *Plan) addPostponed() {
	var lines []string
	var reasons []error
	for _, n := range p.Nodes.Where(func(n *Node) bool { return n.postponed != nil }) {
		left := p.leftOn(n)
		p.Note("%s is not restarted, which leaves %s", n.Name, left)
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
		hint += "; to restart them now, and have the cluster pause meanwhile, run " + p.Report.Hint("apply", "--allow-pause")
	}
	p.miss(problem.New("this is left, since it takes a restart:\n  "+strings.Join(lines, "\n  "), hint))
	for _, reason := range reasons {
		p.miss(reason)
	}
}

func (p *Plan) leftOn(n *Node) string {
	whole, part := n.wholeUpdate(p.Report), n.Update(p.Report)
	var left []string
	for _, file := range whole.Changed {
		if !part.Touches(file.Path) && !slices.Contains(left, file.Path) {
			left = append(left, file.Path)
		}
	}
	for _, unit := range whole.Units {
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
