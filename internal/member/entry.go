package member

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"strconv"
)

// An EntryKind is what is at a path. The values are stored.
type EntryKind string

// The kinds.
const (
	// Absent is also what a device or a socket counts as.
	Absent    EntryKind = ""
	File      EntryKind = "file"
	Link      EntryKind = "link"
	Directory EntryKind = "directory"
	// Addition keeps the file that the machine has, and appends to it or sets its attributes.
	Addition EntryKind = "addition"
)

// An Owner says whose an entry is. The values are stored.
type Owner string

// The owners.
const (
	ByUser    Owner = ""
	ByEtcdgen Owner = "etcdgen"
)

// Attributes are as chmod and chown take them. One that is empty is left open.
type Attributes struct {
	Mode  string `json:"mode,omitzero"`
	User  string `json:"user,omitzero"`
	Group string `json:"group,omitzero"`
}

// Octal is a mode as [Attributes] have it.
func Octal(mode fs.FileMode) string { return fmt.Sprintf("%o", uint32(mode)) }

// Or fills in what is left open.
func (a Attributes) Or(other Attributes) Attributes {
	return Attributes{cmp.Or(a.Mode, other.Mode), cmp.Or(a.User, other.User), cmp.Or(a.Group, other.Group)}
}

// An Entry is what a member should have at a path. Units and drop-ins are files, and a mask is a link to /dev/null.
// One that is [Absent] lifts a mask, and leaves anything else.
type Entry struct {
	Path  string
	Kind  EntryKind
	Owner Owner
	Attributes
	// Overwrite is false if Ignition would stop at something that is already at the path.
	Overwrite bool
	// Read gives a file's content, a link's target or an addition's text. It is nil for a directory.
	Read func() ([]byte, error)
}

// Text is an [Entry.Read] for content that is at hand.
func Text(text string) func() ([]byte, error) {
	return func() ([]byte, error) { return []byte(text), nil }
}

// Text is the content of an entry that is small, or else empty if it cannot be read.
func (e Entry) Text() string {
	if e.Read == nil {
		return ""
	}
	content, _ := e.Read() // apply reports an entry that it cannot read
	return string(content)
}

// IsMask reports whether it is a link to /dev/null.
func (e Entry) IsMask() bool { return e.Kind == Link && e.Text() == "/dev/null" }

// Found is what a member has at a path. A link there is not followed.
type Found struct {
	Kind EntryKind
	// Real is the path without links among its directories.
	Real string
	// SHA256 is that of a file's content, or of a link's target.
	SHA256 string
	Size   int
	// Attributes have numbers for the user and the group.
	Attributes
	UserName, GroupName string
	// Text is the file's content, if that was asked for.
	Text string
}

// IsMask reports whether it is a link to /dev/null.
func (f Found) IsMask() bool { return f.Kind == Link && f.SHA256 == Hash("/dev/null") }

// Has reports whether it has the attributes that are not left open.
func (f Found) Has(a Attributes) bool {
	return (a.Mode == "" || a.Mode == f.Mode) && (a.User == "" || a.User == f.User || a.User == f.UserName) &&
		(a.Group == "" || a.Group == f.Group || a.Group == f.GroupName)
}

// Hash is the [Found.SHA256] of that content.
func Hash[T string | []byte](content T) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
}

// FileEntry is a file of etcdgen's, which belongs to the user and the group of that number.
func FileEntry(path string, mode fs.FileMode, owner int, content string) Entry {
	id := strconv.Itoa(owner)
	return Entry{Path: path, Kind: File, Owner: ByEtcdgen, Attributes: Attributes{Octal(mode), id, id}, Overwrite: true, Read: Text(content)}
}
