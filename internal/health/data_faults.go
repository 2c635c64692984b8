package health

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/problem"
)

const (
	// fullDisk is the free space below which etcd's next write may fail.
	fullDisk = 1 << 20
	// LogSegment is what etcd reserves for each file of its write-ahead log.
	LogSegment = 64 << 20
	// smallWrite is the room below its quota that a database needs to take a write.
	smallWrite = 4 << 10
)

// IsAtQuota reports whether the member's database has no room for a write.
func (m Member) IsAtQuota() bool { return m.Quota > 0 && m.DBSize+smallWrite >= m.Quota }

// LacksRoom asks for more than [Member.IsAtQuota]. etcd raises NOSPACE for the write that would
// pass the quota, so a database may be short of it, and still get the alarm back at once.
func (m Member) LacksRoom() bool {
	const largeWrite = 2 << 20
	return m.IsAtQuota() || m.Quota > 0 && m.DBSize+min(max(m.Quota/100, largeWrite), m.Quota/4) > m.Quota
}

// RoomToDefrag is the free space that a member needs for a copy of its database. etcd
// writes that beside the old file, and stops if its log then finds no room.
func RoomToDefrag(inUse int64) int64 { return inUse + 2*LogSegment }

// HashLimit is the database size up to which hashes are compared for no special reason. Each
// member reads all of its keys for one, and its writes wait meanwhile.
const HashLimit = 100 << 20

// IsLarge reports whether a serving member's database has reached the [HashLimit].
func (r *Report) IsLarge() bool {
	return slices.ContainsFunc(r.Serving(), func(m Member) bool { return m.DBSize >= HashLimit })
}

// RoomToJoin is the free space that a member needs to get the cluster's data.
func (r *Report) RoomToJoin() int64 { return LogSegment + r.Member(r.Leader).DBSize }

// Raiser is the member that an alarm names. It is false if that member is gone, or
// if etcd could not tell which is at fault.
func (r *Report) Raiser(alarm observed.Alarm) (Member, bool) {
	raiser := first(r.Members, func(m Member) bool { return m.ID == alarm.MemberID && m.ID != 0 })
	return raiser, raiser.ID != 0
}

// addDataFaults adds what keeps a write from succeeding, or the members from agreeing.
func (a *assessment) addDataFaults() {
	a.addDiffering()
	for _, alarm := range a.Alarms {
		a.add(a.alarmFault(alarm))
	}
	for _, m := range a.Where(func(m Member) bool { return m.Answered && !m.Foreign }) {
		if m.IsAtQuota() && !a.Alarmed(NoSpace) {
			cause := fmt.Sprintf("its database has reached the quota of %s, so the next write fails", Size(m.Quota))
			a.add(act(freeSpace, m.Name, cause, runDefrag, dropsHistory))
		}
		if space := a.evidence.Machines[m.Name].Diagnosis.Space; space != nil && space.Free < fullDisk {
			a.add(advise(freeSpace, m.Name, "its disk is full, and etcd stops when it next needs room", freeSpaceHint))
		}
	}
}

const dropsHistory = ", which drops the keys' history only if nothing else makes room"

func (a *assessment) addDiffering() {
	differing := a.evidence.Differing
	if len(differing) > 0 && len(differing) == len(a.Serving()) {
		a.add(advise(resetServing, "",
			"the data of "+strings.Join(differing, ", ")+" differs, and no majority agrees on the newest revision",
			"bring back any voter that is down; otherwise find out which member has the right data, "+a.KeepOnly("NAME")))
		return
	}
	const cause = "its data differs from that of the other members"
	for _, name := range differing {
		if doubt := a.doubtMajority(name); doubt != nil {
			a.add(advise(resetServing, name, cause+", but "+doubt.Error(), a.CompareValuesHint(name)))
		} else {
			a.add(act(resetServing, name, cause, runReset, a.takesMajority()))
		}
	}
}

// CompareValuesHint is the remedy for a member that is outvoted by a majority that may have the damage.
func (r *Report) CompareValuesHint(name string) string {
	return "compare their values with `etcdctl get --consistency=s`; if its own are wrong, run " + r.Hint("member reset", name) +
		", and if they are right, " + r.KeepOnly(name)
}

// KeepOnly is the remedy if one member has the right data, and the others a quorum, which a restore from it refuses.
func (r *Report) KeepOnly(name string) string {
	return "run `sudo systemctl stop etcd-member` on all other members, and then " + r.Hint("restore", "--from-member", name) +
		", which loses any write that had not reached " + name
}

// doubtMajority goes by the agents' last agreement. Only in a cluster without agents is the lack of one no doubt.
func (a *assessment) doubtMajority(name string) error {
	last := a.evidence.Agreement
	if last.Cluster == 0 {
		last = a.LastAgreement(a.evidence.Agents)
	}
	switch {
	case last.Cluster != 0:
		return a.CheckWitnesses(name, last)
	case a.cluster.Agent != nil:
		return errors.New("no agent reports that all members have ever agreed, so the majority may have copied damaged data")
	}
	return nil
}

// takesMajority follows the advice to reset a member that is outvoted.
func (a *assessment) takesMajority() string {
	if a.cluster.Agent == nil {
		return rejoins + ", so compare their values first if one of them has joined since the damage, and may have copied it"
	}
	return rejoins
}

func (a *assessment) alarmFault(alarm observed.Alarm) Fault {
	raiser, named := a.Raiser(alarm)
	cause := "the alarm " + alarm.Kind + " is raised, and the cluster takes no writes"
	disarm := a.command("alarm disarm")
	switch {
	case alarm.Kind == NoSpace:
		return act(freeSpace, raiser.Name, cause, runDefrag, dropsHistory)
	case len(a.evidence.Differing) > 0, raiser.failsHashCheck():
		// etcd blames whoever differs from the leader, even if the leader is the one at fault.
		return advise(clearCorrupt, raiser.Name, cause,
			"fix the members whose data differs, then run "+problem.Command(disarm))
	case named && raiser.InFile && a.CheckReset(raiser.Name) == nil && a.doubtMajority(raiser.Name) == nil:
		return act(clearCorrupt, raiser.Name, cause, runReset, a.takesMajority())
	case len(a.Voters()) == 1:
		return advise(clearCorrupt, raiser.Name, cause, "there is no other voter to compare its data with; run "+
			problem.Command(disarm)+" if you trust that data, or else "+a.RestoreHint())
	case a.evidence.HashesCompared && a.CheckOneCluster() == nil && a.CheckAgreement(a.evidence.Differing) == nil:
		return run(clearCorrupt, raiser.Name, cause, disarm, ", since the members' data agrees")
	}
	return advise(clearCorrupt, raiser.Name, cause,
		"once every voter serves, run "+problem.Command(disarm)+", which first checks that their data agrees")
}

// Size writes bytes in the largest unit that fits.
func Size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
