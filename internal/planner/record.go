package planner

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/delivery"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// The record of what was written is missing, or lacks etcdgen's own files, until a machine's first apply.
// This file is all that is inferred, and it is inferred only then.

const (
	backupUnit = member.UnitDir + "etcd-backup.service"
	// backupSignature is a line of that unit in every release.
	backupSignature = "Description=Save a snapshot of etcd"
)

// RecordPaths are the files whose text [Node.ReadRecord] needs.
func (n *Node) RecordPaths() []string {
	return []string{member.WrittenFile, member.ButaneRecordFile, member.OwnedFiles, member.SSHKeys, backupUnit, n.Cluster.TimeConfig()}
}

// ReadRecord takes the texts of [Node.RecordPaths], as of the last commit.
func (n *Node) ReadRecord(found map[string]member.Found) (err error) {
	n.Files = delivery.Machine{Pending: n.State.Pending, Shipped: member.FCOSShipped}
	if n.Cluster.OS == spec.Flatcar {
		n.Files.Shipped = member.FlatcarShipped
	}
	n.committedKeys = found[member.SSHKeys].Text
	path, record := member.WrittenFile, &n.Files.Record
	if found[path].Text == "" {
		path = member.ButaneRecordFile
	}
	isStored := found[path].Text != ""
	if isStored {
		if *record, err = member.ParseWritten(path, found[path].Text); err != nil {
			return problem.New(err.Error(), "use the latest release of etcdgen, or remove that file on the member; "+
				"apply then leaves in place whatever has since left your Butane")
		}
		n.users.Upgrade(record.Installed)
		isStored = !record.HasKeysAlone()
	}
	for i, written := range record.Entries {
		if n.users.IsRewritten(written.Path) {
			record.Entries[i].Appended = n.users.KeyFile(written.Appended)
		}
	}
	// installed.env tells whether it booted with this Butane, or with none.
	switch booted, wanted := n.State.Installed[member.ButaneVar], n.users.Record(n.Cluster.SSHKeys); {
	case booted == butane.Digest(n.Snippets) && !isStored:
		// Its sshKeys may have been others.
		wanted.SSHKeys = record.SSHKeys
		*record = wanted
	case booted == butane.Digest(n.Snippets) && record.InstalledUnknown:
		record.Installed, record.InstalledUnknown = wanted.Installed, false
		record.Entries = append(record.Entries, slices.DeleteFunc(wanted.Entries, func(e member.WrittenEntry) bool { return n.isOnRecord(e.Path) })...)
	case booted != "" && !isStored:
		record.InstalledUnknown, n.Files.Unrecorded = true, true
		n.infer(member.Addition)
	}
	if isStored && path == member.ButaneRecordFile {
		n.infer(member.Directory)
	}
	if !slices.ContainsFunc(record.Entries, func(e member.WrittenEntry) bool { return e.Owner == member.ByEtcdgen }) {
		n.inferOwnFiles(found)
	}
	return nil
}

func (n *Node) isOnRecord(path string) bool {
	return slices.ContainsFunc(n.Files.Record.Entries, func(e member.WrittenEntry) bool { return e.Path == path })
}

// infer takes the user's entries of a kind that the record lacks to be there from the boot. Whatever they are in stays.
func (n *Node) infer(kind member.EntryKind) {
	for _, entry := range n.users.Entries {
		if entry.Kind == kind {
			written := member.Created(entry)
			// Nothing shows that the text is there, so a part of somebody's line must not pass for it.
			if written.Existed = true; written.Appended != "" {
				written.Place = &member.Place{Offset: math.MaxInt}
			}
			n.Files.Record.Entries = append(n.Files.Record.Entries, written)
		}
	}
}

// inferOwnFiles takes the list of formats 2 to 4. Without one Ignition wrote the files,
// and the optional ones are etcdgen's only if they are recognisable as such.
func (n *Node) inferOwnFiles(found map[string]member.Found) {
	hasLine := func(path, line string) bool { return slices.Contains(strings.Split(found[path].Text, "\n"), line) }
	backups, timeConfig := render.BackupPaths(n.Cluster.OS), n.Cluster.TimeConfig()
	paths := strings.Fields(found[member.OwnedFiles].Text)
	if len(paths) > 0 {
		// The apply that wrote that list has left no keys but those that it knew of.
		n.Files.Record.SSHKeys = keyIDs(n.users.KeysIn(n.committedKeys))
	} else {
		paths = slices.Concat(member.NetworkManagerFiles(), member.NetworkdFiles(), render.PullPaths(n.Cluster.OS),
			[]string{member.UnitDir + member.AgentUnit})
		if hasLine(backupUnit, backupSignature) {
			paths = append(paths, backups...)
		}
	}
	for _, file := range n.Want {
		if !slices.Contains(backups, file.Path) {
			paths = append(paths, file.Path)
		}
	}
	if n.hostsListsMembers() {
		n.Files.Record.Entries = append(slices.DeleteFunc(n.Files.Record.Entries,
			func(e member.WrittenEntry) bool { return e.Path == member.Hosts }), member.Created(ownHosts))
	}
	for _, path := range sortedUnion(paths, []string{timeConfig, member.SSHKeys}) {
		_, isUsers := slices.BinarySearchFunc(n.users.Entries, path, byPath)
		isOurs := !isUsers && !slices.Contains(n.users.LeftToIgnition(), path)
		// The system's own file comes back at that path when etcdgen's is removed, so no list can tell.
		if path == timeConfig {
			isOurs = hasLine(path, member.TimeSignature)
		}
		if isOurs && !n.isOnRecord(path) {
			n.Files.Record.Entries = append(n.Files.Record.Entries, member.WrittenEntry{Path: path, Kind: member.File, Owner: member.ByEtcdgen})
		}
	}
}

// changedInstallParts are those that only a reinstall brings up to date.
func (n *Node) changedInstallParts() []member.InstallPart {
	have, want := n.Files.Record.Installed, n.users.Installed()
	return slices.DeleteFunc(keysOfBoth(have, want), func(part member.InstallPart) bool {
		return have[part] == want[part] && (part != member.SpecialFiles || !slices.ContainsFunc(n.users.wanted, n.breaksHardLink))
	})
}

// breaksHardLink reports whether writing the file would leave its other name with the earlier content.
func (n *Node) breaksHardLink(w delivery.Wanted) bool {
	found := n.Files.Found[w.Path]
	return w.Kind == member.File && found.Kind == member.File && found.SHA256 != w.SHA256 && n.users.IsHardLinked(w.Path) && n.isOnRecord(w.Path)
}

// alteredPart takes the place of a part's hash, and so matches no Butane.
const alteredPart = "altered"

// installedAfter is what the record is to say of the parts. Once apply has removed or replaced
// a download, going back to the Butane that the machine booted with does not bring that back.
func (n *Node) installedAfter(items []delivery.Item) map[member.InstallPart]string {
	installed := maps.Clone(n.Files.Record.Installed)
	if hash := installed[member.RemoteContent]; hash != "" && hash != n.users.Installed()[member.RemoteContent] &&
		slices.ContainsFunc(items, delivery.Item.ChangesUnknownContent) {
		installed[member.RemoteContent] = alteredPart
	}
	return installed
}
