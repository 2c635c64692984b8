package apply

import (
	"cmp"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/render"
)

// A ButaneChange is the part of an update that comes from the user's Butane.
type ButaneChange struct {
	Write, Remove []string
	Units         []remote.UnitChange
	// Record is the text of the member's record, if that changes.
	Record string

	// items has what to write at each path.
	items map[string]butane.Item
	// waiting are the paths that need something which only a reinstall brings.
	waiting []string
	// required is what the units require of etcd, beyond what their files do.
	required member.ChangedFiles
}

func (c ButaneChange) isEmpty() bool { return len(c.Write)+len(c.Remove)+len(c.Units) == 0 }

func (c ButaneChange) covers(other ButaneChange) bool {
	return containsAll(c.Write, other.Write) && containsAll(c.Remove, other.Remove) && containsAll(c.Units, other.Units)
}

// planButane compares the member with the user's Butane.
func (n *Node) planButane() ButaneChange {
	b, change := n.butane, ButaneChange{items: map[string]butane.Item{}}
	if b.delivery == nil {
		return change
	}
	earlier, record := n.earlierRecord(), b.delivery.Record()
	record.InstalledUnknown = earlier.InstalledUnknown && len(record.Installed) > 0
	record.Installed = earlier.Installed

	lacking := n.changedInstallParts()
	for _, item := range b.delivery.Items {
		switch {
		case n.wanted(item.Path).Path != "": // a merged config may name a file of etcdgen's
		case b.has(item, earlier):
		case b.delivery.Needs(item, lacking):
			change.waiting = append(change.waiting, item.Path)
			keepEarlier(&record, earlier, item.Path)
		default:
			change.Write, change.items[item.Path] = append(change.Write, item.Path), item
		}
	}
	n.planRemovals(&change, earlier)
	n.planUnits(&change, earlier, record)
	if b.stored == nil && !record.IsEmpty() || b.stored != nil && b.stored.String() != record.String() ||
		b.stored == nil && earlier.InstalledUnknown {
		change.Record = record.String()
	}
	return change
}

// keepEarlier leaves a path that is not delivered, and its unit, in the record as they were.
func keepEarlier(record *member.ButaneRecord, earlier member.ButaneRecord, path string) {
	if !slices.Contains(earlier.Paths, path) {
		record.Paths = slices.DeleteFunc(record.Paths, func(other string) bool { return other == path })
	}
	keepValue(record.Appended, earlier.Appended, path)
	keepValue(record.Enabled, earlier.Enabled, render.UnitOf(path))
}

func keepValue[V any](to, from map[string]V, key string) {
	delete(to, key)
	if value, ok := from[key]; ok {
		to[key] = value
	}
}

// planRemovals takes away what has left the Butane, unless etcdgen now writes that path or only Ignition can.
func (n *Node) planRemovals(change *ButaneChange, earlier member.ButaneRecord) {
	b := n.butane
	for _, path := range sortedUnion(earlier.Paths, slices.Collect(maps.Keys(earlier.Appended))) {
		kind := b.found[path].Kind
		if kind != remote.File && kind != remote.Link || n.isRendered(path) || b.delivery.Has(path) {
			continue
		}
		_, wasAddition := earlier.Appended[path]
		rest := butane.Item{Path: path, Kind: butane.Addition}
		switch text := b.textWith(rest, earlier); {
		case !wasAddition || text == "":
			change.Remove = append(change.Remove, path)
		case text != b.texts[path]:
			change.Write, change.items[path] = append(change.Write, path), rest
		}
	}
}

func (n *Node) isRendered(path string) bool {
	return n.wanted(path).Path != "" || path == member.Hosts && n.Hosts != ""
}

