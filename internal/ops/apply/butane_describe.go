package apply

import (
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
)

// describeButane names the paths and units, and never their content.
func (n *Node) describeButane(change ButaneChange) (lines []string) {
	for _, path := range change.Write {
		switch item := change.items[path]; item.Kind {
		case butane.SymbolicLink:
			lines = append(lines, "link "+path+" to "+item.Text)
		case butane.Directory:
			lines = append(lines, "set up the directory "+path)
		case butane.Addition:
			verb := "change what your Butane appends to "
			if item.Text == "" && n.earlierRecord().Appended[path] == "" {
				verb = "set the owner and mode of "
			}
			lines = append(lines, verb+path)
		case butane.WholeFile:
			lines = append(lines, "write "+path)
		}
	}
	for _, path := range change.Remove {
		lines = append(lines, "remove "+path)
	}
	for _, unit := range change.Units {
		lines = append(lines, describeUnit(unit, change))
	}
	return lines
}

func describeUnit(unit remote.UnitChange, change ButaneChange) string {
	path := member.UnitDir + unit.Name
	switch {
	case unit.Untouched && unit.Enablement == remote.Disabled:
		return "disable " + unit.Name + ", from the next boot"
	case unit.Untouched:
		return "enable " + unit.Name + ", from the next boot"
	case change.items[path].Kind == butane.SymbolicLink && change.items[path].Text == "/dev/null":
		return "stop " + unit.Name
	case slices.Contains(change.Remove, path):
		return "stop " + unit.Name + ", unless the system has its own"
	case unit.Enablement == remote.Enabled:
		return "enable and start " + unit.Name
	case unit.Enablement == remote.Disabled:
		return "disable and stop " + unit.Name
	}
	return "restart " + unit.Name + " if it runs"
}

func (p *Plan) addButaneNotes(n *Node) {
	change := n.planButane()
	if len(change.waiting) > 0 {
		p.note("%s gets %s only with its reinstall", n.Name, strings.Join(change.waiting, ", "))
	}
	if change.isEmpty() && change.Record == "" {
		return
	}
	earlier := n.earlierRecord()
	if earlier.InstalledUnknown && n.butane.stored == nil {
		p.note("%s has no record of the Butane that it booted with, so whatever has left the Butane since stays on it", n.Name)
		return
	}
	for _, path := range change.Write {
		item := change.items[path]
		if (item.Kind == butane.WholeFile || item.Kind == butane.SymbolicLink) && !item.Overwrite &&
			n.butane.found[path].Kind != remote.Absent && !slices.Contains(earlier.Paths, path) {
			p.note("%s already has %s; if the system ships it, a reinstall fails without `overwrite: true`", n.Name, path)
		}
	}
}
