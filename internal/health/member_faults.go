package health

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// rejoins is the effect of a reset on a member whose writes the others have too.
const rejoins = "; it gets the data again from the others"

func (a *assessment) addFaultsOf(s subject) {
	if s.Old {
		a.add(a.oldMemberFault(s))
		return
	}
	if !s.InFile {
		a.add(a.unlistedFault(s))
		return
	}
	if s.Stopped != nil && !s.Foreign && !a.wasDropped(s) {
		a.add(a.stopFault(s))
		return
	}
	declared, _ := a.cluster.Member(s.Name) // endpoints come from the file
	dnsFault, misled := checkDNS(a.cluster, declared, s.answer)
	if misled {
		a.add(dnsFault)
	}
	if known := KnownAddress(a.cluster, declared, a.evidence.Machines); s.Replaced && known.IsValid() &&
		known != s.machine.Address() {
		a.add(advise(fixAccess, s.Name, fmt.Sprintf("ssh leads to its earlier machine, and not to the one at %s", known),
			"correct its sshHost, or your ssh config"))
		return
	}
	if fault, found := a.addressFault(declared); found && !s.Foreign {
		a.add(fault)
		return
	}
	fault, host, peerURL := a.faultOf(s), a.cluster.Host(declared), a.cluster.PeerURL(declared)
	switch {
	case misled && s.answer.Host == s.answer.Lookup && !s.Answered && s.leadsTo == nil: // the record says it all
	case fault.Cause != "":
		a.add(fault)
	case s.PeerURL != peerURL:
		cause := fmt.Sprintf("is at %s in the cluster, and at %s in the file", s.PeerURL, peerURL)
		a.add(act(applyFile, s.Name, cause, runApply, ""))
	case s.entry.Name != s.Name:
		a.add(act(applyFile, s.Name, "is named "+s.entry.Name+" in the cluster", runApply, ""))
	case s.answer.Certificate != nil && s.answer.Certificate.VerifyHostname(host) != nil:
		a.add(act(applyFile, s.Name, "serves a certificate that is not for "+host, runApply, ""))
	}
	if s.Hold != "" && s.machine.Active && !s.Foreign {
		cause := fmt.Sprintf("runs, but is on hold and would not start again (%s)", s.Hold)
		a.add(act(applyFile, s.Name, cause, runApply, ", which lifts the hold"))
	}
}

func (a *assessment) unlistedFault(s subject) Fault {
	cause := fmt.Sprintf("is in the cluster (%s) but not in the file", s.PeerURL)
	const orKeep = ", or add it to members"
	switch {
	case s.State != Voter:
		return act(removeDead, s.Name, cause, runRemove, orKeep)
	case len(a.Where(func(m Member) bool { return m.InFile && m.State != Voter })) > 0:
		return advise(removeServing, s.Name, cause,
			"once every member of the file votes, run "+a.Hint("member remove", s.Name)+orKeep)
	}
	return act(removeServing, s.Name, cause, runRemove, orKeep)
}

// faultOf is why a member of the file is no sound voter, if it is none.
func (a *assessment) faultOf(s subject) Fault {
	cutOff, isCutOff := s.answer.Fault()
	switch {
	case s.leadsTo != nil:
		cause := fmt.Sprintf("%s leads to %s", s.answer.Host, cmp.Or(s.leadsTo.Name, "another member"))
		return advise(fixAccess, s.Name, cause, "correct the DNS record, or the member's ip")
	case s.Foreign:
		return a.foreignFault(s)
	case a.wasDropped(s):
		cause := fmt.Sprintf("has the data of member %s, which the cluster does not list", s.self)
		if s.Hold != "" {
			cause += " (" + s.Hold.String() + ")"
		}
		return act(resetDown, s.Name, cause, runReset, ", or delete the member from the file if it is to stay out")
	case !s.Answered:
		fault := a.downFault(s)
		if s.State == Unjoined {
			fault.Cause = "has not joined the cluster; " + fault.Cause
		}
		return fault
	case isCutOff && a.needsApply(s):
		return act(applyFile, s.Name, cutOff.Cause, runApply, ", since its files are not up to date")
	case isCutOff:
		return advise(investigate, s.Name, cutOff.Cause, cutOff.Remedy)
	case s.State == Unhealthy:
		return advise(investigate, s.Name, "runs, but no voter confirms that it is in the cluster", "check the voters")
	case s.State == Learner:
		return advise(investigate, s.Name, "is still a learner",
			"it is promoted once it has caught up; if it stays one, "+a.seeJournal(s.Name, "etcd-promote"))
	case listing(s.answer.Members) != listing(a.reference.Members):
		return advise(investigate, s.Name, "has another member list than "+a.reference.Member,
			"if that lasts, run "+a.Hint("member reset", s.Name))
	}
	return Fault{}
}

