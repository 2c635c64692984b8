package planner

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/delivery"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/render"
)

// unitOf is [render.UnitOf], also for a file that systemd finds in [member.LocalUnitDir] or through a link.
func (n *Node) unitOf(file string) (unit string) {
	for _, place := range n.users.effects.Places(member.Entry{Path: file}) {
		unit = cmp.Or(unit, render.UnitOf(place.Path))
	}
	return unit
}

// enabledUnits is what the record is to say of them. A unit that waits for a reinstall stays as it is on record.
func (n *Node) enabledUnits(items []delivery.Item) map[string]bool {
	enabled, lacking := maps.Clone(n.users.Enabled), n.changedInstallParts()
	for _, item := range items {
		if unit := n.unitOf(item.Path); item.Wanted != nil && item.Wanted.Deferred && unit != "" {
			if slices.Contains(n.users.LeftToIgnition(), item.Path) && !n.users.Needs(member.Entry{Path: item.Path}, lacking) {
				continue // Ignition has written it already
			}
			if wanted, named := enabled[unit]; named && !wanted {
				continue // that needs nothing
			}
			delete(enabled, unit)
			if was, named := n.Files.Record.Enabled[unit]; named {
				enabled[unit] = was
			}
		}
	}
	if n.holdsRemovals() {
		for unit, was := range n.Files.Record.Enabled {
			if _, named := enabled[unit]; !named {
				enabled[unit] = was
			}
		}
	}
	return enabled
}

// addUnits lists the user's units that read a changed file, that are enabled or disabled anew, or that an earlier run left.
func (n *Node) addUnits(u *Update, wanted map[string]bool) {
	names, earlier := slices.Clone(n.State.PendingUnits), n.Files.Record.Enabled
	for _, item := range u.Files.Items {
		if item.Owner == member.ByUser {
			names = append(names, n.effectOf(item.Path).Units...)
		}
	}
	// Only an edit enables or disables, since a unit that is meant to run once may have disabled itself.
	enablements := map[string]member.Enablement{}
	unmasked := n.unmasked(u.Files.Items)
	for _, unit := range sortedUnion(slices.Concat(keysOfBoth(earlier, wanted), unmasked)) {
		was, wasNamed := earlier[unit]
		enabled, named := wanted[unit]
		isOurs := n.wanted(member.UnitDir+unit).Path != ""
		if enabled || isOurs {
			u.Kept = append(u.Kept, unit)
		}
		isEdited := named != wasNamed || enabled != was || slices.Contains(unmasked, unit)
		switch {
		case isOurs: // a hold, for one, decides that
		case !named:
			enablements[unit] = member.Preset
		case enabled && (isEdited || n.losesLink(unit, u.Files.Items)):
			enablements[unit] = member.Enabled
		case isEdited:
			enablements[unit] = member.Disabled
		case !enabled && slices.Contains(names, unit):
			enablements[unit] = member.StillDisabled
		case enabled && (u.Touches(member.UnitDir+unit) || slices.Contains(names, unit) || slices.Contains(names, butane.TemplateOf(unit))):
			enablements[unit] = member.EnabledAgain
		}
	}
	u.Kept = append(u.Kept, n.keptPaths(wanted)...)
	deferred := n.deferred()
	names = slices.AppendSeq(names, maps.Keys(enablements))
	for _, name := range sortedUnion(n.users.effects.WithDefaultInstances(names)) {
		effect := n.users.effects.OfUnits(name)
		quadlet, hasQuadlet := n.users.effects.Quadlet(name)
		u.Units = append(u.Units, member.UnitChange{
			Name: name, Enablement: enablements[name], Untouched: len(effect.Units) == 0, HasQuadlet: hasQuadlet && !deferred[quadlet],
		})
		if len(effect.Units) > 0 && effect.Restart != member.RestartNever {
			u.Changed = append(u.Changed, member.ChangedFile{Path: member.UnitDir + name, Requirement: effect.Requirement})
		}
	}
	slices.SortStableFunc(u.Units, func(a, b member.UnitChange) int { return turnOf(a) - turnOf(b) })
}

// turnOf has a unit stop before another starts, which may need its port.
// A template comes first, so that what is said of an instance has the last word.
func turnOf(unit member.UnitChange) int {
	if strings.Contains(unit.Name, "@.") {
		return -3
	}
	return map[member.Enablement]int{member.Disabled: -2, member.Preset: -1}[unit.Enablement]
}

// unmasked are the units whose mask goes. systemctl has neither enabled nor disabled them while it was there.
func (n *Node) unmasked(items []delivery.Item) (units []string) {
	for _, item := range items {
		staysMasked := item.Wanted != nil && (item.Wanted.Deferred || item.Wanted.IsMask())
		if dir, unit := path.Split(item.Path); dir == member.UnitDir && n.Files.Found[item.Path].IsMask() && !staysMasked {
			units = append(units, unit)
		}
	}
	return units
}

// losesLink reports whether a link of the user's to the unit goes. Enabling the unit may make that very link.
func (n *Node) losesLink(unit string, items []delivery.Item) bool {
	names := n.users.effects.WithDefaultInstances([]string{unit})
	return slices.ContainsFunc(items, func(item delivery.Item) bool {
		found := n.Files.Found[item.Path]
		if item.Wanted != nil || found.Kind != member.Link || !strings.HasPrefix(item.Path, member.UnitDir) {
			return false
		}
		dir, name := path.Split(item.Path)
		isAlias := dir == member.UnitDir && (found.SHA256 == member.Hash(unit) || found.SHA256 == member.Hash(dir+unit))
		return isAlias || slices.Contains(names, name)
	})
}

// keptPaths are the user's links and directories among the units, but for a link that would start a unit with `enabled: false`.
func (n *Node) keptPaths(wanted map[string]bool) (paths []string) {
	for _, e := range n.users.Entries {
		enabled, named := wanted[path.Base(e.Path)]
		if (e.Kind == member.Link || e.Kind == member.Directory) && strings.HasPrefix(e.Path, member.UnitDir) && (enabled || !named) {
			paths = append(paths, e.Path)
		}
	}
	return paths
}

func describeUnit(unit member.UnitChange, u Update) string {
	var file delivery.Item
	if i := slices.IndexFunc(u.Files.Items, func(item delivery.Item) bool { return item.Path == member.UnitDir+unit.Name }); i >= 0 {
		file = u.Files.Items[i]
	}
	verb := map[member.Enablement]string{member.Enabled: "enable", member.EnabledAgain: "enable", member.Disabled: "disable"}[unit.Enablement]
	switch {
	case file.Path != "" && file.Wanted == nil:
		return "stop " + unit.Name + ", unless the system has its own"
	case file.Path != "" && file.Wanted.IsMask():
		return "stop " + unit.Name
	case unit.Enablement == member.Preset:
		return "disable and stop " + unit.Name + ", unless the system or a link of yours enables it"
	case unit.Untouched:
		return cmp.Or(verb, "reload") + " " + unit.Name + ", from the next boot"
	case unit.Enablement == member.Enabled:
		return "enable and start " + unit.Name
	case unit.Enablement == member.Disabled:
		return "disable and stop " + unit.Name + "; it runs on if an enabled unit requires it"
	}
	return "restart " + unit.Name + " if it runs"
}
