package member

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// What the agents' automatic maintenance has on a member.
const (
	// MaintenanceUnit does for the agent what takes root. Only etcd's user can reach its socket.
	MaintenanceUnit   = "etcd-maintenance.service"
	MaintenanceSocket = "/run/etcd-maintenance/socket"
	// PauseFile exists during a pause.
	PauseFile = StateDir + "/pause.json"
	// ActionsFile contains an [ActionLog].
	ActionsFile = StateDir + "/actions.json"
)

// An ActionKind is something that an agent does by itself.
type ActionKind string

// The kinds.
const (
	Defragmented ActionKind = "defrag"
	Disarmed     ActionKind = "disarm"
	Repaired     ActionKind = "repair"
	Rebooted     ActionKind = "reboot"
	Deleted      ActionKind = "delete"
)

// ActionKinds lists them.
func ActionKinds() []ActionKind {
	return []ActionKind{Defragmented, Disarmed, Repaired, Rebooted, Deleted}
}

// An AgentAction is what an agent has done, and why.
type AgentAction struct {
	At   time.Time  `json:"at"`
	Kind ActionKind `json:"action"`
	// Member is the one that it was done to. It is empty for the whole cluster.
	Member string `json:"member,omitzero"`
	// By is the member whose agent did it.
	By       string `json:"by"`
	Evidence string `json:"evidence"`
	// Error is empty unless it has failed.
	Error string `json:"error,omitzero"`
}

// Is reports whether both are records of the same action.
func (a AgentAction) Is(other AgentAction) bool {
	return a.At.Equal(other.At) && a.Kind == other.Kind && a.Member == other.Member && a.By == other.By
}

// An Agreement is the last time that all voters were seen to have the same data.
type Agreement struct {
	Cluster ID   `json:"cluster"`
	Voters  []ID `json:"voters"`
	// RaftIndex tells which of two is the later one.
	RaftIndex uint64  `json:"raftIndex"`
	Hash      KeyHash `json:"hash,omitzero"`
	// Snapshots are those that the voters had received by then.
	Snapshots SnapshotMarks `json:"snapshots,omitempty"`
	// Changed is true once voters have been left out, since they gave another Hash later, or had no majority.
	Changed bool `json:"changed,omitzero"`
}

// SnapshotMarks have a text for each member that has received a snapshot since its etcd started. The next one changes it.
type SnapshotMarks map[ID]string

// WithoutCopies leaves out the voters that have received a snapshot since, which has replaced
// their data with the leader's. If there are any, the result counts as the later agreement.
func (a Agreement) WithoutCopies(now SnapshotMarks) Agreement {
	return a.without(func(id ID) bool { return now[id] != "" && now[id] != a.Snapshots[id] })
}

// WithoutChanged is [Agreement.WithoutCopies] for voters that no longer give its hash.
func (a Agreement) WithoutChanged(changed ...ID) Agreement {
	later := a.without(func(id ID) bool { return slices.Contains(changed, id) })
	later.Changed = a.Changed || len(later.Voters) < len(a.Voters)
	return later
}

func (a Agreement) without(isLeftOut func(ID) bool) Agreement {
	if kept := slices.DeleteFunc(slices.Clone(a.Voters), isLeftOut); len(kept) < len(a.Voters) {
		a.Voters, a.RaftIndex = kept, a.RaftIndex+1
	}
	return a
}

// A KeyHash is etcd's hash of the revisions after Compacted, up to Revision, as one release computes it.
type KeyHash struct {
	Version   string `json:"version"`
	Revision  int64  `json:"revision"`
	Compacted int64  `json:"compacted"`
	Value     uint32 `json:"value"`
}

const (
	actionLogVersion = 1
	keptActions      = 100
)

// An ActionLog is what an agent remembers on the data disk.
type ActionLog struct {
	Version int `json:"version"`
	// Actions are its own, and all repairs that it has heard of. The newest is last.
	Actions []AgentAction `json:"actions"`
	// LastRepair is the last in the whole cluster, however many actions have followed it.
	LastRepair AgentAction `json:"lastRepair,omitzero"`
	Agreement  Agreement   `json:"agreement,omitzero"`
}