func (a *assessment) foreignFault(s subject) Fault {
	cause := fmt.Sprintf("is in another cluster: its cluster ID is %s, not %s", s.ClusterID, a.ClusterID)
	if a.Undecided || !a.Quorum {
		return advise(investigate, s.Name, cause, "decide first which cluster to keep, as described above")
	}
	return act(resetForeign, s.Name, cause, runReset, fmt.Sprintf(
		"; it sets the member's data aside, and the writes that only cluster %s has accepted are lost", s.ClusterID))
}

// needsApply reports whether the member's machine shows that an apply has missed it, or was cut off.
func (a *assessment) needsApply(s subject) bool {
	return len(s.machine.Pending) > 0 || a.hasOlderSecrets(s.machine)
}

// downFault tells why a member's etcd does not answer.
func (a *assessment) downFault(s subject) Fault {
	state, diagnosis := s.machine, s.machine.Diagnosis
	outside := diagnose(s.answer)
	journal := a.seeJournal(s.Name, "etcd-member")
	switch sshErr, _ := errors.AsType[*observed.SSHError](cmp.Or(a.evidence.Unreached[s.Name], s.answer.DialErr)); {
	case s.answer.failsTLS():
		return a.tlsFault(s, outside)
	case sshErr != nil && sshErr.ForgetHostKey() != nil:
		return Fault{
			Member: s.Name, Cause: outside.Cause + "; " + sshErr.Error(), Remedy: sshErr.Remedy(),
			Command: sshErr.ForgetHostKey(), priority: fixAccess,
		}
	case !s.inspected:
		return advise(investigate, s.Name, outside.Cause, outside.Remedy)
	case state.Unmounted:
		return advise(investigate, s.Name, "its data disk is not mounted", a.seeJournal(s.Name, "etcd-disk"))
	case s.Hold != "" && !state.Active:
		return a.heldFault(s)
	case s.isCorrupt() && (state.HasData || state.HasDatabase):
		return act(resetDown, s.Name, "its data is corrupt, and etcd cannot start: "+diagnosis.Cause, runReset, rejoins)
	case !state.Active:
		return a.stoppedFault(s, outside.Cause+": etcd-member.service is stopped")
	case diagnosis.Failure == observed.HashMismatch:
		return a.mismatchFault(s.Name)
	case diagnosis.Failure == observed.DiskFull:
		cause := "its disk is full, and etcd cannot start: " + diagnosis.Cause
		if space := diagnosis.Space; a.Quorum && a.needsRoom(s.Name) && space.Free+space.Data >= a.RoomToJoin() {
			return act(resetDown, s.Name, cause, runReset, rejoins+"; or "+freeSpaceHint)
		}
		return advise(investigate, s.Name, cause, freeSpaceHint)
	}

	cause := outside.Cause
	switch diagnosis.Failure {
	case observed.NoFailure:
	case observed.Waiting, observed.WaitingForApply:
		cause += "; its journal says: " + diagnosis.Cause
	default:
		cause = "etcd is crash-looping: " + diagnosis.Cause
	}
	// A new copy of the data would need as much.
	if strings.Contains(diagnosis.Cause, "out of memory") {
		return advise(investigate, s.Name, cause, "give etcd more memory on that machine; "+journal)
	}
	// The others run the same etcd, so what differs is this member's data.
	if diagnosis.Failure == observed.Panic && state.HasData && a.Quorum && !a.needsApply(s) {
		return act(resetDown, s.Name, cause, runReset, rejoins)
	}
	// A machine without data may have booted from user-data that the cluster has outgrown, or that has no keys.
	waitsForApply := diagnosis.Failure == observed.WaitingForApply || diagnosis.Failure == observed.Waiting && a.Quorum
	if a.needsApply(s) || state.ServerCert == "" || waitsForApply {
		return act(applyFile, s.Name, cause, runApply, " to bring its files up to date; if that does not help, "+journal)
	}
	return advise(investigate, s.Name, cause, journal)
}

