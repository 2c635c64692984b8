package health

import (
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// A Report is the live cluster against the file. It is what `status --json` prints.
type Report struct {
	Cluster string `json:"cluster"`
	Via     string `json:"via"`
	Healthy bool   `json:"healthy"`
	// ClusterID is the recorded cluster, if there is one. The fields below describe that cluster.
	ClusterID ID     `json:"clusterID,omitzero"`
	Leader    string `json:"leader,omitzero"`
	Quorum    bool   `json:"quorum"`
	// Tolerance is how many more voters may fail.
	Tolerance int `json:"tolerance"`
	// Members are the file's, in its order, and then the unlisted members.
	Members []Member         `json:"members"`
	Alarms  []observed.Alarm `json:"alarms"`
	// Faults are in the order in which to fix them.
	Faults []Fault `json:"faults"`
	// Warnings and NotChecked do not make a cluster unhealthy.
	Warnings   []string `json:"warnings,omitzero"`
	NotChecked []string `json:"notChecked,omitzero"`
	// Survivor is the member from whose data a restore loses the fewest writes, in a cluster that has lost its quorum.
	Survivor string `json:"bestSurvivor,omitzero"`

	// Behind is the members' generation of which this checkout does not know.
	Behind *history.Generation `json:"behind,omitzero"`

	// Downgrade is set while etcd has one enabled.
	Downgrade   *Downgrade   `json:"downgrade,omitzero"`
	Maintenance *Maintenance `json:"maintenance,omitzero"`
	Backups     *Backups     `json:"backups,omitzero"`

	// AuthEnabled is true if etcd's own authentication is on.
	AuthEnabled bool `json:"authEnabled,omitzero"`
	Auth        Auth `json:"-"`
	// JoinFaults are those of Faults that keep the members from joining the cluster of etcd.join.
	JoinFaults []Fault `json:"-"`

	// Recorded is the cluster to keep. It is zero if no record decides.
	Recorded member.Lineage `json:"-"`
	// Records are all the records that were read, and each cluster that a member is in.
	Records []member.Lineage `json:"-"`
	// Split is true if some member is foreign.
	Split bool `json:"-"`
	// Undecided is true if there is more than one cluster, or more than one record, and none decides.
	Undecided bool `json:"-"`
	// Unaccepted is true if the only cluster that serves is not the recorded one.
	Unaccepted bool `json:"-"`
	// CannotAuthenticate is true if TLS fails with members that are up, so that they may well have a quorum.
	CannotAuthenticate bool `json:"-"`
	// StaleLock is a warning, if a member's record replaces the cluster that the lock file records.
	StaleLock string `json:"-"`
	// VoidStops are the names under which the cluster still records a stop that has ended.
	VoidStops []string `json:"-"`
	// UpgradesOnPrune is true if only old members keep the cluster at an earlier series than the file's.
	UpgradesOnPrune bool `json:"-"`

	// file and lockPath are the cluster file as it was given, and its lock file.
	file, lockPath string
	// backups is the store, if there is one.
	backups  string
	clusters []*liveCluster
	// accepted is true if the cluster to keep is the operator's choice, which the lock file does not record.
	accepted bool
}

// An ID is a member's or a cluster's.
type ID = member.ID

// State is a member's standing.
type State string

// The states.
const (
	// Voter is a voter that serves with a quorum.
	Voter State = "voter"
	// Learner is a learner that follows a leader.
	Learner   State = "learner"
	Unhealthy State = "unhealthy"
	// Unjoined is a member that the cluster does not list, or that has never started.
	Unjoined State = "unjoined"
)

// Member is one member. What it did not tell is left out.
type Member struct {
	Name   string `json:"name"`
	State  State  `json:"state"`
	InFile bool   `json:"inFile"`
	// Old is true for a member that etcdgen did not create, of a cluster that is being adopted.
	Old bool `json:"old,omitzero"`
	// ID and PeerURL are from the cluster's list.
	ID          ID        `json:"id,omitzero"`
	PeerURL     string    `json:"peerURL,omitzero"`
	Leader      bool      `json:"leader"`
	Version     string    `json:"version,omitzero"`
	DBSize      int64     `json:"dbSize,omitzero"`
	DBSizeInUse int64     `json:"dbSizeInUse,omitzero"`
	Quota       int64     `json:"quota,omitzero"`
	RaftLag     *uint64   `json:"raftLag,omitzero"`
	CertExpires time.Time `json:"certExpires,omitzero"`
	// ClusterID is the cluster that its etcd runs in, or else that its data belongs to.
	ClusterID ID `json:"clusterID,omitzero"`
	// Foreign is true if that is not the report's cluster.
	Foreign bool `json:"foreign,omitzero"`
	// Hold is why its etcd may not start, and HoldText says that.
	Hold     member.Hold `json:"-"`
	HoldText string      `json:"hold,omitzero"`
	// Stopped is set from `member stop` until `member start`, even while its machine is off.
	Stopped *member.Stop `json:"stopped,omitzero"`
	Agent   AgentState   `json:"agent,omitzero"`
	// Leftovers are what etcdgen keeps on its machine beside etcd's data.
	Leftovers []member.Leftover `json:"leftovers,omitzero"`

	// ListedAs is its name in the cluster's list. It has none there until it has started.
	ListedAs string `json:"-"`
	// Replaced is true if ssh leads to a machine whose data is not that of the member which the cluster lists.
	Replaced bool `json:"-"`
	// Votes is true if the cluster counts it for its quorum, alive or not.
	Votes bool `json:"-"`
	// Answered is true if its etcd gave its status, with a quorum or without.
	Answered bool            `json:"-"`
	Revision int64           `json:"-"`
	Target   observed.Target `json:"-"`
	// StorageSeries is the minor version that can read its data, or 0 if it did not tell.
	StorageSeries int `json:"-"`
	// CommitIndex is the last log entry that it knows to be committed, or 0 if it did not tell.
	CommitIndex uint64 `json:"-"`

	hasDatabase bool
	// toldQuota is the quota by its own word: 0 if it gave none, and negative if it has none.
	toldQuota int64
	// failure is why its etcd does not start, if its journal tells.
	failure observed.Failure
}

// The kinds of alarm.
const (
	NoSpace = "NOSPACE"
	Corrupt = "CORRUPT"
)

// A Fault is one reason why the cluster is not healthy.
type Fault struct {
	Member string `json:"member,omitzero"`
	Cause  string `json:"cause"`
	Remedy string `json:"remedy"`
	// Command is the remedy as an argument list, where it is one command.
	Command []string `json:"command,omitzero"`

	priority priority
	action   action
}

// Member finds a member by name; it is the zero Member if there is none.
func (r *Report) Member(name string) Member {
	return first(r.Members, func(m Member) bool { return m.Name == name })
}

// first is the first item that passes a test, or else the zero value.
func first[T any](items []T, test func(T) bool) (item T) {
	if i := slices.IndexFunc(items, test); i >= 0 {
		return items[i]
	}
	return item
}

// Where lists the members that pass a test.
func (r *Report) Where(test func(Member) bool) []Member {
	return slices.DeleteFunc(slices.Clone(r.Members), func(m Member) bool { return !test(m) })
}

// Serving lists the voters that serve.
func (r *Report) Serving() []Member { return r.Where(func(m Member) bool { return m.State == Voter }) }

// Voters lists all that count for the quorum.
func (r *Report) Voters() []Member { return r.Where(func(m Member) bool { return m.Votes }) }

// VotersDown lists the voters that do not serve.
func (r *Report) VotersDown() []Member {
	return r.Where(func(m Member) bool { return m.Votes && m.State != Voter })
}

// Alarmed reports whether an alarm of that kind is raised.
func (r *Report) Alarmed(kind string) bool {
	return slices.ContainsFunc(r.Alarms, func(a observed.Alarm) bool { return a.Kind == kind })
}

// FaultOf is a member's first fault.
func (r *Report) FaultOf(name string) Fault {
	return first(r.Faults, func(f Fault) bool { return f.Member == name })
}

// Majority is the quorum of so many voters.
func Majority(voters int) int { return voters/2 + 1 }
