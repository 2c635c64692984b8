package planner

import (
	"maps"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// An Unlisted member is in the cluster and not in the file. Until it is removed it gets the revocation list too.
type Unlisted struct {
	health.Member
	// Unreachable says why State is unknown.
	Unreachable error
	State       observed.State
}

// owns also goes by the peer URL if etcd gives no name for the member, as for one that has never started.
func (u Unlisted) owns(e credentials.Entry) bool {
	if u.ListedAs != "" {
		return e.Member == u.ListedAs
	}
	return e.Holder == credentials.Holder{Member: u.Name} ||
		slices.ContainsFunc(e.Names, func(names credentials.Names) bool { return names.Peer == HostOf(u.PeerURL) })
}

// CheckRecorded fails if nothing could revoke the certificates of a member that leaves the cluster.
func CheckRecorded(record credentials.Record, leaving health.Member) error {
	if slices.ContainsFunc(record, Unlisted{Member: leaving}.owns) {
		return nil
	}
	return UnrecordedError(leaving.Name)
}

// UnrecordedError is that of [CheckRecorded].
func UnrecordedError(name string) error {
	return problem.New("the certificates of "+name+" are on no record, so they still work once it is removed", rotateHint)
}

// HasCertificateOf reports whether the member runs, or would, with one of the entry's certificates.
// Until new ones are committed, a rollback may bring back any that it had.
func (n *Node) HasCertificateOf(e credentials.Entry) bool {
	serials := credentials.Record{e}.Serials()
	mayReturn := slices.Contains(n.State.Pending, member.ServerCert) && e.Member != "" && e.Member == n.State.Earlier[member.NameVar]
	return n.State.HasData && (mayReturn || slices.ContainsFunc(slices.Collect(maps.Keys(certificatesOn(n.State))), serials.Has))
}

// MayRevoke reports whether no member of the cluster needs the entry's certificates.
func MayRevoke(e credentials.Entry, nodes Nodes, report *health.Report) bool {
	if e.Member == "" {
		return true
	}
	if !report.Quorum || slices.ContainsFunc(nodes, func(n *Node) bool { return n.HasCertificateOf(e) }) {
		return false
	}
	listed := report.Where(func(m health.Member) bool { return m.ListedAs == e.Member && !m.Old })
	n := nodes.Named(e.Member)
	return len(listed) == 0 || n != nil && n.Unreachable == nil
}

// neverFounded reports whether nothing can be in use, since there has never been a cluster.
func (p *Plan) neverFounded() bool {
	return p.AllBlank && p.Report.Recorded.ID == 0 && p.Cluster.Etcd.Join == nil && !p.Report.Quorum
}

// surplus divides what the file no longer gives by when it can be revoked.
func (p *Plan) surplus() (first, later, undecided credentials.Record) {
	due, undecided := p.Access.Surplus()
	if p.neverFounded() {
		return credentials.Merge(due, undecided), nil, nil
	}
	isFree := func(e credentials.Entry) bool {
		return p.AllBlank && p.Options.NewCluster || MayRevoke(e, p.Nodes, p.Report)
	}
	return due.Where(isFree), due.Where(func(e credentials.Entry) bool { return !isFree(e) }), undecided
}

// LacksRevocations reports whether a machine needs another list than it has.
func LacksRevocations(state observed.State, serials credentials.Serials) bool {
	list := state.Revocations
	return !list.Listed.HasAll(serials) || list.Damaged || list.Unkept || state.HasData && list.RefusesEveryone()
}

// refused are the serial numbers that the members refuse after the steps so far.
func (p *Plan) refused() credentials.Serials {
	serials := p.Access.Refused
	for _, step := range p.Steps {
		serials = credentials.Union(serials, step.Revokes.Serials())
	}
	return serials
}

// revokedOffline are those that `certs revoke` has recorded, and that the members have yet to hear of.
func (p *Plan) revokedOffline() credentials.Record {
	return p.Access.Record.Where(func(e credentials.Entry) bool {
		serials := credentials.Record{e}.Serials()
		return e.State == credentials.Revoked && len(serials) > 0 && !p.AllBlank &&
			!slices.ContainsFunc(p.Nodes.Reached(), func(n *Node) bool { return n.State.Revocations.Listed.HasAll(serials) })
	})
}

// addRevocations comes first, since it needs neither a restart nor a quorum.
func (p *Plan) addRevocations() {
	first, _, undecided := p.surplus()
	step := Step{Kind: Revoke, Revokes: credentials.Merge(first, p.revokedOffline())}
	serials := credentials.Union(p.refused(), first.Serials())
	for _, n := range p.Nodes.Reached() {
		if LacksRevocations(n.State, serials) {
			step.Members = append(step.Members, n.Name)
		}
	}
	for _, u := range p.Unlisted {
		if u.Unreachable == nil && LacksRevocations(u.State, serials) {
			step.Members = append(step.Members, u.Name)
		}
	}
	if len(step.Members)+len(first) > 0 {
		p.Steps = append(p.Steps, step)
	}
	for _, h := range undecided.Holders() {
		p.miss(problem.New(h.String()+" left the file before the cluster's first generation, and its certificates still work",
			"if it is still in use, list it again; if not, run "+revokeCommand(p.Cluster, h)))
	}
}

// addMemberRevocations comes after the updates and removals that free those certificates.
func (p *Plan) addMemberRevocations() {
	_, later, _ := p.surplus()
	step := Step{Kind: RevokeMembers, Revokes: later.Where(p.frees)}
	for _, h := range later.Where(func(e credentials.Entry) bool { return !p.frees(e) }).Holders() {
		// An unlisted member is reported as that.
		if seen := p.Report.Member(h.Member); seen.InFile || seen.Name == "" {
			p.miss(problem.New(h.String()+" has certificates that are due to be revoked, and a member may still need them",
				"apply again once the cluster has a quorum, and that machine can be updated"))
		}
	}
	if len(step.Revokes) == 0 {
		return
	}
	for _, n := range p.Nodes.Reached() {
		step.Members = append(step.Members, n.Name)
	}
	for _, u := range p.Unlisted {
		if u.Unreachable == nil && !p.removes(u.Name) {
			step.Members = append(step.Members, u.Name)
		}
	}
	p.Steps = append(p.Steps, step)
}

func (p *Plan) removes(name string) bool {
	return slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Kind == RemoveMember && s.Members[0] == name })
}

