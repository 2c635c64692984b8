package render

import (
	"cmp"
	"fmt"
	"time"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

func (r *Renderer) updatesFile(m spec.Member) butane.File {
	hour := spec.RebootHour(r.cluster.Members, m.Name)
	weekday, clock := time.Weekday(hour / 24).String()[:3], fmt.Sprintf("%02d:00", hour%24)
	switch {
	case r.cluster.OS == spec.Flatcar:
		return r.updateConf(m.FromButane.UpdateConf, weekday+" "+clock)
	case r.cluster.Updates.Strategy == spec.UpdatesOff:
		return plainFile(member.ZincatiConfig, "[updates]\nenabled = false\n")
	case r.cluster.Updates.Strategy == spec.UpdatesLock:
		return plainFile(member.ZincatiConfig, fmt.Sprintf(
			"[updates]\nstrategy = \"fleet_lock\"\n\n[updates.fleet_lock]\nbase_url = \"http://127.0.0.1:%d/\"\n",
			r.cluster.Agent.MetricsPort))
	}
	return plainFile(member.ZincatiConfig,
		fmt.Sprintf("[updates]\nstrategy = \"periodic\"\n[[updates.periodic.window]]\ndays = [%q]\n"+
			"start_time = %q\nlength_minutes = 60\n", weekday, clock))
}

// updateConf is read by locksmithd and update_engine, and sourced by Flatcar's shell scripts.
// Some readers take a variable's first value and some its last, so none is set twice.
func (r *Renderer) updateConf(users spec.UpdateConf, windowStart string) butane.File {
	var env member.EnvWriter
	set := func(name, value string) {
		_, overridden := users.Settings[name]
		env.SetIf(!overridden, name, value)
	}
	// With the lock, the agent reboots in locksmithd's place.
	if r.cluster.Updates.Strategy != spec.Staggered {
		set(member.RebootStrategyVar, "off")
	} else {
		set(member.RebootStrategyVar, "reboot")
		set(member.WindowStartVar, windowStart)
		set(member.WindowLengthVar, "1h")
	}
	set(member.UpdateGroupVar, r.cluster.Updates.Flatcar.Group)
	set(member.UpdateServerVar, r.cluster.Updates.Flatcar.Server)
	return butane.File{Path: member.LocksmithConfig, Mode: cmp.Or(users.Mode, 0o644), Content: env.String() + users.Text}
}
