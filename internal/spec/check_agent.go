package spec

import (
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/agent/settings"
	"github.com/etcdgen/etcdgen/internal/butane/lint"
)

// defaultAgentPort is also the default of [Agent.MetricsPort].
const defaultAgentPort = 2382

// UsesLock reports whether the members do anything by themselves that takes the maintenance lock.
func (c *Cluster) UsesLock() bool {
	return c.Updates.Strategy == UpdatesLock || c.Maintenance.Repair == RepairAuto ||
		c.Maintenance.Defrag == DefragAuto && !c.defragsOnlyWhenFull()
}

// HasMaintenance reports whether the members do anything by themselves that a pause would stop.
func (c *Cluster) HasMaintenance() bool { return c.UsesLock() || c.Maintenance.Defrag == DefragAuto }

// defragsOnlyWhenFull is the default of a cluster that does not serve while a member is defragmented.
func (c *Cluster) defragsOnlyWhenFull() bool {
	return c.Maintenance.Defrag == DefragAuto && len(c.Members) < 3 && c.defragIsDefault
}

// chooseStrategy picks the lock wherever it can work: apply brings the agent along with the
// keys, and three members can spare one.
func (r *reader) chooseStrategy() {
	if r.Updates.Strategy != "" {
		return
	}
	configuresReboots := func(m Member) bool { return lint.ConfiguresReboots(&m.Added) }
	r.Updates.Strategy = UpdatesLock
	if r.Certs.Delivery != Push || len(r.Members) < 3 || r.LiveBoot() || slices.ContainsFunc(r.Members, configuresReboots) {
		r.Updates.Strategy = Staggered
	}
}

// checkAgent sets [Cluster.Agent] if any feature needs it.
func (r *reader) checkAgent() {
	if r.Agent == nil && (r.UsesLock() || r.UploadsBackups()) {
		r.Agent = &Agent{MetricsPort: defaultAgentPort}
		// A file that does not mention the agent may have given that port to etcd.
		for slices.Contains([]int{r.Etcd.ClientPort, r.Etcd.PeerPort, r.Etcd.MetricsPort}, r.Agent.MetricsPort) {
			r.Agent.MetricsPort++
		}
	}
	if r.IsValid("updates.strategy", "updates.window") {
		r.checkRebootLock()
	}
	r.checkMaintenance()
}

func (r *reader) checkMaintenance() {
	isSmall := len(r.Members) > 0 && len(r.Members) < 3
	if r.Maintenance.Defrag == DefragAuto && isSmall {
		r.Warn("maintenance.defrag", "with fewer than three members, the cluster does not serve while one is defragmented",
			"add members, or run `etcdgen defrag` at a time of your choice")
	}
	if r.Maintenance.Repair == RepairAuto && isSmall {
		r.Warn("maintenance.repair", "has no effect with fewer than three members, since the others have no quorum without one",
			"add members, or keep backups to restore from")
	}
	if r.defragIsDefault = r.Maintenance.Defrag == ""; r.defragIsDefault {
		r.Maintenance.Defrag = DefragOff
		if r.Agent != nil && r.Etcd.Version.IsSafeToDefragment() {
			r.Maintenance.Defrag = DefragAuto
		}
	}
}

func (r *reader) checkRebootLock() {
	// Zincati asks every five minutes, and a round takes a few for each member.
	const shortWindow = 30 * time.Minute
	window := r.Updates.Window
	switch n := len(r.Members); {
	case r.Updates.Strategy != UpdatesLock:
		if window != (settings.Window{}) {
			r.Fail("updates.window", "is for the strategy lock, and the strategy is "+string(r.Updates.Strategy),
				"add `strategy: lock`, or delete the window")
		}
	case r.LiveBoot():
		r.Warn("updates.strategy", "lock has no effect, since a live system does not update itself",
			"change pxe.version to update")
	case window == (settings.Window{}) && n > 0 && n < 3:
		r.Fail("updates.strategy", "lock needs a window with fewer than three members, since each reboot is an outage",
			`add one such as window: "Sat 02:00-05:00"`)
	case window != (settings.Window{}) && window.Length() < shortWindow:
		r.Warn("updates.window", "is so short that not every member may get its turn",
			"allow at least half an hour")
	}
}

// AgentSettings is for a cluster that has an agent.
func (c *Cluster) AgentSettings() settings.Agent {
	agent := settings.Agent{
		Version: settings.Version, OS: string(c.OS), Port: c.Agent.MetricsPort,
		Reboots: c.Updates.Strategy == UpdatesLock, Window: c.Updates.Window, Defrag: c.Maintenance.Defrag == DefragAuto,
		OnlyWhenFull: c.defragsOnlyWhenFull(), Repair: c.Maintenance.Repair == RepairAuto,
	}
	for _, m := range c.Members {
		agent.Members = append(agent.Members, m.Name)
	}
	if b := c.Backups; c.UploadsBackups() {
		recipients, _ := c.BackupRecipients() // a valid file with a store has made that choice
		agent.Backups = settings.Uploads{
			Cluster: c.Name, Store: c.Store(b.To), UsesRole: b.S3.Credentials == "", Recipients: recipients,
			Every: b.Every, Changes: time.Duration(b.Changes), Retain: b.Retain,
		}
	}
	return agent
}
