package delivery

import (
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
)

// A Batch is some of the items, as one change that is rolled back or committed whole.
type Batch struct {
	// Items are those that change anything.
	Items []Item
	// Changes are theirs and the record's, in the order in which to make them.
	Changes []member.Change
	// Unfinished is true if the batch leaves a part of an earlier run to a later one, and so must not be committed.
	Unfinished bool
}

// Batch takes the items that are chosen. The record gets their entries, and the rest of what it is to say from record.
func (m Machine) Batch(items []Item, chosen func(Item) bool, record member.Written) (b Batch) {
	b.Unfinished = slices.ContainsFunc(items, func(item Item) bool { return item.reverts && !chosen(item) })
	record.Entries = nil
	for _, item := range items {
		written := item.before
		// The record cannot say what an unfinished batch has replaced or made.
		onRecord := item.Owner == member.ByEtcdgen && len(item.Changes) == 1 && !item.reverts
		switch {
		case len(item.Changes) == 0, item.Owner == member.ByEtcdgen && !item.reverts && slices.Contains(m.Pending, item.Path) && !chosen(item):
			written = item.after
		case chosen(item) && (!b.Unfinished || onRecord):
			written, b.Items, b.Changes = item.after, append(b.Items, item), append(b.Changes, item.Changes...)
		}
		if written != nil {
			record.Entries = append(record.Entries, *written)
		}
	}
	b.Changes = m.inOrder(b.Changes)
	if !b.Unfinished {
		b.Changes = append(b.Changes, m.recordChanges(record)...)
	}
	return b
}

func (m Machine) recordChanges(record member.Written) (changes []member.Change) {
	if text := record.String(); m.Current(member.WrittenFile).SHA256 != member.Hash(text) {
		// It is for root alone, since it holds the text that was appended to files.
		entry := member.Entry{Path: member.WrittenFile, Kind: member.File, Read: member.Text(text)}
		changes = append(changes, Wanted{Entry: entry, SHA256: member.Hash(text)}.put(member.Attributes{Mode: "600", User: "0", Group: "0"}))
	}
	for _, path := range recordFiles[1:] {
		if m.Current(path).Kind != member.Absent {
			changes = append(changes, removal(path))
		}
	}
	return changes
}

// inOrder has each change find the place that it needs. Those at one path keep their order.
func (m Machine) inOrder(changes []member.Change) []member.Change {
	cleared := map[string]bool{}
	for _, c := range changes {
		cleared[c.Path] = cleared[c.Path] || c.First && c.Action == member.Remove && m.Found[c.Path].Kind == member.Directory
	}
	for i, c := range changes {
		// A directory that gives way must be emptied before.
		changes[i].First = c.First || (c.Action == member.Remove || c.Action == member.Edit) &&
			slices.ContainsFunc(parentsOf(c.Path), func(dir string) bool { return cleared[dir] })
	}
	rank := func(c member.Change) []int {
		depth := strings.Count(c.Path, "/")
		switch {
		case c.Action == member.Revert && m.Found[c.Path].Kind == member.Absent:
			return []int{0, -depth}
		case c.Action == member.Revert:
			return []int{0, depth}
		case makesDirectory(c):
			return []int{3, depth}
		case c.First && c.Action == member.Remove:
			return []int{2, -depth}
		case c.First:
			return []int{1}
		case c.Action == member.Edit:
			return []int{4}
		case c.Action != member.Remove:
			return []int{5}
		// A unit is stopped while its scripts still exist.
		case strings.Contains(c.Path, "/systemd/system/"):
			return []int{6, -depth}
		}
		return []int{7, -depth}
	}
	slices.SortStableFunc(changes, func(a, b member.Change) int { return slices.Compare(rank(a), rank(b)) })
	return changes
}

// Covers reports whether the other batch changes no file in a way that this one does not.
func (b Batch) Covers(other Batch) bool {
	type key struct {
		action       member.Action
		path, sha256 string
	}
	shown := map[key]bool{}
	for _, c := range b.Changes {
		shown[key{c.Action, c.Path, c.SHA256}] = true
	}
	return !slices.ContainsFunc(other.Items, func(item Item) bool {
		return slices.ContainsFunc(item.Changes, func(c member.Change) bool { return !shown[key{c.Action, c.Path, c.SHA256}] })
	})
}
