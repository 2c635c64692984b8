// Package delivery works out the changes that bring a member's files to what Ignition would make of
// a list of entries, be they etcdgen's or the user's. It is pure.
//
// It goes by the member's record of what was written, and by the files as they were when that record
// was last committed. So it does not matter where an earlier run was cut off.
package delivery

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
)

// Wanted is an entry, with what it takes to compare it.
type Wanted struct {
	member.Entry
	// SHA256 is that of a file's content, or of a link's target.
	SHA256 string
	// Deferred leaves the path as it is, and in the record as it is.
	Deferred bool
	// Delivered goes with Deferred, and puts the entry on record all the same, since another step brings it.
	Delivered bool
	// implied is true for a directory that is wanted only for what it holds.
	implied bool
}

// A Machine is what a member has at the paths that [Machine.Paths] asks for.
type Machine struct {
	Record member.Written
	// Found is as of the last commit.
	Found map[string]member.Found
	// Pending are the paths that an unfinished run has changed, in its order, and Now is what they hold.
	Pending []string
	Now     map[string]member.Found
	// Shipped is the system's own copy of /etc.
	Shipped string
	// Unrecorded is true if the machine booted from another Butane and has no record of it, so that any file may be from that.
	Unrecorded bool
}

// Current is what the path holds at present.
func (m Machine) Current(path string) member.Found {
	if now, isPending := m.Now[path]; isPending {
		return now
	}
	return m.Found[path]
}

// recordFiles are replaced or removed along with every change.
var recordFiles = []string{member.WrittenFile, member.OwnedFiles, member.ButaneRecordFile}

// Paths are those that [Compare] has to know of, and those of which it needs the text.
func (m Machine) Paths(want []Wanted) (describe, read []string) {
	appendsTo := map[string]bool{}
	for _, w := range withParents(want) {
		describe = append(describe, w.Path, m.basePath(member.WrittenEntry{Path: w.Path}))
		if w.Kind == member.Addition && w.Text() != "" {
			read, appendsTo[w.Path] = append(read, w.Path), true
		}
	}
	for _, written := range recordedWithParents(m.Record) {
		describe = append(describe, written.Path, m.basePath(written))
		if written.Appended != "" {
			read = append(read, written.Path)
		}
		// Which path leads to which is not known yet, and a replaced file may be about to get an addition.
		if written.Kind == member.File && len(appendsTo) > 0 {
			read = append(read, m.basePath(written))
		}
	}
	return distinct(describe, recordFiles, m.Pending), distinct(read)
}

// basePath is where the entry from before ours may be found. It is empty if there can be none.
func (m Machine) basePath(written member.WrittenEntry) string {
	if name, inEtc := strings.CutPrefix(written.Path, "/etc/"); inEtc {
		return cmp.Or(written.Original, m.Shipped+"/"+name)
	}
	return written.Original
}

func distinct(lists ...[]string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...)))),
		func(path string) bool { return path == "" })
}

func parentsOf(file string) (parents []string) {
	for dir := path.Dir(file); len(dir) > 1; dir = path.Dir(dir) {
		parents = append(parents, dir)
	}
	return parents
}

// withParents adds the directories that Ignition makes on the way to the user's entries. Each comes before what it holds.
func withParents(want []Wanted) []Wanted {
	all := map[string]Wanted{}
	for _, w := range want {
		all[w.Path] = w
	}
	for _, w := range want {
		for _, dir := range parentsOf(w.Path) {
			if other, named := all[dir]; (!named || other.implied && other.Deferred) && w.Owner == member.ByUser {
				all[dir] = Wanted{Entry: member.Entry{Path: dir, Kind: member.Directory}, Deferred: w.Deferred, implied: true}
			}
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b Wanted) int { return strings.Compare(a.Path, b.Path) })
}

// recordedWithParents adds the directories of which Ignition does not tell whether it made them. Below /etc
// the system's own copy tells. Elsewhere they are taken to be the system's.
func recordedWithParents(record member.Written) []member.WrittenEntry {
	all := map[string]member.WrittenEntry{}
	for _, written := range record.Entries {
		all[written.Path] = written
	}
	for _, written := range record.Entries {
		for _, dir := range parentsOf(written.Path) {
			if _, named := all[dir]; !named && written.Owner == member.ByUser {
				all[dir] = member.WrittenEntry{Path: dir, Kind: member.Directory, Existed: !strings.HasPrefix(dir, "/etc/")}
			}
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b member.WrittenEntry) int { return strings.Compare(a.Path, b.Path) })
}

// Assume has the machine be one that has the entries, and nothing else.
// A file without contents is taken to be the system's, unless its entry could have no other use than to make it.
func (m *Machine) Assume(want []Wanted) {
	m.Found, m.Record.Entries = map[string]member.Found{}, nil
	for _, w := range withParents(want) {
		if w.Deferred && !w.Delivered {
			continue
		}
		found := member.Found{Kind: w.Kind, SHA256: w.SHA256, Attributes: w.Or(defaults(w.Kind))}
		if w.Kind == member.Addition {
			found.Kind, found.Text, found.Size = member.File, w.Text(), len(w.Text())
		}
		written := member.Created(w.Entry)
		written.Existed = w.Kind == member.Addition && (w.Text() != "" || found.Attributes != defaults(w.Kind))
		m.Found[w.Path], m.Record.Entries = found, append(m.Record.Entries, written)
	}
}
