package planner

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/delivery"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/render"
)

// usersButane is what the user's own Butane asks of a member.
type usersButane struct {
	*butane.Delivery
	wanted  []delivery.Wanted
	effects render.Effects
}

func (n *Node) readButane() error {
	n.users = &usersButane{Delivery: n.Delivery()}
	// etcd needs what its options name until it has restarted without them.
	settings := n.wanted(member.EtcdEnv)
	settings.Content += strings.Join(slices.Collect(maps.Values(n.State.Earlier)), "\n")
	n.users.effects = render.NewEffects(n.Cluster.OS, append(slices.Clip(n.users.Entries), entryOf(settings)))
	for _, entry := range n.users.Entries {
		w := delivery.Wanted{Entry: entry}
		if entry.Read != nil {
			content, err := entry.Read()
			if err != nil {
				return problem.New(fmt.Sprintf("cannot read %s from the Butane of %s: %v", entry.Path, n.Name, err),
					"check that entry's source and compression")
			}
			w.SHA256 = member.Hash(content)
		}
		n.users.wanted = append(n.users.wanted, w)
	}
	return nil
}

func entryOf(file butane.File) member.Entry {
	return member.FileEntry(file.Path, file.Mode, file.Owner, file.Content)
}

// entries are all that the member should have, etcdgen's and the user's.
func (n *Node) entries() []delivery.Wanted {
	var all []delivery.Wanted
	// Where a path is named twice, the later entry counts.
	stays := n.users.LeftToIgnition()
	if n.holdsRemovals() {
		for _, written := range n.Files.Record.Entries {
			holdsWanted := func(e member.Entry) bool { return strings.HasPrefix(e.Path, written.Path+"/") }
			if written.Owner == member.ByUser && !slices.ContainsFunc(n.users.Entries, holdsWanted) {
				stays = append(stays, written.Path)
			}
		}
	}
	for _, path := range stays {
		all = append(all, delivery.Wanted{Entry: member.Entry{Path: path}, Deferred: true})
	}
	if keys, exists := n.sshKeysEntry(); exists {
		all = append(all, keys)
	}
	deferred := n.deferred()
	for _, w := range n.users.wanted {
		w.Deferred = deferred[w.Path]
		all = append(all, w)
	}
	for _, file := range n.Want {
		w := delivery.Wanted{Entry: entryOf(file), SHA256: member.Hash(file.Content)}
		// The user may have had a backup job of that name before etcdgen had one.
		w.Overwrite = !slices.Contains(render.BackupPaths(n.Cluster.OS), file.Path)
		all = append(all, w)
	}
	// It follows the members as they move, in steps of its own.
	if hosts, isOurs := n.hostsEntry(); isOurs {
		all = append(all, delivery.Wanted{Entry: hosts, Deferred: true, Delivered: true})
	}
	return all
}

// deferred has the paths of the entries that need what only a reinstall brings, and of the units and links that need those entries.
func (n *Node) deferred() map[string]bool {
	lacking, deferred := n.changedInstallParts(), map[string]bool{}
	for _, w := range n.users.wanted {
		if n.breaksHardLink(w) {
			deferred[w.Path] = true
		}
	}
	var missing []string
	waits := func(e member.Entry) bool {
		unit := render.UnitOf(e.Path)
		return n.users.Needs(e, lacking) || slices.ContainsFunc(missing, func(other string) bool {
			// A timer, a socket or a path starts the service of its name.
			return other == strings.TrimSuffix(unit, path.Ext(unit))+".service" || butane.Names(e, other)
		})
	}
	for count := -1; len(lacking) > 0 && count < len(deferred); {
		count = len(deferred)
		for _, e := range n.users.Entries {
			if deferred[e.Path] || !slices.ContainsFunc(n.users.effects.Places(e), waits) {
				continue
			}
			if deferred[e.Path] = true; e.Kind != member.Directory && !n.isOnRecord(e.Path) {
				missing = append(missing, e.Path)
				if unit := n.unitOf(e.Path); unit != "" && path.Ext(e.Path) != ".conf" {
					missing = append(missing, unit)
				}
			}
		}
	}
	return deferred
}

