package member

import "time"

// The agent's files. All but the unit arrive by apply, and are on the data disk so that a live boot keeps them.
const (
	AgentUnit     = "etcd-agent.service"
	AgentDir      = StateDir + "/agent"
	AgentProgram  = AgentDir + "/etcdgen"
	AgentSettings = AgentDir + "/settings.json"
	// AgentCredentials is an AWS credentials file for the backups' store, which only etcd's user can read.
	AgentCredentials = AgentDir + "/credentials"
)

// AgentKeys is the prefix in etcd under which the agents coordinate.
const AgentKeys = "/etcdgen/"

// UploadStatusPath is where an agent serves its [UploadStatus], beside its metrics.
const UploadStatusPath = "/v1/backups"

// An UploadStatus is what one agent knows of the backups in the store.
type UploadStatus struct {
	// Uploading is true if it is this agent's turn.
	Uploading bool `json:"uploading"`
	// Every write before SafeTime is in the store, which goes up to SafeRevision. They are zero if none is known to be.
	SafeTime     time.Time `json:"safeTime,omitzero"`
	SafeRevision int64     `json:"safeRevision,omitzero"`
	SnapshotTime time.Time `json:"snapshotTime,omitzero"`
	// Error is why its last attempt failed, and RetentionError why it could not delete expired backups.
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