// With is the log with one more action, or with a later record of one that it has.
func (l ActionLog) With(action AgentAction) ActionLog {
	l.Actions = append(slices.DeleteFunc(slices.Clone(l.Actions), action.Is), action)
	if l.Actions = l.Actions[max(len(l.Actions)-keptActions, 0):]; action.Kind == Repaired {
		l.LastRepair = action
	}
	return l
}

// Text is the content of [ActionsFile], in one line.
func (l ActionLog) Text() string {
	l.Version = actionLogVersion
	text, _ := json.Marshal(l) // its fields all have a JSON form
	return string(text)
}

// ParseActionLog reads [ActionsFile]. An empty text is an empty log.
func ParseActionLog(text string) (log ActionLog, err error) {
	if text == "" {
		return log, nil
	}
	if err := json.Unmarshal([]byte(text), &log); err != nil {
		return ActionLog{}, fmt.Errorf("%s is damaged: %w", ActionsFile, err)
	}
	return log, nil
}

// AgentNotes are what an agent tells the others, since an alarm keeps them from writing to etcd. They are
// not authenticated, so none is ever evidence: each member checks that by itself, over TLS.
type AgentNotes struct {
	// Paused describes the pause on its disk, and Busy why its member may be about to stop. Each is empty if there is none.
	Paused string `json:"paused,omitzero"`
	Busy   string `json:"busy,omitzero"`
	// TakesSnapshot is true while it uploads one. A defragmentation would stop its member until that is done.
	TakesSnapshot bool `json:"takesSnapshot,omitzero"`
	// DiskFree is nil for a file system without a size.
	DiskFree   *int64      `json:"diskFree,omitzero"`
	LastRepair AgentAction `json:"lastRepair,omitzero"`
	Agreement  Agreement   `json:"agreement,omitzero"`
	// Suspect is true while the agent has a reason to think its own member corrupt.
	Suspect bool `json:"suspect,omitzero"`
	// Differing are the members whose hash the leader's agent has found to differ.
	Differing []string `json:"differing,omitzero"`
	// KnownToDiffer are those that it has lately heard of as Differing, which an agent that starts anew has forgotten.
	KnownToDiffer []string `json:"knownToDiffer,omitzero"`
	// Permits is the one suspect that the leader's agent lets go ahead under an alarm.
	Permits string `json:"permits,omitzero"`
}

// DaysToKeep is how long data that was set aside stays, once a healthy cluster has been seen without it.
// The script delete_old_data has the same number.
const DaysToKeep = 30

// ParseDeletions reads what the script delete_old_data prints. It may have deleted some directories and failed on others.
func ParseDeletions(output string) (deleted []string, err error) {
	for line := range strings.Lines(output) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "/") {
			deleted = append(deleted, line)
		} else if line != "" {
			err = errors.Join(err, errors.New(line))
		}
	}
	return deleted, err
}

// A LeftoverKind is something that etcdgen keeps on a member beside etcd's data.
type LeftoverKind string

// The kinds.
const (
	DataSetAside  LeftoverKind = "data"
	SpoolFiles    LeftoverKind = "spool"
	ImageArchives LeftoverKind = "archives"
	OtherImage    LeftoverKind = "image"
)

// A Leftover is a directory, or an image that is not in use.
type Leftover struct {
	Kind LeftoverKind `json:"kind"`
	Name string       `json:"name"`
	// Bytes is not known of an image.
	Bytes int64 `json:"bytes,omitzero"`
	// Expires is zero until its days have begun to count. Keep is true if the user has asked for it to stay.
	Expires time.Time `json:"expires,omitzero"`
	Keep    bool      `json:"keep,omitzero"`
}

// Unfinished is the error in a long action's record until it has ended, since whoever could tell of that may be killed.
const Unfinished = "it was not seen to finish"