// mismatchFault advises a reset only if a majority agrees. Otherwise this member may
// have the right data, and would get a copy of the wrong data in its place.
func (a *assessment) mismatchFault(name string) Fault {
	const cause = "etcd does not start, since its hash differs from a peer's"
	const doubt = cause + ", and either may be the corrupt one"
	serving, differing, majority := len(a.Serving()), len(a.evidence.Differing), Majority(len(a.Voters()))
	reset, journal := a.Hint("member reset", name), a.seeJournal(name, "etcd-member")
	switch unfit := a.doubtMajority(name); {
	case serving < majority:
		return advise(investigate, name, doubt, "do not reset it; bring back the other voters, so that their hashes can be compared")
	// Before any advice that rests on the others' agreeing.
	case unfit != nil && differing == 0:
		return advise(investigate, name, doubt+": "+unfit.Error(),
			"run "+reset+" only if the others' values are right, and otherwise "+a.KeepOnly(name))
	case a.CheckOneRelease() != nil:
		return advise(investigate, name, doubt,
			"run "+reset+` only if its journal has "different hash values" for every other member; `+journal)
	case !a.evidence.HashesCompared:
		return advise(investigate, name, doubt,
			"run "+a.Hint("doctor")+", which compares the others' hashes, and only if they agree "+reset+a.takesMajority())
	case serving-differing < majority:
		return advise(investigate, name, doubt, `do not reset it; if its journal has "different hash values" for only one peer, `+
			"stop etcd there so that this member can start, and run "+a.Hint("status")+" again; "+journal)
	case differing > 0:
		return advise(investigate, name, doubt, "if it is sound, it starts by itself once the members whose data differs are reset")
	}
	return act(resetDown, name, cause+", and the members that serve agree", runReset, a.takesMajority())
}

const freeSpaceHint = "free space in " + member.DataDir + ", such as old backups and " + member.StateDir + "/aside-*"

func (a *assessment) stoppedFault(s subject, cause string) Fault {
	// apply refuses two clusters, and the foreign members cannot be reset until this one is back.
	if a.Split && !a.Undecided {
		return run(startMember, s.Name, cause, a.onMachine(s.Name, "sudo systemctl enable --now etcd-member"), "")
	}
	return act(startMember, s.Name, cause, runApply, ", which starts it")
}

// heldFault is that of a member that a hold keeps from starting, and that has no other cluster's data.
func (a *assessment) heldFault(s subject) Fault {
	cause := fmt.Sprintf("is stopped and on hold (%s)", s.Hold)
	hasData := s.ClusterID != 0
	switch {
	case s.Hold.IsRestore() && !a.Quorum:
		return advise(investigate, s.Name, cause, "finish or cancel the restore, as described above")
	case s.Hold.IsRestore() && a.mayCancelRestore():
		return run(startMember, s.Name, cause, a.command("restore", "--cancel"), ", since no data has been moved")
	case hasData && (!a.Quorum || a.Auth.BlocksJoins):
		// Its data may be what the quorum lacks. If it was removed, the others tell it so.
		start := "sudo rm " + member.HoldFile + " && sudo systemctl enable --now etcd-member"
		return run(startMember, s.Name, cause, a.onMachine(s.Name, start), "")
	}
	return act(resetDown, s.Name, cause, runReset, rejoins)
}

// tlsFault tells apart a member that is behind from a checkout that is.
func (a *assessment) tlsFault(s subject, outside Fault) Fault {
	switch {
	case a.staleSecrets() != "":
		return advise(investigate, s.Name, outside.Cause, "get the current secrets file")
	case a.hasOlderSecrets(s.machine):
		return act(startMember, s.Name, outside.Cause+": it has older secrets than this checkout", runApply, "")
	case outside.action == runApply:
		return act(startMember, s.Name, outside.Cause, runApply, "")
	case s.inspected:
		return act(startMember, s.Name, outside.Cause, runApply, "; if that does not help, "+outside.Remedy)
	}
	return advise(investigate, s.Name, outside.Cause, outside.Remedy)
}