// frees reports whether the steps so far leave no member that needs the entry's certificates.
func (p *Plan) frees(e credentials.Entry) bool {
	holders := p.Nodes.Where(func(n *Node) bool { return n.HasCertificateOf(e) })
	if len(holders) == 0 {
		return p.removes(e.Member)
	}
	return p.Report.Quorum && !slices.ContainsFunc(holders, func(n *Node) bool {
		u := p.updateOf(n)
		return !u.Touches(member.ServerCert) || u.Files.Unfinished
	})
}

// hasOutdatedConnections reports whether, after the steps so far, the member may serve a certificate that is revoked.
func (p *Plan) hasOutdatedConnections(n *Node) bool {
	runs := n.State.HasData && n.State.Active
	outdated := runs && (n.State.Revocations.OutdatedConnections || !n.State.Revocations.Checked && len(p.refused()) > 0)
	for _, step := range p.Steps {
		switch {
		case !slices.Contains(step.Members, n.Name):
		case step.Kind == Revoke, step.Kind == RevokeMembers:
			outdated = runs
		case step.Update.Restart == Restart:
			runs, outdated = !n.IsHeld() || step.Update.LiftHold, false
		case step.Kind == EndConnections:
			outdated = false
		}
	}
	return outdated
}

func (p *Plan) addEndConnections() {
	p.addForAll(EndConnections, func(n *Node) bool {
		return n.postponed == nil && (!n.IsHeld() || p.updateOf(n).LiftHold) && p.hasOutdatedConnections(n)
	})
}

const rotateHint = "to end them, replace the CA with `etcdgen certs rotate`"

// addRevocationNotes tells of the certificates that the plan's revocations do not reach.
func (p *Plan) addRevocationNotes() {
	var revoked credentials.Record
	for _, step := range p.Steps {
		revoked = credentials.Merge(revoked, step.Revokes)
	}
	a := p.Access
	if len(revoked) > 0 && a.Secrets.HasUnrecorded() {
		p.Note("certificates from before a renewal by etcdgen's first release, and any that your own CA has signed elsewhere, "+
			"cannot be revoked; %s", rotateHint)
	}
	for _, h := range revoked.Holders() {
		if h.Member != "" && !a.HasNamesOf(h.Member) && len(a.Secrets.Earlier(a.Now)) > 0 {
			p.miss(problem.New("the names of "+h.String()+" are on no record, so its certificates of other renewals still work", rotateHint))
		}
	}
}

// addUnlistedNotes tells of the members that stay in the cluster against the file.
func (p *Plan) addUnlistedNotes() {
	for _, u := range p.Unlisted {
		if p.removes(u.Name) {
			if err := CheckRecorded(p.Access.Record, u.Member); err != nil {
				p.miss(err)
			}
			continue
		}
		cause := u.Name + " is in the cluster but not in the file, so it keeps its access, and any connections that it has open"
		if len(p.refused()) > 0 && (u.Unreachable != nil || !u.State.Revocations.Checked) {
			cause = u.Name + " is in the cluster but not in the file, so it keeps its access, and may accept revoked certificates"
		}
		p.miss(problem.New(cause, "list it again, or remove it with "+p.Report.Hint("apply", "--prune")))
	}
}

func (p *Plan) describeRevocation(step Step) string {
	who := strings.Join(step.Members, ", ")
	var names []string
	for _, h := range step.Revokes.Holders() {
		if slices.Contains(p.Cluster.Holders(), h) {
			names = append(names, "the earlier certificates of "+h.String())
		} else {
			names = append(names, h.String()+", which has left the file")
		}
	}
	lines := []string{who + ": deliver the revocation list, which stops new connections with no restart"}
	for _, name := range names {
		lines = append(lines, "revoke "+name)
	}
	if who == "" {
		return strings.Join(lines[1:], "\n     ")
	}
	return strings.Join(lines, "\n     ")
}

func revokeCommand(c *spec.Cluster, h credentials.Holder) string {
	return problem.Command([]string{"etcdgen", "certs", "revoke", c.File, h.Name()})
}
