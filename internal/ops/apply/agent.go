package apply

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/agent/settings"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// agentStartTime is how long an agent may take to answer.
const agentStartTime = time.Minute

// An AgentUpload is what a member needs in place of its own program and credentials.
type AgentUpload struct {
	// AgentProgram is zero if the member has it already, or if Err says why there is none.
	AgentProgram
	// credentials are those for the backups' store. They are empty if the member keeps its own.
	credentials string
	Err         error
}

// inspectAgents finds out which members need another program, or other credentials.
func (nodes Nodes) inspectAgents(ctx context.Context, f *fleet.Fleet, version string) error {
	if f.Cluster.Agent == nil {
		return nil
	}
	finder := agentFinder(version)
	return fleet.Each(f.Machines.Reached(), func(m *fleet.Machine) error {
		arch, err := m.Session.Architecture(ctx)
		if err != nil {
			return err
		}
		installed, err := m.Session.AgentDigest(ctx)
		if err != nil {
			return err
		}
		have, err := m.Session.Digests(ctx, []string{member.AgentCredentials})
		upload := &nodes.named(m.Name).Agent
		program, missing := finder.Find(ctx, arch, f.Progress.Logf)
		if missing != nil || installed != program.SHA256 {
			upload.AgentProgram, upload.Err = program, missing
		}
		if upload.Err == nil {
			upload.credentials, upload.Err = newCredentials(f.Cluster, have[member.AgentCredentials].SHA256)
		}
		return err
	})
}

// newCredentials is empty if the member has the file's, or has any while this checkout lacks the file.
func newCredentials(c *spec.Cluster, haveSHA256 string) (string, error) {
	if !c.AgentSettings().Backups.NeedsCredentials() {
		return "", nil
	}
	keys, err := c.StoreCredentials()
	switch {
	case errors.Is(err, spec.ErrNoCredentialsFile) && haveSHA256 != "":
		return "", nil
	case errors.Is(err, spec.ErrNoCredentialsFile):
		return "", problem.New("it has no credentials for the backups' store, and "+err.Error(), spec.CredentialsHint)
	case err != nil || fmt.Sprintf("%x", sha256.Sum256([]byte(keys.File()))) == haveSHA256:
		return "", err
	}
	return keys.File(), nil
}

func (n *Node) needsAgent() bool {
	if n.Cluster.Agent == nil || n.Agent.Err != nil {
		return false
	}
	have := n.State.Agent
	return n.Agent.Path != "" || n.Agent.credentials != "" || !have.Running ||
		have.Settings.Text() != n.Cluster.AgentSettings().Text()
}

func (n *Node) hasUnwantedAgent() bool { return n.Cluster.Agent == nil && n.State.Agent.Installed }

// addAgents comes last, so that an agent finds its unit and the firewall in place.
func (p *Plan) addAgents() {
	p.addForAll(InstallAgent, (*Node).needsAgent)
	p.addForAll(SwitchToLock, (*Node).switchesToLock)
	p.addForAll(RemoveAgent, (*Node).hasUnwantedAgent)
	for _, n := range p.nodes.reached() {
		if n.Agent.Err != nil {
			p.note("the agent of %s is left as it is", n.Name)
			p.Missed = append(p.Missed, fmt.Errorf("%s: %w", n.Name, n.Agent.Err))
		}
	}
}

func (p *Plan) describeAgents(step Step) string {
	action := "restart the agent, with the file's settings"
	for _, name := range step.Members {
		if p.nodes.named(name).Agent.Path != "" {
			action = "install etcdgen " + p.options.Version + " as the agent"
		}
	}
	action += "; etcd is not restarted"
	if slices.ContainsFunc(step.Members, func(name string) bool { return p.nodes.named(name).Agent.credentials != "" }) {
		action += "\n   deliver the credentials for the backups' store"
	}
	if len(step.Members) > 0 {
		n := p.nodes.named(step.Members[0])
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

// installAgents goes one at a time, so that a program which does not run reaches only one member.
func (e *executor) installAgents(ctx context.Context, step Step) error {
	e.awaitSecondMember(ctx)
	for _, name := range step.Members {
		err := e.onEach(Step{Members: []string{name}}, "its agent runs", func(n *Node, m *fleet.Machine) error {
			if err := e.waitForDisk(ctx, n, m); err != nil {
				return err
			}
			if err := n.Agent.CheckUnchanged(); err != nil {
				return err
			}
			settings := n.Cluster.AgentSettings()
			if err := m.Session.InstallAgent(ctx, n.Agent.Path, settings, n.Agent.credentials); err != nil {
				return fmt.Errorf("cannot install the agent: %w", err)
			}
			return e.waitForAgent(ctx, m, settings.Port)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *executor) waitForAgent(ctx context.Context, m *fleet.Machine, port int) error {
	err := e.progress.WaitAtMost(ctx, agentStartTime, func() error { return m.Session.AgentAnswers(ctx, port) })
	if err != nil {
		return problem.New("its agent does not start, and etcd goes on without it: "+err.Error(),
			"see `journalctl -u etcd-agent` on it")
	}
	return nil
}

func (e *executor) removeAgents(ctx context.Context, step Step) error {
	return e.onEach(step, "its agent is removed", func(_ *Node, m *fleet.Machine) error {
		return m.Session.RemoveAgent(ctx)
	})
}
