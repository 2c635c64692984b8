package delivery

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// An Item is all that is to be done at one path.
type Item struct {
	Path  string
	Owner member.Owner
	// Wanted is nil if the path is to be as it was before etcdgen came to it.
	Wanted *Wanted
	// Changes is empty if the path is as it should be.
	Changes []member.Change
	// Refusal says why it cannot be brought there.
	Refusal error
	// StopsIgnition is true if the entry has replaced another, which a reinstall would not do.
	StopsIgnition bool

	// before and after are what the record has of it.
	before, after *member.WrittenEntry
	reverts       bool
}

// IsImplied reports whether the item is a directory that only follows what it holds.
func (i Item) IsImplied() bool {
	if i.Wanted != nil {
		return i.Wanted.implied && (i.before == nil || i.before.Kind == member.Directory && i.before.Earlier == member.Attributes{})
	}
	return i.before != nil && i.before.Kind == member.Directory && i.before.Earlier == member.Attributes{}
}

// ChangesUnknownContent reports whether the item changes a file of the user's that only Ignition has written, such as a download.
func (i Item) ChangesUnknownContent() bool {
	return len(i.Changes) > 0 && i.before != nil && i.before.Owner == member.ByUser && i.before.Kind == member.File && i.before.SHA256 == ""
}

// Compare gives an item for each path that is wanted, on record or pending, sorted by path.
func (m Machine) Compare(want []Wanted) []Item {
	m.Found = m.withoutDisplaced()
	// Of two spellings of a directory, the one that is on record counts.
	recorded := map[string]*member.WrittenEntry{}
	for _, written := range slices.Concat(recordedWithParents(m.Record), m.Record.Entries) {
		recorded[m.real(written.Path)] = &written
	}
	var items []Item
	taken, anew := map[string]Wanted{}, map[string]bool{}
	named, holdsOurs := map[string]bool{}, map[string]bool{}
	for _, w := range want {
		named[m.real(w.Path)] = named[m.real(w.Path)] || w.Kind == member.Directory
		for _, dir := range parentsOf(w.Path) {
			holdsOurs[dir] = holdsOurs[dir] || w.Owner == member.ByEtcdgen
		}
	}
	for _, w := range withParents(want) {
		found := m.Found[w.Path]
		// What is below a link that gives way to a directory is somewhere else.
		if slices.ContainsFunc(parentsOf(w.Path), func(dir string) bool { return anew[dir] }) {
			found = member.Found{}
		}
		place := cmp.Or(found.Real, w.Path)
		if other, isTaken := taken[place]; w.implied && named[place] || isTaken && (w.implied || w.Deferred) {
			continue
		} else if isTaken && !other.Deferred {
			items = append(items, Item{Path: w.Path, Refusal: problem.New(
				fmt.Sprintf("%s is the same as %s, through a link", w.Path, other.Path), "take one of them out of your Butane")})
			continue
		}
		item := m.bring(w, recorded[place], found)
		anew[w.Path] = found.Kind != member.Absent && slices.ContainsFunc(item.Changes, makesDirectory)
		items, taken[place] = append(items, item), w
		delete(recorded, place)
	}
	for _, before := range recorded {
		item, found := Item{Path: before.Path, Owner: before.Owner, before: before}, m.Found[before.Path]
		// etcdgen's files need their directory as Ignition makes it without the entry, though that may be more open.
		if holdsOurs[before.Path] && before.Kind == member.Directory && found.Kind == member.Directory {
			item = m.bring(Wanted{Entry: member.Entry{Path: before.Path, Kind: member.Directory}, implied: true}, before, found)
			item.after = nil
		} else {
			item.Changes, _ = m.takeAway(*before, found)
		}
		items = append(items, item)
	}
	items = m.resume(items)
	slices.SortStableFunc(items, func(a, b Item) int { return cmp.Compare(a.Path, b.Path) })
	return items
}