// holdsRemovals reports whether what has left the Butane may be needed until the reinstall: by a unit or
// a link that stays as it is until then, or because it may have moved into a config at a URL.
func (n *Node) holdsRemovals() bool {
	deferred := n.deferred()
	isUnit := func(e member.Entry) bool { return render.UnitOf(e.Path) != "" }
	return n.users.MergesUnknown() && slices.Contains(n.changedInstallParts(), member.RemoteContent) ||
		slices.ContainsFunc(n.users.wanted, func(w delivery.Wanted) bool {
			return deferred[w.Path] && n.isOnRecord(w.Path) &&
				(slices.ContainsFunc(n.users.effects.Places(w.Entry), isUnit) || w.Kind == member.Link && n.Files.Found[w.Path].SHA256 != w.SHA256)
		})
}

// Paths are those that [Node.Files] has to describe, and those of which it needs the text.
func (n *Node) Paths() (describe, read []string) { return n.Files.Paths(n.entries()) }

func (n *Node) items() []delivery.Item { return n.Files.Compare(n.entries()) }

// has reports whether the member has that file of etcdgen's now.
func (n *Node) has(file butane.File) bool {
	found := n.Files.Current(file.Path)
	return found.SHA256 == member.Hash(file.Content) && found.Mode == member.Octal(file.Mode)
}

// assume has the member hold files that an earlier step will have given it.
func (n *Node) assume(files ...butane.File) {
	n.Files.Found, n.Files.Now = maps.Clone(n.Files.Found), maps.Clone(n.Files.Now)
	for _, file := range files {
		found := member.Found{Kind: member.File, SHA256: member.Hash(file.Content), Attributes: entryOf(file).Attributes}
		found.Real = n.Files.Found[file.Path].Real
		if _, isPending := n.Files.Now[file.Path]; isPending {
			n.Files.Now[file.Path] = found
		} else {
			n.Files.Found[file.Path] = found
		}
	}
}

// checkFiles refuses what would destroy a file that is somebody else's, or leave etcd without one that it needs.
func (n *Node) checkFiles() error {
	var errs []error
	named := butane.Words(entryOf(n.wanted(member.EtcdEnv)))
	for _, item := range n.items() {
		if item.Wanted != nil && item.Wanted.Deferred && n.Files.Current(item.Path).Kind == member.Absent && slices.Contains(named, item.Path) {
			item.Refusal = problem.New("etcd's options name "+item.Path+", which it gets only with a reinstall",
				"reinstall it first, or give that file inline and with a numeric owner")
		}
		if item.Refusal != nil {
			errs = append(errs, fmt.Errorf("%s: %w", n.Name, item.Refusal))
		}
	}
	return errors.Join(errs...)
}

// filesUpdate has those of etcdgen's files that are chosen, and with users all of the user's Butane.
func (n *Node) filesUpdate(chosen func(path string) bool, users bool) Update {
	earlier, items := n.Files.Record, n.items()
	record := earlier
	if users {
		record.Enabled, record.Installed = n.enabledUnits(items), n.installedAfter(items)
	}
	if _, added, removed := n.sshKeysChange(); chosen(member.SSHKeys) || len(added)+len(removed) == 0 {
		record.SSHKeys = keyIDs(n.wantedKeys())
	}
	record.InstalledUnknown = earlier.InstalledUnknown && len(n.users.Installed()) > 0
	u := Update{Resumed: n.State.Pending}
	u.Files = n.Files.Batch(items, func(item delivery.Item) bool {
		return item.Owner == member.ByEtcdgen && chosen(item.Path) || item.Owner == member.ByUser && users
	}, record)
	if !users {
		u.Files.Unfinished = u.Files.Unfinished || len(n.State.PendingUnits) > 0
		// A record would have the user's files from the boot pass for somebody else's.
		u.Files.Changes = slices.DeleteFunc(u.Files.Changes, func(c member.Change) bool {
			return n.Files.Unrecorded && slices.ContainsFunc(items, isUsersChange) && (c.Path == member.WrittenFile || c.Path == member.OwnedFiles)
		})
	}
	u.Changed = n.Requirements(slices.Concat(u.paths(), u.Resumed))
	if users {
		n.addUnits(&u, record.Enabled)
	}
	return u
}

func isUsersChange(item delivery.Item) bool {
	return item.Owner == member.ByUser && len(item.Changes) > 0
}

