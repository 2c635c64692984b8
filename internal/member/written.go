package member

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// writtenVersion changes when an earlier release would misread the record. Version 1 is that of [ButaneRecordFile].
const writtenVersion = 2

// Written records what Ignition and apply have put on a machine, so that apply can take it away again.
type Written struct {
	// Entries are sorted by path. Those of etcdgen's own files are missing until the first apply.
	Entries []WrittenEntry `json:"entries,omitempty"`
	// Enabled has the units that the user's Butane enables or disables.
	Enabled map[string]bool `json:"enabled,omitempty"`
	// Installed has a hash of each part that only Ignition sets up, as the machine booted with it.
	Installed map[InstallPart]string `json:"installed,omitempty"`
	// InstalledUnknown is true if the machine booted with no record, from a Butane that has since been edited.
	InstalledUnknown bool `json:"installedUnknown,omitzero"`
	// SSHKeys has a [KeyID] for each of core's keys, where a config from a URL may have given it others.
	SSHKeys []string `json:"sshKeys,omitempty"`
}

// KeyID stands for a line of authorized_keys.
func KeyID(key string) string { return Hash(key)[:16] }

// A WrittenEntry is what was done at one path, and what it takes to undo that.
type WrittenEntry struct {
	Path string `json:"path"`
	// Kind is [File] for a link too, and [Absent] for a lifted mask.
	Kind  EntryKind `json:"kind"`
	Owner Owner     `json:"owner,omitzero"`
	// SHA256 is that of what apply wrote for the user, which tells whether a program has changed the file since.
	SHA256 string `json:"sha256,omitzero"`
	// Original is where apply keeps the file or link that this one replaced.
	Original string `json:"original,omitzero"`
	// Existed is true if apply found the directory, or the file of an addition, in place.
	Existed bool `json:"existed,omitzero"`
	// Earlier has what each attribute that the entry sets was before, or else [AsShipped].
	Earlier Attributes `json:"earlier,omitzero"`
	// Appended is an addition's text.
	Appended string `json:"appended,omitzero"`
	// Place is where that text is. Ignition does not tell.
	Place *Place `json:"place,omitzero"`
}

// AsShipped stands for the attribute of the system's own file, or else for Ignition's default.
const AsShipped = "-"

// A Place is where a text starts in a file.
type Place struct {
	Offset int `json:"offset"`
	// MidLine is true if the file had no newline at its end.
	MidLine bool `json:"midLine,omitzero"`
	// Copies counts the same text before it, at the start of a line unless MidLine. That tells it apart if the offset changes.
	Copies int `json:"copies,omitzero"`
}

// Created is the record of an entry of which nothing was there before, or nothing is known.
func Created(e Entry) WrittenEntry {
	written := WrittenEntry{Path: e.Path, Kind: e.Kind, Owner: e.Owner}
	switch e.Kind {
	case Absent:
	case File, Link:
		written.Kind = File
	case Addition, Directory:
		written.Appended = e.Text()
	}
	// A file has no attributes from before it, since it replaces whatever was there.
	if e.Kind != File {
		written.Earlier = Attributes{AsShipped, AsShipped, AsShipped}.Where(e.Attributes)
	}
	return written
}

// Where leaves open each attribute that the others leave open.
func (a Attributes) Where(set Attributes) Attributes {
	where := func(value, isSet string) string {
		if isSet == "" {
			return ""
		}
		return value
	}
	return Attributes{where(a.Mode, set.Mode), where(a.User, set.User), where(a.Group, set.Group)}
}

// An InstallPart is a part of a Butane config that only Ignition can set up. The values are stored, and shown in plans.
type InstallPart string

// The parts.
const (
	Disks           InstallPart = "disks"
	FileSystems     InstallPart = "file systems"
	Users           InstallPart = "users"
	KernelArguments InstallPart = "kernel arguments"
	RemoteContent   InstallPart = "remote content"
	// SpecialFiles are hard links, large or binary additions, and paths that have a control character, hold etcd's
	// state, or are on a file system that only Ignition mounts.
	SpecialFiles InstallPart = "special files"
)

type storedWritten struct {
	Version int `json:"version"`
	Written
	// Version 1 has these in place of the entries: the files and links, and the text of each addition.
	Paths    []string          `json:"paths,omitempty"`
	Appended map[string]string `json:"appended,omitempty"`
}

// String is the content of [WrittenFile].
func (w Written) String() string {
	text, _ := json.Marshal(storedWritten{Version: writtenVersion, Written: w}) // its fields all have a JSON form
	return string(text) + "\n"
}

// IsEmpty reports whether it records nothing.
func (w Written) IsEmpty() bool { return w.String() == Written{}.String() }

// KeysAlone is the record for user-data that has no room for the rest.
func (w Written) KeysAlone() Written { return Written{SSHKeys: w.SSHKeys} }

// HasKeysAlone reports whether it is such a record.
func (w Written) HasKeysAlone() bool {
	return len(w.SSHKeys) > 0 && w.String() == w.KeysAlone().String()
}

// ParseWritten reads [WrittenFile] or [ButaneRecordFile]. Its errors quote nothing, since the appended text may be secret.
func ParseWritten(path, text string) (Written, error) {
	var stored storedWritten
	switch err := json.Unmarshal([]byte(text), &stored); {
	case stored.Version > writtenVersion:
		return Written{}, fmt.Errorf("%s was written by a later release of etcdgen", path)
	case err != nil || stored.Version < 1:
		return Written{}, fmt.Errorf("%s is damaged", path)
	}
	for _, path := range stored.Paths {
		stored.Entries = append(stored.Entries, WrittenEntry{Path: path, Kind: File})
	}
	for _, path := range slices.Sorted(maps.Keys(stored.Appended)) {
		stored.Entries = append(stored.Entries, WrittenEntry{Path: path, Kind: Addition, Appended: stored.Appended[path]})
	}
	return stored.Written, nil
}
