package observed

import (
	"fmt"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
)

// Maintenance is the maintenance lock and the pause, at one moment.
type Maintenance struct {
	// Holder is nil if the lock is free, and Pause if there is none.
	Holder *LockHolder
	Pause  *Pause
}

// A LockReason is what the maintenance lock is held for.
type LockReason string

// The reasons.
const (
	ForReboot  LockReason = "reboot"
	ForDefrag  LockReason = "defrag"
	ForCommand LockReason = "command"
)

// A LockHolder is the value of the maintenance lock.
type LockHolder struct {
	// Name is a member's, or a command with its user and host.
	Name   string     `json:"name"`
	Reason LockReason `json:"reason"`
	Since  time.Time  `json:"since"`
	// ClusterID tells a hold that has come back with a restore, and MemberID that of a removed member.
	ClusterID member.ID `json:"clusterID"`
	MemberID  member.ID `json:"memberID,omitzero"`
	// BootID is the boot in which the member asked to reboot.
	BootID string `json:"bootID,omitzero"`
}

func (h LockHolder) String() string {
	purpose := map[LockReason]string{ForReboot: " for a reboot", ForDefrag: " to defragment"}[h.Reason]
	return fmt.Sprintf("%s holds the maintenance lock%s since %s", h.Name, purpose, h.Since.Format(time.RFC3339))
}

// A Pause keeps the agents from taking the maintenance lock.
type Pause struct {
	By    string    `json:"by"`
	Since time.Time `json:"since"`
}

func (p Pause) String() string {
	return fmt.Sprintf("automatic maintenance is paused by %s since %s", p.By, p.Since.Format(time.RFC3339))
}
