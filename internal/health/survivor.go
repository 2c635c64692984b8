package health

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// bestSurvivor is the member from whose data a restore loses the fewest writes:
// the one that knows the most log entries to be committed, among the least damaged.
// It is false if no member is known to have the cluster's data.
func (r *Report) bestSurvivor() (best Member, ok bool) {
	survivors := r.Where(func(m Member) bool { return m.hasDatabase && !m.Foreign })
	if len(survivors) == 0 {
		return best, false
	}
	rank := func(m Member) []uint64 {
		return []uint64{count(m.failure != observed.CorruptDatabase), count(!r.HasCorruptAlarm(m)), count(m.isIntact()), m.CommitIndex}
	}
	return slices.MaxFunc(survivors, func(a, b Member) int { return slices.Compare(rank(a), rank(b)) }), true
}

// HasCorruptAlarm reports whether etcd has found that the member's data differs. No copy should be taken from it.
func (r *Report) HasCorruptAlarm(m Member) bool {
	return m.ID != 0 && slices.Contains(r.Alarms, observed.Alarm{Kind: Corrupt, MemberID: m.ID})
}

// isIntact reports whether the member is known to have data of the cluster that etcd can start from.
func (m Member) isIntact() bool { return m.ClusterID != 0 && !m.Foreign && !m.isCorrupt() }

func (m Member) failsHashCheck() bool { return m.failure == observed.HashMismatch }

// hasLostData reports whether the member's machine shows that it has no such data. Silence proves nothing.
func (a *assessment) hasLostData(name string) bool {
	machine, inspected := a.evidence.Machines[name]
	return inspected && !machine.Unmounted && !a.Member(name).isIntact()
}

// addQuorumFault says why no member of the cluster serves, and what brings it back.
func (a *assessment) addQuorumFault() {
	if a.evidence.ExpiredSecrets && a.staleSecrets() == "" {
		a.add(run(fixCluster, "", "the certificates in the secrets file have expired",
			a.command("certs renew"), ", and then "+a.Hint("apply")))
	}
	if a.Quorum {
		return
	}
	best, hasSurvivor := a.bestSurvivor()
	switch {
	case len(a.heldByRestore()) > 0:
		a.add(a.restoreFault())
	case a.CannotAuthenticate:
		a.add(a.authenticationFault())
	case a.Undecided:
	case hasSurvivor:
		a.Survivor = best.Name
		fault := a.lostQuorumFault(best)
		a.add(fault)
		a.needsRestore = fault.priority == fixCluster
	case a.Recorded.ID != 0 && !a.Split && a.everyMember(a.hasLostData):
		a.needsRestore = true
		a.add(advise(fixCluster, "", fmt.Sprintf("no member has the data of the recorded cluster %s", a.Recorded.ID),
			"run "+a.RestoreHint()+"; the writes since that snapshot are lost"))
	}
}

func (a *assessment) everyMember(test func(name string) bool) bool {
	return len(a.Where(func(m Member) bool { return m.InFile && !test(m.Name) })) == 0
}

func (a *assessment) authenticationFault() Fault {
	const cause = "etcdgen cannot authenticate to the members, which may well have a quorum"
	if stale := a.staleSecrets(); stale != "" {
		return advise(fixCluster, "", cause+"; "+stale,
			"get the current secrets file; only if it is lost, run "+a.Hint("apply", "--allow-older-secrets"))
	}
	return advise(investigate, "", cause, "fix the members' certificates, which by themselves call for no restore")
}

func (a *assessment) lostQuorumFault(best Member) Fault {
	cause := "the cluster has no quorum; the best survivor is " + best.Name
	if best.CommitIndex > 0 {
		cause += fmt.Sprintf(", at commit index %d", best.CommitIndex)
	}
	if a.HasCorruptAlarm(best) {
		cause += ", but the alarm " + Corrupt + " is raised for it"
	}
	if other := first(a.Members, Member.failsHashCheck); other.Name != "" {
		cause += ", but a member's data may be corrupt, since " + other.Name + " has failed etcd's hash check"
	}
	restore := a.command("restore", "--from-member", best.Name)
	loses := ", which loses any write that had not reached " + best.Name
	lost, forGood := a.lostVoters(best)
	// While another cluster serves, a restore would discard its writes too.
	if !forGood || a.OtherServes() {
		return advise(investigate, "", cause,
			"bring a majority of the voters back; only if they are lost for good, run "+problem.Command(restore)+loses)
	}

	cause += "; the data of " + strings.Join(lost, ", ") + " is gone or corrupt"
	intact := a.Where(Member.isIntact)
	inspected := func(name string) bool { _, ok := a.evidence.Machines[name]; return ok }
	mayBeAhead := func(m Member) bool { return m.CommitIndex == 0 && !a.isLearner(best, m) }
	switch {
	case best.failure == observed.CorruptDatabase, a.HasCorruptAlarm(best):
		return advise(fixCluster, "", cause,
			"run "+a.RestoreHint()+"; the writes since that snapshot are lost")
	case !a.everyMember(inspected), len(intact) > 1 && slices.ContainsFunc(intact, mayBeAhead):
		return advise(investigate, "", cause,
			"start the other members first, since one may have later writes; then run "+problem.Command(restore)+loses)
	}
	return run(fixCluster, "", cause, restore, loses)
}

// peersOf is the member list as a survivor has it, or nil if it gave none.
func (a *assessment) peersOf(survivor Member) []observed.Peer {
	peers := a.evidence.Machines[survivor.Name].Diagnosis.Peers
	for _, answer := range a.answers {
		if answer.Member == survivor.Name && answer.Members != nil {
			peers = nil
			for _, m := range answer.Members {
				peers = append(peers, *m)
			}
		}
	}
	return peers
}

func (a *assessment) isLearner(survivor, m Member) bool {
	return slices.ContainsFunc(a.peersOf(survivor), func(p observed.Peer) bool { return p.Name == m.Name && p.IsLearner })
}

// lostVoters lists the voters that have lost their data, and tells whether the rest are too few for a quorum.
func (a *assessment) lostVoters(best Member) (lost []string, forGood bool) {
	var voters []string
	for _, peer := range a.peersOf(best) {
		if !peer.IsLearner {
			voters = append(voters, peer.Name)
		}
	}
	// Without the list, members of the file may never have been voters. Only the loss of all is certain.
	if len(voters) == 0 {
		for _, m := range a.cluster.Members {
			lost = append(lost, m.Name)
		}
		return lost, a.everyMember(a.hasLostData)
	}
	lost = slices.DeleteFunc(slices.Clone(voters), func(name string) bool { return !a.hasLostData(name) })
	return lost, len(voters)-len(lost) < Majority(len(voters))
}
