package member

import (
	"time"

	"github.com/etcdgen/etcdgen/internal/backup/target"
)

// The agent's files. All but the unit arrive by apply, and are on the data disk so that a live boot keeps them.
const (
	AgentUnit     = "etcd-agent.service"
	AgentDir      = StateDir + "/agent"
	AgentProgram  = AgentDir + "/etcdgen"
	AgentSettings = AgentDir + "/settings.json"
	// AgentCredentials is an AWS credentials file for the backups' store, which only etcd's user can read.
	AgentCredentials = AgentDir + "/credentials"
	// AgentSpool has the changes that are not in the store yet. It is all that the agent may write to.
	AgentSpool = AgentDir + "/spool"
)

// AgentKeys is the prefix in etcd under which the agents coordinate.
const AgentKeys = "/etcdgen/"

const (
	// SnapshotTimer exists on a member that keeps snapshots.
	SnapshotTimer = UnitDir + "etcd-backup.timer"
	// SnapshotFailureFile says why the last of them since the boot has failed, if it has.
	SnapshotFailureFile = "/run/etcd-backup.failed"
)

// AgentStatusPath is where an agent serves its [AgentStatus], beside its metrics.
const AgentStatusPath = "/v1/backups"

// An AgentStatus is what an agent does, whatever the cluster file says by now.
type AgentStatus struct {
	UploadStatus
	// Members is nil if the agent is of a release that tells neither them nor the fields that follow.
	Members []string `json:"members,omitzero"`
	// Store is empty if it uploads nothing, and Endpoint for Amazon S3.
	Store      target.URL `json:"store,omitzero"`
	Endpoint   string     `json:"endpoint,omitzero"`
	Recipients []string   `json:"recipients,omitzero"`
	Waits      []Wait     `json:"waits,omitzero"`
	// Notes is nil if the agent is of an earlier release.
	Notes *AgentNotes `json:"notes,omitzero"`
}

// A Wait is something that an agent would do, and why it does not.
type Wait struct {
	Topic WaitTopic `json:"topic"`
	Cause string    `json:"cause"`
	// Seconds is for how long it has waited, for this cause or another.
	Seconds int64 `json:"seconds"`
}

// A WaitTopic is what an agent waits to do.
type WaitTopic string

// The topics.
const (
	WaitsForEtcd     WaitTopic = "etcd"
	WaitsForAddress  WaitTopic = "metrics"
	WaitsToReboot    WaitTopic = "reboot"
	WaitsToDefrag    WaitTopic = "defrag"
	WaitsForSpace    WaitTopic = "nospace"
	WaitsToRepair    WaitTopic = "repair"
	WaitsToDisarm    WaitTopic = "corrupt"
	WaitsToDelete    WaitTopic = "delete"
	WaitsToRecord    WaitTopic = "record"
	WaitsToUpload    WaitTopic = "backups"
	WaitsForSnapshot WaitTopic = "snapshot"
)

func (w Wait) String() string {
	what, known := map[WaitTopic]string{
		WaitsForEtcd:     "this member does not serve",
		WaitsForAddress:  "no metrics are served",
		WaitsToReboot:    "the machine may not reboot yet",
		WaitsToDefrag:    "the database is not defragmented yet",
		WaitsForSpace:    "the alarm NOSPACE is not cleared",
		WaitsToRepair:    "this member is not repaired",
		WaitsToDisarm:    "the alarm CORRUPT is not cleared",
		WaitsToDelete:    "old data is not deleted",
		WaitsToRecord:    "its actions are not recorded on the disk",
		WaitsToUpload:    "this member uploads no backups",
		WaitsForSnapshot: "this member uploads no snapshot",
	}[w.Topic]
	if !known {
		what = string(w.Topic)
	}
	return what + ": " + w.Cause
}

// An UploadStatus is what one agent knows of the backups in the store.
type UploadStatus struct {
	// Uploading is true if it is this agent's turn.
	Uploading bool `json:"uploading"`
	// Every write before SafeTime is in the store, which goes up to SafeRevision. They are zero if none is known to be.
	SafeTime     time.Time `json:"safeTime,omitzero"`
	SafeRevision int64     `json:"safeRevision,omitzero"`
	SnapshotTime time.Time `json:"snapshotTime,omitzero"`
	// SnapshotSeries is the cluster's version in the newest snapshot, such as "3.6".
	SnapshotSeries string `json:"snapshotSeries,omitzero"`
	// Error is why its last attempt failed, SnapshotError why the changes go on without
	// a new snapshot, and RetentionError why it could not delete expired backups.
	SnapshotError  string `json:"snapshotError,omitzero"`
	Error          string `json:"error,omitzero"`
	RetentionError string `json:"retentionError,omitzero"`
	// Now is the agent's clock, so that an age does not depend on the reader's.
	Now time.Time `json:"now"`
}

// AgentExitReboot is the exit status by which the agent, which has no privileges, has its unit reboot the machine.
const AgentExitReboot = 75

// What the agent reads of the operating system.
const (
	BootID = "/proc/sys/kernel/random/boot_id"
	// RebootRequired is created on Flatcar when update_engine has installed an update.
	RebootRequired = "/run/reboot-required"
)