// UpdateWith is an update that gives the member these files, and changes nothing else.
func (n *Node) UpdateWith(files ...butane.File) Update {
	with := *n
	isGiven := func(path string) bool {
		return slices.ContainsFunc(files, func(f butane.File) bool { return f.Path == path })
	}
	with.Want = append(slices.DeleteFunc(slices.Clone(n.Want), func(f butane.File) bool { return isGiven(f.Path) }), files...)
	u := with.filesUpdate(isGiven, false)
	u.Changed = with.Requirements(u.paths())
	return u
}

// HeldUpdate is for a machine on which etcd is stopped and held. The user's Butane waits for
// an apply, which can check it and roll it back.
func (n *Node) HeldUpdate() Update { return n.filesUpdate(n.isDue, false) }

// isDue is false for a file that has a later step of its own.
func (n *Node) isDue(path string) bool {
	later, switches := n.LockFile()
	return !switches || path != later.Path
}

// Requirements says what a change to each of the paths requires.
func (n *Node) Requirements(paths []string) member.ChangedFiles {
	declared, owners := render.Requirements(n.Cluster.OS), n.owners()
	var files member.ChangedFiles
	for _, path := range sortedUnion(paths) {
		required, isDeclared := declared[path]
		if owner, isKnown := owners[path]; !isDeclared || isKnown && owner == member.ByUser {
			required = n.effectOf(path).Requirement
		} else if n.onlyGainsComments(path) {
			required = member.Requirement{}
			if strings.HasPrefix(path, member.UnitDir) {
				required.Reload = member.ReloadSystemd
			}
		}
		files = append(files, member.ChangedFile{Path: path, Requirement: required})
	}
	return files
}

// owners has each path that is on record or wanted.
func (n *Node) owners() map[string]member.Owner {
	owners := map[string]member.Owner{}
	for _, written := range n.Files.Record.Entries {
		owners[written.Path] = written.Owner
	}
	for _, entry := range n.users.Entries {
		owners[entry.Path] = member.ByUser
	}
	for _, file := range n.Rendered() {
		owners[file.Path] = member.ByEtcdgen
	}
	return owners
}

// effectOf is that of a change to one of the user's paths. A directory has none.
func (n *Node) effectOf(path string) render.Effect {
	found := n.Files.Found[path]
	kinds := []member.EntryKind{found.Kind, n.Files.Current(path).Kind}
	if i, wanted := slices.BinarySearchFunc(n.users.Entries, path, byPath); wanted {
		kinds = append(kinds, n.users.Entries[i].Kind)
	}
	if slices.Contains(n.Files.Record.Entries, member.WrittenEntry{Path: path, Kind: member.Absent}) {
		kinds = append(kinds, member.Link) // the system's mask comes back
	}
	// Of a pending path that is absent again, nothing tells what it was in between.
	if _, isPending := n.Files.Now[path]; (!isPending || slices.Contains(kinds, member.Directory)) &&
		!slices.ContainsFunc(kinds, func(kind member.EntryKind) bool { return kind != member.Absent && kind != member.Directory }) {
		return render.Effect{}
	}
	return n.users.effects.OfFile(path, cmp.Or(found.Real, path))
}

func byPath(entry member.Entry, path string) int { return strings.Compare(entry.Path, path) }

// onlyGainsComments reports whether the member has the script or unit as user-data with little room has it.
func (n *Node) onlyGainsComments(path string) bool {
	file := n.wanted(path)
	stripped := render.Stripped(file.Content)
	isProgram := file.Mode&0o111 != 0 || strings.HasPrefix(path, member.UnitDir)
	_, isPending := n.Files.Now[path]
	return isProgram && stripped != file.Content && n.Files.Found[path].SHA256 == member.Hash(stripped) && (!isPending || n.has(file))
}

// Rendered are all of etcdgen's files, with /etc/hosts.
func (n *Node) Rendered() []butane.File {
	files := slices.Clone(n.Want)
	if n.Hosts != "" {
		files = append(files, butane.File{Path: member.Hosts, Mode: 0o644, Content: n.Hosts})
	}
	return files
}

func sortedUnion[T ~string](lists ...[]T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

func keysOfBoth[K ~string, V any](a, b map[K]V) []K {
	return sortedUnion(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b)))
}
