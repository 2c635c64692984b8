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
	// linksTo maps a path to the user's links that lead to it.
	linksTo map[string][]string
	// defined maps the name of each of the user's units, and of its quadlet, to the unit.
	defined map[string]string
	// quadlets maps a unit to its file. renamed has those of their units that set another name.
	quadlets, renamed map[string]string
	// defaultInstances maps a template to the unit that it starts.
	defaultInstances map[string]string
}

// NewEffects reads the units, the links and etcd's settings among the entries.
func NewEffects(os spec.OS, entries []member.Entry) Effects {
	e := Effects{
		os: os, namedBy: map[string][]string{}, linksTo: map[string][]string{}, defined: map[string]string{},
		quadlets: map[string]string{}, renamed: map[string]string{}, defaultInstances: map[string]string{},
	}
	// systemd reads these below /usr/local/lib as it does below /etc, as if links led there.
	for _, name := range []string{"systemd", "sysctl.d", "modules-load.d"} {
		e.linksTo["/usr/local/lib/"+name] = []string{"/etc/" + name}
	}
	for _, entry := range entries {
		if entry.Kind == member.Link {
			target := butane.Resolved(butane.Target(entry))
			e.linksTo[target] = append(e.linksTo[target], butane.Resolved(entry.Path))
		}
	}
	var all []member.Entry
	for _, entry := range entries {
		for _, place := range e.Places(entry) {
			all = append(all, place)
			unit := UnitOf(place.Path)
			if entry.Kind != member.File || unit == "" || path.Ext(path.Dir(place.Path)) == ".d" {
				continue
			}
			e.defined[unit], e.defined[path.Base(place.Path)] = unit, unit
			if strings.HasPrefix(place.Path, member.QuadletDir) && !strings.HasPrefix(place.Path, rootlessQuadletDir) {
				e.quadlets[unit] = entry.Path
			}
		}
	}
	for _, entry := range all {
		e.readWords(entry)
	}
	return e
}

const rootlessQuadletDir = member.QuadletDir + "users/"

func (e Effects) readWords(entry member.Entry) {
	unit, readers := UnitOf(entry.Path), e.unitsOf(entry.Path)
	if entry.Path == member.EtcdEnv {
		readers = []string{"etcd-member.service"}
	}
	for _, word := range butane.Words(entry) {
		if name, ok := strings.CutPrefix(word, "ServiceName="); ok && strings.HasPrefix(entry.Path, member.QuadletDir) {
			e.renamed[unit] = name + ".service"
		}
		if name, ok := strings.CutPrefix(word, "DefaultInstance="); ok && strings.Contains(unit, "@.") {
			e.defaultInstances[unit] = strings.Replace(unit, "@.", "@"+name+".", 1)
		}
		if path.IsAbs(word) {
			word = butane.Resolved(word)
		}
		if len(readers) > 0 {
			e.namedBy[word] = append(e.namedBy[word], readers...)
		}
	}
}

// Places gives the entry, and a copy of it at each path where systemd or podman finds it through the user's links.
func (e Effects) Places(entry member.Entry) []member.Entry {
	places := []member.Entry{entry}
	for _, other := range e.spellings([]string{entry.Path})[1:] {
		if isAmongUnits(other) && entry.Kind != member.Link {
			entry.Path = other
			places = append(places, entry)
		}
	}
	return places
}

func isAmongUnits(file string) bool {
	return strings.HasPrefix(file, member.UnitDir) || strings.HasPrefix(file, member.QuadletDir)
}

// unitsOf adds to [UnitOf] the user's units that share a directory of drop-ins, such as container.d or site-.service.d.
func (e Effects) unitsOf(file string) (units []string) {
	if unit := UnitOf(file); unit != "" {
		units = append(units, unit)
	}
	kind, isDropIn := strings.CutSuffix(path.Base(path.Dir(file)), ".d")
	if !isDropIn || !isAmongUnits(file) {
		return units
	}
	var prefix string
	if i := strings.LastIndex(kind, "-."); i >= 0 {
		prefix, kind = kind[:i+1], kind[i+2:]
	}
	for name, unit := range e.defined {
		if strings.HasPrefix(name, prefix) && path.Ext(name) == "."+kind {
			units = append(units, unit)
		}
	}
	return units
}

// Quadlet is the user's file of which podman should make the unit, for the system.
func (e Effects) Quadlet(unit string) (file string, exists bool) {
	for own, file := range e.quadlets {
		if cmp.Or(e.renamed[own], own) == unit {
			return file, true
		}
	}
	return "", false
}

// WithDefaultInstances adds to the units the instance that each template among them names as its default.
func (e Effects) WithDefaultInstances(units []string) []string {
	for _, unit := range units {
		if instance, ok := e.defaultInstances[unit]; ok {
			units = append(units, instance)
		}
	}
	return units
}

// spellings are the paths, and the others that lead there through the user's links.
func (e Effects) spellings(paths []string) (all []string) {
	for _, file := range paths {
		all = append(all, butane.Resolved(file))
	}
	// Links may go in a circle.
	const most = 64
	for i := 0; i < min(len(all), most); i++ {
		for target := all[i]; len(target) > 1; target = path.Dir(target) {
			for _, link := range e.linksTo[target] {
				if other := link + all[i][len(target):]; !slices.Contains(all, other) {
					all = append(all, other)
				}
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
	return append(units, e.unitsOf(file)...)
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
		isUnit = isUnit || isAmongUnits(spelling)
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
	keptRunning := []string{"NetworkManager", "systemd-networkd", "dbus", "sshd@", "etcd-disk.", "etcd-hostkeys.", "etcd-install"}
	return slices.Contains([]string{".service", ".socket", ".timer", ".path"}, path.Ext(unit)) &&
		!slices.ContainsFunc(keptRunning, func(prefix string) bool { return strings.HasPrefix(unit, prefix) })
}

// quadletSuffixes has what podman adds to the name of each kind of quadlet, to name its service.
var quadletSuffixes = map[string]string{
	".container": "", ".kube": "", ".pod": "-pod", ".volume": "-volume",
	".network": "-network", ".image": "-image", ".build": "-build", ".artifact": "-artifact",
}

// UnitOf is the unit that a unit file, a drop-in or a quadlet describes, or else empty.
func UnitOf(file string) string {
	if quadlet, ok := strings.CutPrefix(file, member.QuadletDir); ok {
		if dir, isDropIn := strings.CutSuffix(path.Dir(quadlet), ".d"); isDropIn {
			quadlet = dir
		}
		if suffix, isKnown := quadletSuffixes[path.Ext(quadlet)]; isKnown {
			name, isTemplate := strings.CutSuffix(strings.TrimSuffix(path.Base(quadlet), path.Ext(quadlet)), "@")
			if isTemplate {
				suffix += "@"
			}
			return name + suffix + ".service"
		}
	}
	name, ok := strings.CutPrefix(file, member.UnitDir)
	directory, _, isNested := strings.Cut(name, "/")
	if !ok || isNested && path.Ext(directory) != ".d" {
		return ""
	}
	return strings.TrimSuffix(directory, ".d")
}
