package health

import (
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
)

// settleSeconds is how long an agent may take to notice that its member serves.
const settleSeconds = 30

// An agentView is what one agent has said of itself, or else what its machine has of it.
type agentView struct {
	member.AgentStatus
	name     string
	answered bool
}

// agents are those of which anything is known, in the file's order.
func (a *assessment) agents() (agents []agentView) {
	for _, m := range a.cluster.Members {
		status, answered := a.evidence.Agents[m.Name]
		machine := a.evidence.Machines[m.Name].Agent
		if !answered && (!machine.Running || machine.Settings.Members == nil) {
			continue
		}
		// Its port may be closed from here, and an earlier release does not tell its settings.
		if stored := machine.Settings; status.Members == nil {
			status.Members, status.Recipients = stored.Members, stored.Backups.Recipients
			status.Store, status.Endpoint = stored.Backups.Store.URL, stored.Backups.Store.Endpoint
		}
		agents = append(agents, agentView{status, m.Name, answered})
	}
	return agents
}

// warnOfAgents gives one warning for all agents that differ from the file in the same way.
func (a *assessment) warnOfAgents(difference func(agentView) string) {
	var texts []string
	names := map[string][]string{}
	for _, agent := range a.agents() {
		text := difference(agent)
		if text != "" && names[text] == nil {
			texts = append(texts, text)
		}
		names[text] = append(names[text], agent.name)
	}
	for _, text := range texts {
		a.warn("the agent on %s %s; run %s", strings.Join(names[text], ", "), text, a.Hint("apply"))
	}
}

// addAgentReports passes on what the agents wait for. The uploads have warnings of their own.
func (a *assessment) addAgentReports() {
	var want []string
	for _, m := range a.cluster.Members {
		want = append(want, m.Name)
	}
	a.warnOfAgents(func(agent agentView) string {
		if agent.Members == nil || !a.cluster.UsesLock() || sameSet(agent.Members, want) {
			return ""
		}
		return "allows a reboot or a defragmentation only while " + strings.Join(agent.Members, ", ") +
			" serve, and the file lists other members"
	})
	for _, agent := range a.agents() {
		for _, wait := range agent.Waits {
			switch wait.Topic {
			case member.WaitsToUpload, member.WaitsForSnapshot:
				continue
			case member.WaitsForEtcd, member.WaitsForAddress:
				// A member that does not serve has its own fault.
				if wait.Seconds < settleSeconds || a.Member(agent.name).State != Voter {
					continue
				}
			default:
			}
			a.warn("the agent of %s waits: %s", agent.name, wait)
		}
	}
}

func sameSet(x, y []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(x)), slices.Sorted(slices.Values(y)))
}
