// Package settings is the part of a cluster file that the agents need, in the form that members store it in.
package settings

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/etcdgen/etcdgen/internal/backup/target"
)

// Version is the format of [Agent].
const Version = 1

// Agent is what each member stores beside its agent.
type Agent struct {
	Version int `json:"version"`
	// Members must all vote before the cluster counts as healthy.
	Members []string `json:"members"`
	OS      string   `json:"os"`
	// Port is that of the metrics on the private address, and of FleetLock on loopback.
	Port    int    `json:"port"`
	Reboots bool   `json:"reboots,omitzero"`
	Window  Window `json:"window,omitzero"`
	Defrag  bool   `json:"defrag,omitzero"`
	// OnlyWhenFull limits Defrag to a NOSPACE alarm.
	OnlyWhenFull bool `json:"onlyWhenFull,omitzero"`
	Repair       bool `json:"repair,omitzero"`
	// Backups is zero if the agents upload none.
	Backups Uploads `json:"backups,omitzero"`
}

// Uploads say which backups the agents upload, and where. They hold no secret.
type Uploads struct {
	Cluster string       `json:"cluster"`
	Store   target.Store `json:"store"`
	// UsesRole is true if the credentials are the instance's, and not in a file.
	UsesRole   bool          `json:"usesRole,omitzero"`
	Recipients []string      `json:"recipients"`
	Every      time.Duration `json:"every"`
	// Changes is 0 if only snapshots are uploaded.
	Changes time.Duration `json:"changes"`
	Retain  time.Duration `json:"retain"`
}

// IsSet reports whether there is anything to upload.
func (s Uploads) IsSet() bool { return s.Store.URL != "" }

// NeedsCredentials reports whether the agents read a credentials file.
func (s Uploads) NeedsCredentials() bool { return s.IsSet() && !s.UsesRole }

// IsFlatcar is false for Fedora CoreOS.
func (s Agent) IsFlatcar() bool { return s.OS == "flatcar" }

// UsesLock reports whether the agents do anything that takes the maintenance lock.
func (s Agent) UsesLock() bool { return s.Reboots || s.Repair || s.Defrag && !s.OnlyWhenFull }

// HasMaintenance reports whether they do anything that a pause would stop.
func (s Agent) HasMaintenance() bool { return s.UsesLock() || s.Defrag }

// Text is the stored form.
func (s Agent) Text() string {
	text, _ := json.Marshal(s) // its fields all have a JSON form
	return string(text) + "\n"
}

// Parse reads the stored form.
func Parse(text []byte) (Agent, error) {
	var settings Agent
	if err := json.Unmarshal(text, &settings); err != nil {
		return Agent{}, err
	}
	if settings.Version != Version {
		return settings, fmt.Errorf("format %d is not the one that this etcdgen reads", settings.Version)
	}
	return settings, nil
}
