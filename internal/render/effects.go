package render

import (
	"cmp"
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

// Effects works that out from a file's path, and from the user's units and etcd's options that name it.
type Effects struct {
	os spec.OS
	// namedBy maps a path or a unit to the units whose text has it.
	namedBy map[string][]string
	// links maps each of the user's links to the path that it leads to.
	links map[string]string
	// quadlets are files. renamed has those of their units that set another name.
	quadlets []string
	renamed  map[string]string
}

// NewEffects reads the units, the links and etcd's settings among the entries.
func NewEffects(os spec.OS, entries []member.Entry) Effects {
	e := Effects{os: os, namedBy: map[string][]string{}, links: map[string]string{}, renamed: map[string]string{}}
	for _, entry := range entries {
		unit := UnitOf(entry.Path)
		if entry.Path == member.EtcdEnv {
			unit = "etcd-member.service"
		}
		if entry.Kind == member.File && path.Dir(entry.Path)+"/" == member.QuadletDir && unit != "" {
			e.quadlets = append(e.quadlets, entry.Path)
		}
		for _, word := range butane.Words(entry) {
			if name, ok := strings.CutPrefix(word, "ServiceName="); ok && strings.HasPrefix(entry.Path, member.QuadletDir) {
				e.renamed[unit] = name + ".service"
			}
			if path.IsAbs(word) {
				word = butane.Resolved(word)
			}
			if unit != "" {
				e.namedBy[word] = append(e.namedBy[word], unit)
			}
		}
		if entry.Kind == member.Link {
			e.links[butane.Resolved(entry.Path)] = butane.Resolved(butane.Target(entry))
		}
	}
	return e
}

// Quadlet is the user's file of which podman should make the unit, for the system.
func (e Effects) Quadlet(unit string) (file string, exists bool) {
	for _, file := range e.quadlets {
		if own := UnitOf(file); cmp.Or(e.renamed[own], own) == unit {
			return file, true
		}
	}
	return "", false
}

// spellings are the paths, and the others that lead there through the user's links.
func (e Effects) spellings(paths []string) (all []string) {
	for _, file := range paths {
		all = append(all, butane.Resolved(file))
	}
	// Links may go in a circle.
	const most = 64
	for i := 0; i < min(len(all), most); i++ {
		for link, target := range e.links {
			if rest, ok := strings.CutPrefix(all[i]+"/", target+"/"); ok && !slices.Contains(all, path.Join(link, rest)) {
				all = append(all, path.Join(link, rest))
			}
		}
	}
	return all
}

// readersOf are the units that read the file, or what is below it if it is a link.
func (e Effects) readersOf(file string) (units []string) {
	for at := file; len(at) > 1; at = path.Dir(at) {
		if unit, ok := systemReaders[at]; ok {
			units = append(units, unit)
		}
	}
	for word, readers := range e.namedBy {
		if word == file || strings.HasPrefix(word, file) && word[len(file)] == '/' || covers(word, file) {
			units = append(units, readers...)
		}
	}
	if unit := UnitOf(file); unit != "" {
		units = append(units, unit)
	}
	return units
}

// covers reports whether a word stands for many files and this one among them: as their
// directory, or as a path with a specifier or a wildcard.
func covers(word, file string) bool {
	start := word + "/"
	if i := strings.IndexAny(word, "%*$"); i >= 0 {
		start = word[:i]
	}
	directory, _ := path.Split(start)
	return strings.HasPrefix(file, start) &&
		!slices.ContainsFunc(commonDirectories, func(common string) bool { return strings.HasPrefix(common, directory) })
}

// commonDirectories, and those above them, hold the files of many programs. A unit that mounts or searches one does not read them all.
var commonDirectories = []string{
	member.UnitDir, member.QuadletDir, member.DataDir + "/", member.TLSDir + "/",
	"/usr/local/bin/", "/usr/local/sbin/", "/opt/bin/", "/home/core/",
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

// OfFile is the effect of writing or removing a file or a link, which may have other paths too.
func (e Effects) OfFile(file string, others ...string) Effect {
	var units []string
	var isUnit bool
	for _, spelling := range e.spellings(append(others, file)) {
		isUnit = isUnit || strings.HasPrefix(spelling, member.UnitDir) || strings.HasPrefix(spelling, member.QuadletDir)
		units = append(units, e.readersOf(spelling)...)
	}
	for _, unit := range units {
		units = append(units, cmp.Or(e.renamed[unit], unit))
	}
	effect := e.OfUnits(slices.Compact(slices.Sorted(slices.Values(units)))...)
	switch {
	case file == member.Hosts:
		effect.Restart = member.RestartAlways // etcd's container has the earlier file mounted
	case path.Dir(butane.Resolved(file)) == path.Dir(member.SSHKeys):
		effect.Reload = member.ReloadSSHKeys
	case file == member.ChronyConfig:
		effect.Reload = member.ReloadChrony
	case effect.Reload == "" && isUnit:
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

// quadletUnits has what podman puts in the place of a quadlet's extension, to name its unit.
var quadletUnits = map[string]string{
	".container": ".service", ".kube": ".service", ".pod": "-pod.service", ".volume": "-volume.service",
	".network": "-network.service", ".image": "-image.service", ".build": "-build.service",
}

// UnitOf is the unit that a unit file, a drop-in or a quadlet describes, or else empty.
func UnitOf(file string) string {
	if quadlet, ok := strings.CutPrefix(file, member.QuadletDir); ok {
		if dir, isDropIn := strings.CutSuffix(path.Dir(quadlet), ".d"); isDropIn {
			quadlet = dir
		}
		if suffix, isKnown := quadletUnits[path.Ext(quadlet)]; isKnown {
			return strings.TrimSuffix(path.Base(quadlet), path.Ext(quadlet)) + suffix
		}
	}
	name, ok := strings.CutPrefix(file, member.UnitDir)
	directory, _, isNested := strings.Cut(name, "/")
	if !ok || isNested && path.Ext(directory) != ".d" {
		return ""
	}
	return strings.TrimSuffix(directory, ".d")
}
