package spec

import "time"

// defaultAgentPort is also the default of [Agent.MetricsPort].
const defaultAgentPort = 2382

// UsesLock reports whether the members do anything by themselves that takes the maintenance lock.
func (c *Cluster) UsesLock() bool {
	return c.Updates.Strategy == UpdatesLock || c.Maintenance.Defrag == DefragAuto
}

// checkAgent sets [Cluster.Agent] if any feature needs it.
func (r *reader) checkAgent() {
	if r.Agent == nil && (r.UsesLock() || r.UploadsBackups()) {
		r.Agent = &Agent{MetricsPort: defaultAgentPort}
	}
	if r.isValid("updates.strategy", "updates.window") {
		r.checkRebootLock()
	}
	if n := len(r.Members); r.Maintenance.Defrag == DefragAuto && n > 0 && n < 3 {
		r.warn("maintenance.defrag", "with fewer than three members, the cluster does not serve while one is defragmented",
			"add members, or run `etcdgen defrag` at a time of your choice")
	}
}

func (r *reader) checkRebootLock() {
	// Zincati asks every five minutes, and a round takes a few for each member.
	const shortWindow = 30 * time.Minute
	window := r.Updates.Window
	switch n := len(r.Members); {
	case r.Updates.Strategy != UpdatesLock:
		if window != (Window{}) {
			r.fail("updates.window", "is for the strategy lock, and the strategy is "+string(r.Updates.Strategy),
				"add `strategy: lock`, or delete the window")
		}
	case r.LiveBoot():
		r.warn("updates.strategy", "lock has no effect, since a live system does not update itself",
			"change pxe.version to update")
	case window == (Window{}) && n > 0 && n < 3:
		r.fail("updates.strategy", "lock needs a window with fewer than three members, since each reboot is an outage",
			`add one such as window: "Sat 02:00-05:00"`)
	case window != (Window{}) && window.length < shortWindow:
		r.warn("updates.window", "is so short that not every member may get its turn",
			"allow at least half an hour")
	}
}
