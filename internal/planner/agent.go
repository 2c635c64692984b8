package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/agent/settings"
	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// An AgentChange is what a member needs in place of its agent's program and credentials.
type AgentChange struct {
	NewProgram, NewCredentials bool
	// Err says why there is nothing to give it.
	Err error
}

func (n *Node) needsAgent() bool {
	if n.Cluster.Agent == nil || n.Agent.Err != nil {
		return false
	}
	have := n.State.Agent
	return n.Agent.NewProgram || n.Agent.NewCredentials || !have.Running ||
		have.Settings.Text() != n.Cluster.AgentSettings().Text()
}

func (n *Node) hasUnwantedAgent() bool { return n.Cluster.Agent == nil && n.State.Agent.Installed }

// addAgents comes last, so that an agent finds its unit and the firewall in place.
func (p *Plan) addAgents() {
	p.addForAll(InstallAgent, (*Node).needsAgent)
	p.addForAll(SwitchToLock, (*Node).switchesToLock)
	p.addForAll(RemoveAgent, (*Node).hasUnwantedAgent)
	for _, n := range p.Nodes.Reached() {
		if n.Agent.Err != nil {
			p.Note("the agent of %s is left as it is", n.Name)
			p.Missed = append(p.Missed, fmt.Errorf("%s: %w", n.Name, n.Agent.Err))
		}
	}
}

func (p *Plan) describeAgents(step Step) string {
	action := "restart the agent, with the file's settings"
	for _, name := range step.Members {
		if p.Nodes.Named(name).Agent.NewProgram {
			action = "install etcdgen " + p.Options.Version + " as the agent"
		}
	}
	action += "; etcd is not restarted"
	if slices.ContainsFunc(step.Members, func(name string) bool { return p.Nodes.Named(name).Agent.NewCredentials }) {
		action += "\n   deliver the credentials for the backups' store"
	}
	if len(step.Members) > 0 {
		n := p.Nodes.Named(step.Members[0])
		action += describeUploads(n.State.Agent.Settings.Backups, n.Cluster.AgentSettings().Backups)
	}
	return action
}

// describeUploads names the changes that decide whether a backup is there when it is needed.
func describeUploads(have, want settings.Uploads) (text string) {
	switch {
	case have.IsSet() && !want.IsSet():
		return fmt.Sprintf("\n   stop uploading backups; those in %s stay", have.Store.URL)
	case want.IsSet() && (have.Store.URL != want.Store.URL || !slices.Equal(have.Recipients, want.Recipients)):
		encryption := "without encryption"
		if len(want.Recipients) > 0 {
			encryption = "encrypted to " + strings.Join(want.Recipients, ", ")
		}
		text = fmt.Sprintf("\n   upload backups to %s, %s", want.Store.URL, encryption)
	}
	if want.IsSet() && want.Retain < have.Retain {
		text += "\n   backups.retain is shorter, so older backups will be deleted"
	}
	return text
}

// LockFile is the system's update settings, on a member that is to go from its weekly window to the
// maintenance lock. Without an agent that answers, it would then never reboot for an update.
func (n *Node) LockFile() (file butane.File, switches bool) {
	if !n.State.Staggered || n.Cluster.Updates.Strategy != spec.UpdatesLock {
		return file, false
	}
	if file = n.wanted(member.ZincatiConfig); file.Path == "" {
		file = n.wanted(member.LocksmithConfig)
	}
	return file, !n.has(file)
}

func (n *Node) switchesToLock() bool {
	_, switches := n.LockFile()
	return switches && n.Agent.Err == nil
}
