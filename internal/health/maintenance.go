package health

import (
	"time"

	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// Maintenance is the state of the maintenance lock, in a cluster that uses it.
type Maintenance struct {
	Lock   *LockHolder     `json:"lock,omitzero"`
	Paused *observed.Pause `json:"paused,omitzero"`
}

// A LockHolder is a member, or one of the operator's commands.
type LockHolder struct {
	Holder string              `json:"holder"`
	Reason observed.LockReason `json:"reason"`
	Since  time.Time           `json:"since"`
}

func (h LockHolder) String() string {
	return observed.LockHolder{Name: h.Holder, Reason: h.Reason, Since: h.Since}.String()
}

// An AgentState is known only for a machine that was inspected.
type AgentState string

// The states.
const (
	AgentRunning AgentState = "running"
	AgentStopped AgentState = "stopped"
	AgentMissing AgentState = "missing"
)

func (a *assessment) addMaintenance() {
	lock := a.evidence.Maintenance
	if lock == nil {
		return
	}
	a.Maintenance = &Maintenance{Paused: lock.Pause}
	holder := lock.Holder
	if holder == nil {
		return
	}
	a.Maintenance.Lock = &LockHolder{holder.Name, holder.Reason, holder.Since}
	if m := a.Member(holder.Name); holder.MemberID != 0 && m.State != Voter && m.Stopped == nil {
		a.warn("%s has not come back, which blocks the reboots and defragmentation "+
			"of all others; if it is gone for good, replace it or run %s", holder.Name, a.Hint("member remove", holder.Name))
	}
}

func (a *assessment) addAgents() {
	if a.cluster.Agent == nil {
		return
	}
	for i := range a.Members {
		m := &a.Members[i]
		machine, inspected := a.evidence.Machines[m.Name]
		// The Butane may configure the reboots itself, and the members then need no agent.
		if a.cluster.LacksButane && !machine.Agent.Installed {
			continue
		}
		effect := ""
		if wantsLock := a.cluster.Updates.Strategy == spec.UpdatesLock && !a.cluster.LacksButane; wantsLock && machine.Staggered {
			a.warn("%s still reboots in its own window, without the maintenance lock; run %s", m.Name, a.Hint("apply"))
		} else if wantsLock {
			effect = ", so it does not reboot for updates"
		}
		switch agent := machine.Agent; {
		case !inspected:
		case agent.Running:
			m.Agent = AgentRunning
		case agent.Installed:
			m.Agent = AgentStopped
			a.warn("the agent of %s does not run%s; run %s, or %s",
				m.Name, effect, a.Hint("apply"), a.seeJournal(m.Name, "etcd-agent"))
		default:
			m.Agent = AgentMissing
			a.warn("%s has no agent%s; run %s", m.Name, effect, a.Hint("apply"))
		}
	}
}