// planUnits lists the units that read a changed file, that are enabled or disabled anew, or that an earlier run left.
func (n *Node) planUnits(change *ButaneChange, earlier, record member.ButaneRecord) {
	b, names := n.butane, slices.Clone(n.State.PendingUnits)
	for _, path := range slices.Concat(change.Write, change.Remove) {
		if change.items[path].Kind != butane.Directory {
			names = append(names, b.effects.OfFile(path).Units...)
		}
	}
	// Only an edit enables or disables, since a unit that is meant to run once may have disabled itself.
	enablements := map[string]remote.Enablement{}
	for _, unit := range sortedUnion(slices.Collect(maps.Keys(earlier.Enabled)), slices.Collect(maps.Keys(record.Enabled))) {
		was, wasNamed := earlier.Enabled[unit]
		switch enabled, named := record.Enabled[unit]; {
		case n.isRendered(member.UnitDir + unit): // a hold, for one, decides that
		case named && wasNamed && enabled == was && !slices.Contains(n.State.PendingUnits, unit):
		case enabled:
			enablements[unit] = remote.Enabled
		// What the system would do with a unit of its own is not known.
		case named, was && slices.Contains(record.Paths, member.UnitDir+unit):
			enablements[unit] = remote.Disabled
		}
	}
	for _, name := range sortedUnion(names, slices.Collect(maps.Keys(enablements))) {
		effect := b.effects.OfUnits(name)
		change.Units = append(change.Units,
			remote.UnitChange{Name: name, Enablement: enablements[name], Untouched: len(effect.Units) == 0})
		if len(effect.Units) > 0 && effect.Restart != member.RestartNever {
			change.required = append(change.required, member.ChangedFile{Path: member.UnitDir + name, Requirement: effect.Requirement})
		}
	}
}

// has reports whether the member has the item as Ignition would leave it.
func (b usersButane) has(item butane.Item, earlier member.ButaneRecord) bool {
	found, want := b.found[item.Path], b.metadata(item)
	if found.Kind != want.Kind || !found.User.Is(want.User) || !found.Group.Is(want.Group) {
		return false
	}
	switch item.Kind {
	case butane.SymbolicLink:
		return found.SHA256 == remote.Hash([]byte(item.Text))
	case butane.WholeFile:
		return found.Mode == want.Mode && found.SHA256 == b.hashes[item.Path]
	case butane.Addition:
		return found.Mode == want.Mode && b.texts[item.Path] == b.textWith(item, earlier)
	default:
		return found.Mode == want.Mode
	}
}

// metadata fills in what the Butane leaves open as Ignition does: from what stays in place, or else with root's defaults.
func (b usersButane) metadata(item butane.Item) remote.Upload {
	upload := remote.Upload{Path: item.Path, Kind: remote.File, Mode: 0o644, User: "0", Group: "0"}
	switch item.Kind {
	case butane.SymbolicLink:
		upload.Kind = remote.Link
	case butane.Directory:
		upload.Kind, upload.Mode = remote.Directory, 0o755
	case butane.WholeFile, butane.Addition:
	}
	if found := b.found[item.Path]; found.Kind == upload.Kind && item.Kind != butane.WholeFile {
		upload.Mode, upload.User, upload.Group = found.Mode, found.User.ID, found.Group.ID
	}
	upload.Mode = *cmp.Or[*fs.FileMode](item.Mode, &upload.Mode)
	upload.User, upload.Group = cmp.Or(item.User, upload.User), cmp.Or(item.Group, upload.Group)
	return upload
}

// textWith is the member's file with this addition in place of the earlier one.
func (b usersButane) textWith(addition butane.Item, earlier member.ButaneRecord) string {
	text, before := b.texts[addition.Path], earlier.Appended[addition.Path]
	if i := strings.LastIndex(text, before); before != "" && i >= 0 {
		return text[:i] + addition.Text + text[i+len(before):]
	}
	// It may be there from before the record, or from when etcdgen wrote the hosts file with it.
	_, recorded := earlier.Appended[addition.Path]
	if (recorded || earlier.InstalledUnknown || addition.Path == member.Hosts) && strings.Contains(text, addition.Text) {
		return text
	}
	return text + addition.Text
}