// withoutDisplaced forgets what was seen through a link that an unfinished run has made.
func (m Machine) withoutDisplaced() map[string]member.Found {
	all := maps.Clone(m.Found)
	isNewLink := func(dir string) bool {
		return m.Now[dir].Kind == member.Link && m.Found[dir].SHA256 != m.Now[dir].SHA256
	}
	for path, found := range all {
		if _, isPending := m.Now[path]; len(m.Now) > 0 && slices.ContainsFunc(parentsOf(path), isNewLink) {
			if found.Real = ""; !isPending {
				found = member.Found{}
			}
			all[path] = found
		}
	}
	return all
}

func (m Machine) real(path string) string { return cmp.Or(m.Found[path].Real, path) }

func makesDirectory(c member.Change) bool {
	return c.Action == member.Put && c.Kind == member.Directory
}

// bring has a path hold what Ignition would make of the entry, from what was there before any of ours.
func (m Machine) bring(w Wanted, before *member.WrittenEntry, found member.Found) Item {
	item := Item{Path: w.Path, Owner: w.Owner, Wanted: &w, before: before, after: before}
	if !w.Deferred || w.Delivered {
		item.after = new(member.Created(w.Entry))
	}
	if w.Delivered && w.Kind == member.Absent {
		item.after = nil
	}
	if w.Deferred {
		return item
	}
	// A file that loses its contents in the Butane keeps what a program has made of them.
	if before != nil && w.Kind == member.Addition && found.Kind == member.File && before.SHA256 != "" && before.SHA256 != found.SHA256 {
		before = nil
	}
	if before != nil && before.Kind != item.after.Kind {
		item.Changes, found = m.takeAway(*before, found)
		for i := range item.Changes {
			item.Changes[i].First = true
		}
		before = nil
	}
	switch {
	case w.implied && found.Kind == member.Link:
		item.after = nil
	case w.Kind == member.Absent:
		if found.IsMask() {
			item.add(removal(w.Path))
		}
	case item.after.Kind == member.File:
		m.replace(&item, before, found)
	case w.Kind == member.Directory && found.Kind != member.Directory && found.Kind != member.Absent,
		w.Kind == member.Addition && found.Kind != member.File && found.Kind != member.Absent:
		item.Refusal = problem.New(fmt.Sprintf("%s is a %s, at which Ignition would stop", w.Path, found.Kind),
			"use another path, or remove it on the member")
	default:
		m.share(&item, before, found)
	}
	return item
}

// replace is for a file or a link. What it replaces is kept, and comes back when the entry is taken away.
func (m Machine) replace(item *Item, before *member.WrittenEntry, found member.Found) {
	w := *item.Wanted
	isSame := found.Kind == w.Kind && found.SHA256 == w.SHA256
	if w.Owner == member.ByUser {
		item.after.SHA256 = w.SHA256
	}
	shipped := m.Found[m.basePath(*item.after)]
	keep := member.Change{Action: member.Copy, Entry: member.Entry{Path: member.OriginalsDir + "/" + member.Hash(w.Path)}, From: w.Path}
	switch {
	case found.Kind == member.Directory:
		item.Refusal = problem.New(w.Path+" is a directory, which apply does not replace", "use another path, or remove it on the member")
	case before != nil:
		base := m.Found[m.basePath(*before)]
		item.after.Original = before.Original
		item.StopsIgnition = !w.Overwrite && base.Kind != member.Absent && (w.Kind == member.File || base.SHA256 != w.SHA256)
	case found.Kind == member.Absent, isSame && w.Owner == member.ByEtcdgen && !w.Overwrite:
	case !isSame && !w.Overwrite && w.Owner == member.ByEtcdgen:
		item.Refusal = problem.New(w.Path+" is a file that etcdgen did not write, and would have to replace", "rename that file on the member")
	// Enabling the unit has made that link.
	case found.Kind == member.Link && strings.HasPrefix(w.Path, member.UnitDir) && m.Record.Enabled[path.Base(w.Path)]:
	// It is most likely the user's own earlier version, which must not come back.
	case m.Unrecorded && w.Owner == member.ByUser:
		if !isSame {
			item.add(keep)
		}
	case !isSame && !w.Overwrite:
		item.Refusal = problem.New(w.Path+" exists already, and your Butane may not overwrite it",
			"give that entry `overwrite: true`; what is there then comes back if the entry is deleted")
	// The system's own copy is the better one to bring back, since updates keep it current.
	case shipped.Kind == found.Kind && shipped.SHA256 == found.SHA256 && shipped.Attributes == found.Attributes:
	default:
		item.after.Original = keep.Path
		item.add(keep)
	}
	attributes := w.Or(defaults(w.Kind))
	switch {
	case !isSame:
		item.add(w.put(attributes))
	case w.Kind == member.Link && !found.Has(w.Or(m.earlier(before, w.Kind))):
		item.add(w.put(attributes))
	case w.Kind == member.File && !w.hasAttributes(found):
		item.add(member.Change{Action: member.Edit, Entry: member.Entry{Path: w.Path, Attributes: attributes}})
	}
}

