package member

import (
	"encoding/json"
	"fmt"
)

// butaneRecordVersion changes when an earlier release would misread the record.
const butaneRecordVersion = 1

// A ButaneRecord says what a machine has of the user's Butane, so that apply can tell what an edit takes away.
type ButaneRecord struct {
	// Paths are the files and links that belong to the Butane as a whole.
	Paths []string `json:"paths,omitempty"`
	// Appended is the text that it has added to each file of the system's.
	Appended map[string]string `json:"appended,omitempty"`
	// Enabled has the units that it enables or disables.
	Enabled map[string]bool `json:"enabled,omitempty"`
	// Installed has a hash of each part that only Ignition sets up, as the machine booted with it.
	Installed map[InstallPart]string `json:"installed,omitempty"`
	// InstalledUnknown is true if the machine booted with no record, from a Butane that has since been edited.
	InstalledUnknown bool `json:"installedUnknown,omitzero"`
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
	// SpecialFiles are hard links, large or binary additions, and paths that have a control character or hold etcd's state.
	SpecialFiles InstallPart = "special files"
)

type storedButaneRecord struct {
	Version int `json:"version"`
	ButaneRecord
}

// String is the content of [ButaneRecordFile].
func (r ButaneRecord) String() string {
	text, _ := json.Marshal(storedButaneRecord{butaneRecordVersion, r}) // it has only strings and booleans
	return string(text) + "\n"
}

// IsEmpty reports whether it is the record of a machine without any Butane.
func (r ButaneRecord) IsEmpty() bool { return r.String() == ButaneRecord{}.String() }

// ParseButaneRecord reads [ButaneRecordFile]. Its errors quote nothing, since the appended text may be secret.
func ParseButaneRecord(text []byte) (ButaneRecord, error) {
	var stored storedButaneRecord
	switch err := json.Unmarshal(text, &stored); {
	case stored.Version > butaneRecordVersion:
		return ButaneRecord{}, fmt.Errorf("%s was written by a later release of etcdgen", ButaneRecordFile)
	case err != nil || stored.Version < 1:
		return ButaneRecord{}, fmt.Errorf("%s is damaged", ButaneRecordFile)
	}
	return stored.ButaneRecord, nil
}
