package spec

import (
	"encoding/json"
	"fmt"
	"time"
)

// agentSettingsVersion is the format of [AgentSettings].
const agentSettingsVersion = 1

// AgentSettings are the part of a cluster file that the agents need. Each member stores them beside its agent.
type AgentSettings struct {
	Version int `json:"version"`
	// Members must all vote before the cluster counts as healthy.
	Members []string `json:"members"`
	OS      OS       `json:"os"`
	// Port is that of the metrics on the private address, and of FleetLock on loopback.
	Port    int    `json:"port"`
	Reboots bool   `json:"reboots,omitzero"`
	Window  Window `json:"window,omitzero"`
	Defrag  bool   `json:"defrag,omitzero"`
	// Backups is zero if the agents upload none.
	Backups UploadSettings `json:"backups,omitzero"`
}

// UploadSettings say which backups the agents upload, and where. They hold no secret.
type UploadSettings struct {
	Cluster string `json:"cluster"`
	Store   Store  `json:"store"`
	// UsesRole is true if the credentials are the instance's, and not in a file.
	UsesRole   bool          `json:"usesRole,omitzero"`
	Recipients []string      `json:"recipients"`
	Every      time.Duration `json:"every"`
	// Changes is 0 if only snapshots are uploaded.
	Changes time.Duration `json:"changes"`
	Retain  time.Duration `json:"retain"`
}

// IsSet reports whether there is anything to upload.
func (s UploadSettings) IsSet() bool { return s.Store.URL != "" }

// NeedsCredentials reports whether the agents read a credentials file.
func (s UploadSettings) NeedsCredentials() bool { return s.IsSet() && !s.UsesRole }

// AgentSettings is for a cluster that has an agent.
func (c *Cluster) AgentSettings() AgentSettings {
	settings := AgentSettings{
		Version: agentSettingsVersion, OS: c.OS, Port: c.Agent.MetricsPort,
		Reboots: c.Updates.Strategy == UpdatesLock, Window: c.Updates.Window, Defrag: c.Maintenance.Defrag == DefragAuto,
	}
	for _, m := range c.Members {
		settings.Members = append(settings.Members, m.Name)
	}
	if b := c.Backups; c.UploadsBackups() {
		recipients, _ := c.BackupRecipients() // a valid file with a store has made that choice
		settings.Backups = UploadSettings{
			Cluster: c.Name, Store: c.Store(b.To), UsesRole: b.S3.Credentials == "", Recipients: recipients,
			Every: b.Every, Changes: time.Duration(b.Changes), Retain: b.Retain,
		}
	}
	return settings
}

// UsesLock is [Cluster.UsesLock].
func (s AgentSettings) UsesLock() bool { return s.Reboots || s.Defrag }

// Text is the stored form.
func (s AgentSettings) Text() string {
	text, _ := json.Marshal(s) // its fields all have a JSON form
	return string(text) + "\n"
}

// ParseAgentSettings reads the stored form.
func ParseAgentSettings(text []byte) (AgentSettings, error) {
	var settings AgentSettings
	if err := json.Unmarshal(text, &settings); err != nil {
		return AgentSettings{}, err
	}
	if settings.Version != agentSettingsVersion {
		return settings, fmt.Errorf("format %d is not the one that this etcdgen reads", settings.Version)
	}
	return settings, nil
}
