package spec

import (
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
)

// defaultAgentPort is also the default of [Agent.MetricsPort].
const defaultAgentPort = 2382

// UsesLock reports whether the members do anything by themselves that takes the maintenance lock.
func (c *Cluster) UsesLock() bool {
	return c.Updates.Strategy == UpdatesLock || c.Maintenance.Defrag == DefragAuto
}

// chooseStrategy picks the lock wherever it can work: apply brings the agent along with the
// keys, and three members can spare one.
func (r *reader) chooseStrategy() {
	if r.Updates.Strategy != "" {
		return
	}
	r.Updates.Strategy = UpdatesLock
	if r.Certs.Delivery != Push || len(r.Members) < 3 || r.LiveBoot() || slices.ContainsFunc(r.Members, configuresReboots) {
		r.Updates.Strategy = Staggered
	}
}

// configuresReboots reports whether the member's Butane has a say in Zincati or locksmithd.
func configuresReboots(m Member) bool {
	if len(m.Snippets) == 0 || slices.Contains(m.Snippets, nil) {
		return false
	}
	added := butane.Merge(m.Snippets)
	for _, unit := range []string{"zincati.service", "locksmithd.service"} {
		if len(added.Below(member.UnitDir+unit)) > 0 || added.Disables(unit) {
			return true
		}
	}
	if entry := added.Entry(member.LocksmithConfig); entry != nil {
		text, _ := entry.Text() // one that cannot be read is refused later
		for name := range member.ParseEnv(text) {
			if strings.Contains(name, "REBOOT_") || strings.Contains(name, "LOCKSMITHD_") {
				return true
			}
		}
	}
	return len(added.Below("/etc/zincati/")) > 0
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
