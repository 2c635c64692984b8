package butane

import (
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// Additions are what a machine's snippets come to, once Ignition has merged them.
type Additions struct {
	// KernelArguments are in the order of the command line.
	KernelArguments []KernelArgument
	// RemovesCore is set if the user core is deleted.
	RemovesCore *Origin
	// Directories have only their path and origin.
	Directories []*Entry
	// Config is all of it, with a short reference for each local file.
	Config types.Config

	// opaque are the merged configs that only the machine can read.
	opaque  []types.Resource
	locals  locals
	entries map[string]*Entry
	// mounts has the origin of each device's path.
	mounts map[string]Origin
	// versions are in the order in which they are merged.
	versions map[string][]version
}

// An Origin is the place in a snippet that something comes from.
type Origin struct {
	// Nested is true if it is in an Ignition config that the snippet merges, which etcdgen cannot change.
	Nested bool

	snippet *Snippet
	value   string
}

// origin is the place of a value. One in a merged config has no line of its own.
func (s *Snippet) origin(value string, nested bool) Origin {
	if nested {
		value = "merge"
	}
	return Origin{nested, s, value}
}

// Problem places an error or a warning there.
func (o Origin) Problem(msg, hint string) problem.Problem {
	return o.snippet.problem(o.snippet.find(o.value), "", msg, hint)
}

// A KernelArgument is one that should exist, or should not.
type KernelArgument struct {
	Origin
	Text   string
	Wanted bool
}

// An Entry is a file or a link. Units and drop-ins are files, and a mask is a link to /dev/null.
type Entry struct {
	Origin
	Path string
	// Target is empty for a file.
	Target string
	// Mode is zero if none is given.
	Mode fs.FileMode

	contents types.Resource
	appended []types.Resource
	locals   locals
}

// Text is the file's contents and all that is appended to it. It is not
// known if the machine fetches a part, or one is too long to be a setting.
func (e *Entry) Text() (text string, known bool) {
	content, err := e.locals.read(large, append([]types.Resource{e.contents}, e.appended...)...)
	return string(content), err == nil && e.Target == ""
}

// IsBlank reports whether the entry is empty or leads to /dev/null. Either masks a unit or an extension.
func (e *Entry) IsBlank() bool {
	text, known := e.Text()
	return e.Target == "/dev/null" || known && text == ""
}

// Merge merges the snippets, and the configs that they hold inline or as local files, as Ignition does.
func Merge(snippets []*Snippet) Additions {
	a := Additions{locals: locals{}, entries: map[string]*Entry{}, mounts: map[string]Origin{}, versions: map[string][]version{}}
	for i, s := range snippets {
		maps.Copy(a.locals, s.locals)
		// Ignition gets a snippet that is named twice only once, at its last place.
		if !slices.ContainsFunc(snippets[i+1:], s.Equal) {
			a.Config = v3_4.Merge(a.Config, a.flatten(s, s.configTree, false))
		}
	}
	return a
}

func (a *Additions) flatten(s *Snippet, tree configTree, nested bool) types.Config {
	flat := tree.config
	flat.Ignition.Config.Merge = nil
	a.add(flat, func(value string) Origin { return s.origin(value, nested) })
	for i, resource := range tree.config.Ignition.Config.Merge {
		if child := tree.children[i]; child.opaque {
			a.opaque = append(a.opaque, resource)
		} else {
			flat = v3_4.Merge(flat, a.flatten(s, child, true))
		}
	}
	return flat
}

// MergesUnknown reports whether a snippet merges a config that only the machine can read.
func (a *Additions) MergesUnknown() bool { return len(a.opaque) > 0 }

// Equal reports whether both give Ignition the same, with the configs that only the machine can read.
func (a *Additions) Equal(b *Additions) bool {
	return reflect.DeepEqual(a.Config, b.Config) && reflect.DeepEqual(a.opaque, b.opaque)
}

// Entry is nil if nothing is at that path.
func (a *Additions) Entry(path string) *Entry { return a.entries[path] }

// Sets reports whether the unit is set to start at boot or, if enabled is false, not to.
func (a *Additions) Sets(unit string, enabled bool) bool {
	return slices.ContainsFunc(a.Config.Systemd.Units, func(u types.Unit) bool {
		return u.Name == unit && u.Enabled != nil && *u.Enabled == enabled
	})
}

// MountPoints are where Ignition mounts the file systems that it sets up.
func (a *Additions) MountPoints() (points []*Entry) {
	for _, f := range a.Config.Storage.Filesystems {
		if valueOf(f.Path) != "" && !slices.Contains([]string{"", "none", "swap"}, valueOf(f.Format)) {
			points = append(points, &Entry{Origin: a.mounts[f.Device], Path: *f.Path})
		}
	}
	return points
}

// HasOwner reports whether the file at that path names a user or a group.
func (a *Additions) HasOwner(path string) bool {
	return slices.ContainsFunc(a.Config.Storage.Files, func(f types.File) bool {
		return f.Path == path && (f.User != types.NodeUser{} || f.Group != types.NodeGroup{})
	})
}

// Below is the entries whose paths start with prefix, sorted.
func (a *Additions) Below(prefix string) []*Entry {
	var entries []*Entry
	for _, path := range slices.Sorted(maps.Keys(a.entries)) {
		if strings.HasPrefix(path, prefix) {
			entries = append(entries, a.entries[path])
		}
	}
	return entries
}

// add notes what one config has, and where it comes from.
func (a *Additions) add(c types.Config, origin func(value string) Origin) {
	for _, f := range c.Storage.Files {
		e := a.at(f.Path, origin(f.Path))
		if e.Target = ""; f.Contents.Source != nil {
			e.contents = f.Contents
		}
		e.appended = append(e.appended, f.Append...)
		a.addVersion(f.Path, f.Contents, origin(f.Path))
		if f.Mode != nil {
			e.Mode = fs.FileMode(*f.Mode).Perm()
		}
	}
	for _, d := range c.Storage.Directories {
		a.Directories = append(a.Directories, &Entry{Origin: origin(d.Path), Path: d.Path})
	}
	for _, f := range c.Storage.Filesystems {
		if f.Path != nil {
			a.mounts[f.Device] = origin(*f.Path)
		}
	}
	for _, volume := range c.Storage.Luks {
		a.addVersion(keyOf(volume), volume.KeyFile, origin(volume.Name))
	}
	for _, l := range c.Storage.Links {
		a.at(l.Path, origin(l.Path)).Target = valueOf(l.Target)
	}
	for _, u := range c.Systemd.Units {
		a.addUnit(u, origin)
	}
	for _, user := range c.Passwd.Users {
		if user.Name == "core" && user.ShouldExist != nil && !*user.ShouldExist {
			a.RemovesCore = new(origin("should_exist"))
		}
	}
	for _, text := range c.KernelArguments.ShouldExist {
		a.addKernelArgument(KernelArgument{origin(string(text)), string(text), true})
	}
	for _, text := range c.KernelArguments.ShouldNotExist {
		a.addKernelArgument(KernelArgument{origin(string(text)), string(text), false})
	}
}

func (a *Additions) at(path string, origin Origin) *Entry {
	e := a.entries[path]
	if e == nil {
		e = &Entry{Path: path, locals: a.locals}
		a.entries[path] = e
	}
	origin.Nested = origin.Nested || e.Nested
	e.Origin = origin
	return e
}

func (a *Additions) addUnit(u types.Unit, origin func(value string) Origin) {
	path := member.UnitDir + u.Name
	write := func(path, name string, text *string) {
		if valueOf(text) != "" {
			a.at(path, origin(name)).contents = types.Resource{Source: new(textURL(*text))}
		}
	}
	write(path, u.Name, u.Contents)
	for _, dropin := range u.Dropins {
		write(path+".d/"+dropin.Name, dropin.Name, dropin.Contents)
	}
	switch e := a.entries[path]; {
	case valueOf(u.Mask):
		a.at(path, origin(u.Name)).Target = "/dev/null"
	case u.Mask != nil && e != nil && e.contents.Source != nil:
		e.Target = ""
	case u.Mask != nil:
		delete(a.entries, path)
	}
}

func (a *Additions) addKernelArgument(argument KernelArgument) {
	i := slices.IndexFunc(a.KernelArguments, func(earlier KernelArgument) bool { return earlier.Text == argument.Text })
	if i < 0 {
		a.KernelArguments = append(a.KernelArguments, argument)
	} else {
		a.KernelArguments[i] = argument
	}
}

// SettingLines are the fields of each line that is neither blank nor a comment.
func SettingLines(text string) (lines [][]string) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 0 {
			lines = append(lines, fields)
		}
	}
	return lines
}
