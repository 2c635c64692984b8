// Package butane turns a description of one machine into a Butane config and
// the Ignition config (spec 3.4.0) that `butane --strict` makes of it.
//
// It is the only package that imports the Butane library, which is moving into
// Ignition's repository.
package butane

import (
	"io/fs"
	"slices"
)

// Variant is an operating system, by Butane's name for it.
type Variant string

// The variants.
const (
	FCOS    Variant = "fcos"
	Flatcar Variant = "flatcar"
)

// version is the variant's release that gives Ignition spec 3.4.0, the newest
// that matchbox and Flatcar LTS accept.
func (v Variant) version() string {
	if v == Flatcar {
		return "1.1.0"
	}
	return "1.5.0"
}

// Config is one machine.
type Config struct {
	Variant Variant
	// SSHKeys may log in as core.
	SSHKeys []string
	// KernelArguments are added to the boot loader's. A live system has none to change.
	KernelArguments []string
	Files           []File
	// TLS are further files, of keys and certificates, which packing compresses apart.
	TLS   []File
	Links []Link
	Units []Unit
	// Devices are disks that the units set up, and that a snippet must leave alone.
	Devices []string
	// Shared are files of ours that hold the user's text too. No snippet may still name one.
	Shared []string
	// Later are files of ours that apply brings, and that a snippet must leave alone.
	Later []string
	// Snippets are merged in by Ignition, in order.
	Snippets []*Snippet
}

func (c Config) allFiles() []File { return slices.Concat(c.Files, c.TLS) }

// A File replaces whatever is at its path.
type File struct {
	Path string
	Mode fs.FileMode
	// Owner is the user's number.
	Owner   int
	Content string
}

// defaultMode is Ignition's own, and is left out to save user-data.
const defaultMode = 0o644

// Link is a symbolic link.
type Link struct{ Path, Target string }

// Unit is a systemd unit.
type Unit struct {
	Name    string
	Enabled bool
	Content string
}
