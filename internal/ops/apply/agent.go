package apply

import (
	"context"
	"fmt"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// agentStartTime is how long an agent may take to answer.
const agentStartTime = time.Minute

// An AgentUpload is the program that a member needs in place of its own.
type AgentUpload struct {
	// AgentProgram is zero if the member has it already, or if Err says why there is none.
	AgentProgram
	Err error
}

// inspectAgents finds out which members need another program.
func (nodes Nodes) inspectAgents(ctx context.Context, f *fleet.Fleet, version string) error {
	if f.Cluster.Agent == nil {
		return nil
	}
	source := newAgentSource(version)
	return fleet.Each(f.Machines.Reached(), func(m *fleet.Machine) error {
		arch, err := m.Session.Architecture(ctx)
		if err != nil {
			return err
		}
		have, err := m.Session.Digests(ctx, []string{member.AgentProgram})
		program, missing := source.find(arch)
		if missing != nil || have[member.AgentProgram].SHA256 != program.SHA256 {
			nodes.named(m.Name).Agent = AgentUpload{program, missing}
		}
		return err
	})
}

func (n *Node) needsAgent() bool {
	if n.Cluster.Agent == nil || n.Agent.Err != nil {
		return false
	}
	have := n.State.Agent
	return n.Agent.Path != "" || !have.Running || have.Settings.Text() != n.Cluster.AgentSettings().Text()
}

func (n *Node) hasUnwantedAgent() bool { return n.Cluster.Agent == nil && n.State.Agent.Installed }

// addAgents comes last, so that an agent finds its unit and the firewall in place.
func (p *Plan) addAgents() {
	p.addForAll(InstallAgent, (*Node).needsAgent)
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
	return action + "; etcd is not restarted"
}

// installAgents goes one at a time, so that a program which does not run reaches only one member.
func (e *executor) installAgents(ctx context.Context, step Step) error {
	for _, name := range step.Members {
		err := e.onEach(Step{Members: []string{name}}, "its agent runs", func(n *Node, m *fleet.Machine) error {
			if err := e.waitForDisk(ctx, n, m); err != nil {
				return err
			}
			settings := n.Cluster.AgentSettings()
			if err := m.Session.InstallAgent(ctx, n.Agent.Path, settings); err != nil {
				return fmt.Errorf("cannot install the agent: %w", err)
			}
			err := e.progress.WaitAtMost(ctx, agentStartTime, func() error {
				return m.Session.AgentAnswers(ctx, settings.Port)
			})
			if err != nil {
				return problem.New("its agent does not start, and etcd goes on without it: "+err.Error(),
					"see `journalctl -u etcd-agent` on it; a build of etcdgen with CGO_ENABLED=0 needs no library there")
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *executor) removeAgents(ctx context.Context, step Step) error {
	return e.onEach(step, "its agent is removed", func(_ *Node, m *fleet.Machine) error {
		return m.Session.RemoveAgent(ctx)
	})
}
