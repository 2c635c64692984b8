package render

import (
	"path"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// An Effect is what a change to a part of the user's Butane requires.
type Effect struct {
	member.Requirement
	// Units are to be restarted if they run.
	Units []string
}

// Effects works that out from a file's path, and from the user's units that name it.
type Effects struct {
	os spec.OS
	// namedBy maps a path or a unit to the units whose text has it.
	namedBy map[string][]string
}

// NewEffects reads the units among the items.
func NewEffects(os spec.OS, items []butane.Item) Effects {
	e := Effects{os, map[string][]string{}}
	for _, item := range items {
		if unit := UnitOf(item.Path); unit != "" {
			for _, word := range item.Words() {
				e.namedBy[word] = append(e.namedBy[word], unit)
			}
		}
	}
	return e
}

// systemReaders are the system's units that read a file, or the files below a directory, when they start.
var systemReaders = map[string]string{
	"/etc/chrony.conf":              "chronyd.service",
	"/etc/chrony.d":                 "chronyd.service",
	"/etc/chrony":                   "chronyd.service",
	"/etc/ntp.conf":                 "ntpd.service",
	"/etc/systemd/timesyncd.conf":   "systemd-timesyncd.service",
	"/etc/systemd/timesyncd.conf.d": "systemd-timesyncd.service",
	"/etc/systemd/journald.conf":    "systemd-journald.service",
	"/etc/systemd/journald.conf.d":  "systemd-journald.service",
	"/etc/sysctl.d":                 "systemd-sysctl.service",
	"/etc/modules-load.d":           "systemd-modules-load.service",
	"/etc/ssh/sshd_config":          "sshd.service",
	"/etc/ssh/sshd_config.d":        "sshd.service",
	"/etc/zincati":                  "zincati.service",
	"/etc/docker/daemon.json":       "docker.service",
}

// OfFile is the effect of writing or removing a file or a link.
func (e Effects) OfFile(file string) Effect {
	var units []string
	for at := file; len(at) > 1; at = path.Dir(at) {
		if unit, ok := systemReaders[at]; ok {
			units = append(units, unit)
		}
	}
	units = append(units, e.namedBy[file]...)
	if unit := UnitOf(file); unit != "" {
		units = append(units, unit)
	}
	effect := e.OfUnits(units...)
	switch {
	case file == member.Hosts:
		effect.Restart = member.RestartAlways // etcd's container has the earlier file mounted
	case file == member.ChronyConfig:
		effect.Reload = member.ReloadChrony
	case effect.Reload == "" && (strings.HasPrefix(file, member.UnitDir) || strings.HasPrefix(file, member.QuadletDir)):
		effect.Reload = member.ReloadSystemd
	}
	return effect
}

// OfUnits is the effect of a change to units.
func (e Effects) OfUnits(units ...string) (effect Effect) {
	for _, unit := range units {
		switch {
		// The last two are systemd's directories of drop-ins for many units.
		case unit == "etcd-member.service", unit == "etcd-.service", unit == "service":
			effect.Restart = member.RestartAlways
		case unit == "etcd-metadata.service":
			effect.Address = member.FindAddress
		case e.os == spec.Flatcar && slices.Contains([]string{"docker.service", "docker.socket", "containerd.service"}, unit):
			effect.Reload, effect.Restart = member.ReloadDocker, member.RestartAlways
		case mayRestart(unit):
			effect.Units = append(effect.Units, unit)
			// systemd restarts etcd along with a unit that it requires.
			if slices.Contains(e.namedBy[unit], "etcd-member.service") ||
				slices.Contains(e.namedBy["RequiredBy=etcd-member.service"], unit) {
				effect.Restart = member.RestartAlways
			}
		}
	}
	return effect
}

// mayRestart is false for a unit whose restart could cut apply off from the machine, or take etcd's disk away.
func mayRestart(unit string) bool {
	keptRunning := []string{"NetworkManager", "systemd-networkd", "dbus", "etcd-disk.", "etcd-hostkeys.", "etcd-install"}
	return slices.Contains([]string{".service", ".socket", ".timer", ".path"}, path.Ext(unit)) &&
		!slices.ContainsFunc(keptRunning, func(prefix string) bool { return strings.HasPrefix(unit, prefix) })
}

// UnitOf is the unit that a unit file, a drop-in or a container's quadlet describes, or else empty.
func UnitOf(file string) string {
	if quadlet, ok := strings.CutPrefix(file, member.QuadletDir); ok && path.Ext(quadlet) == ".container" {
		return strings.TrimSuffix(path.Base(quadlet), ".container") + ".service"
	}
	name, ok := strings.CutPrefix(file, member.UnitDir)
	directory, _, isNested := strings.Cut(name, "/")
	if !ok || isNested && path.Ext(directory) != ".d" {
		return ""
	}
	return strings.TrimSuffix(directory, ".d")
}
