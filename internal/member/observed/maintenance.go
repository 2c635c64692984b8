package observed

import (
	"encoding/json"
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
	ForRepair  LockReason = "repair"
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
	purpose := map[LockReason]string{ForReboot: " for a reboot", ForDefrag: " to defragment", ForRepair: " for a repair"}[h.Reason]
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

// A StoredPause is the content of [member.PauseFile]. It counts while an alarm keeps the key from being read or written.
type StoredPause struct {
	Pause
	// InEtcd is true if it is a copy of the key, and so ends with that. Otherwise the agent is to write the key.
	InEtcd bool `json:"inEtcd"`
	// Cluster is the one that has the key. It is zero if that is not known.
	Cluster member.ID `json:"cluster,omitzero"`
}

// EndsWithKey is false for a pause whose key this cluster has never had: one that began
// under an alarm, or before a restore. Only a person ends that.
func (p StoredPause) EndsWithKey(cluster member.ID) bool {
	return p.InEtcd && (p.Cluster == 0 || p.Cluster == cluster)
}

// Text is the stored form.
func (p StoredPause) Text() string {
	text, _ := json.Marshal(p) // its fields all have a JSON form
	return string(text)
}

// ParsePause gives nil for an empty text. One that cannot be read still counts, until the key can be read.
func ParsePause(text string) *StoredPause {
	if text == "" {
		return nil
	}
	stored := &StoredPause{Pause: Pause{By: "an unknown user"}, InEtcd: true}
	_ = json.Unmarshal([]byte(text), stored)
	return stored
}