// hasAttributes passes over the owner of etcdgen's files, which Ignition and the member's scripts set in their own ways.
func (w Wanted) hasAttributes(found member.Found) bool {
	if w.Owner == member.ByEtcdgen {
		return found.Mode == w.Mode
	}
	return found.Has(w.Or(defaults(w.Kind)))
}

func (w Wanted) put(attributes member.Attributes) member.Change {
	w.Attributes = attributes
	return member.Change{Action: member.Put, Entry: w.Entry, SHA256: w.SHA256, First: w.Kind == member.Directory}
}

func (i *Item) add(change member.Change) { i.Changes = append(i.Changes, change) }

// defaults are Ignition's. A link has no mode.
func defaults(kind member.EntryKind) member.Attributes {
	modes := map[member.EntryKind]string{member.File: "644", member.Addition: "644", member.Directory: "755"}
	return member.Attributes{Mode: modes[kind], User: "0", Group: "0"}
}

// takeAway undoes what is on record, and says what the path then holds.
func (m Machine) takeAway(before member.WrittenEntry, found member.Found) ([]member.Change, member.Found) {
	var changes []member.Change
	base := m.Found[m.basePath(before)]
	if before.Kind == member.Absent && (found.Kind != member.Absent || !base.IsMask()) {
		return nil, found
	} else if before.Kind == member.Addition || before.Kind == member.Directory {
		return m.unshare(before, found)
	}
	switch {
	case found.Kind == member.Directory: // someone has put it there since
		base = found
	case base.Kind == member.File, base.Kind == member.Link:
		changes = append(changes, member.Change{Action: member.Copy, Entry: member.Entry{Path: before.Path}, From: m.basePath(before)})
	case found.Kind != member.Absent:
		changes, base = append(changes, removal(before.Path)), member.Found{}
	default:
		base = member.Found{}
	}
	if before.Original != "" {
		changes = append(changes, removal(before.Original))
	}
	return changes, base
}

func removal(path string) member.Change {
	return member.Change{Action: member.Remove, Entry: member.Entry{Path: path}}
}

// resume has each path that an unfinished run has changed start from its last commit again.
// A file of etcdgen's is not put back only to be replaced, since the member may boot in between.
func (m Machine) resume(items []Item) []Item {
	index := map[string]int{}
	for i, item := range items {
		index[item.Path] = i
	}
	for _, path := range m.Pending {
		i, isKnown := index[path]
		if slices.Contains(recordFiles, path) {
			continue
		} else if !isKnown {
			i, items = len(items), append(items, Item{Path: path})
		}
		item, now := &items[i], m.Now[path]
		w := item.Wanted
		isReplaced := w != nil && w.Owner == member.ByEtcdgen &&
			!slices.ContainsFunc(item.Changes, func(c member.Change) bool { return c.Path != path || c.First })
		switch {
		case !isReplaced:
			item.reverts = true
			item.Changes = slices.Insert(item.Changes, 0, member.Change{Action: member.Revert, Entry: member.Entry{Path: path}, First: true})
		case w.Deferred:
		case now.Kind == w.Kind && now.SHA256 == w.SHA256 && w.hasAttributes(now):
			item.Changes = nil
		default:
			item.Changes = []member.Change{w.put(w.Or(defaults(w.Kind)))}
		}
	}
	return items
}
