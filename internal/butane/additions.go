package butane

import (
	"io"
	"io/fs"
	"maps"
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
	// Incomplete is true if a snippet merges a config that cannot be read here.
	Incomplete bool

	entries map[string]*Entry
	enabled map[string]bool
}

// An Origin is the place in a snippet that something comes from.
type Origin struct {
	// Nested is true if it is in an Ignition config that the snippet merges, which etcdgen cannot change.
	Nested bool

	snippet *Snippet
	value   string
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

	contents content
	appended []content
}

// A content gives a text, unless the machine fetches it or it is too long to be a setting.
type content func() (text string, known bool)

// Text is the file's contents and all that is appended to it.
func (e *Entry) Text() (text string, known bool) {
	for _, read := range append([]content{e.contents}, e.appended...) {
		if read == nil {
			continue
		}
		part, known := read()
		if !known {
			return "", false
		}
		text += part
	}
	return text, e.Target == ""
}

// IsBlank reports whether the entry is empty or leads to /dev/null. Either masks a unit or an extension.
func (e *Entry) IsBlank() bool {
	text, known := e.Text()
	return e.Target == "/dev/null" || known && text == ""
}

// Merge finds out what the snippets add to a machine.
func Merge(snippets []*Snippet) *Additions {
	a := &Additions{entries: map[string]*Entry{}, enabled: map[string]bool{}}
	for _, s := range snippets {
		a.add(s, s.config, 0)
	}
	return a
}

// Entry is nil if nothing is at that path.
func (a *Additions) Entry(path string) *Entry { return a.entries[path] }

// Enables reports whether the unit is set to start at boot.
func (a *Additions) Enables(unit string) bool { return a.enabled[unit] }

// Disables reports whether the unit is set not to.
func (a *Additions) Disables(unit string) bool {
	enabled, named := a.enabled[unit]
	return named && !enabled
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

func (a *Additions) add(s *Snippet, c types.Config, depth int) {
	origin := func(value string) Origin {
		if depth > 0 {
			return Origin{true, s, "merge"}
		}
		return Origin{false, s, value}
	}
	for _, f := range c.Storage.Files {
		e := a.at(f.Path, origin(f.Path))
		if e.Target = ""; f.Contents.Source != nil {
			e.contents = s.reader(f.Contents)
		}
		for _, r := range f.Append {
			e.appended = append(e.appended, s.reader(r))
		}
		if f.Mode != nil {
			e.Mode = fs.FileMode(*f.Mode).Perm()
		}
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
	for _, r := range c.Ignition.Config.Merge {
		text, known := s.reader(r)()
		if child, _, err := v3_4.ParseCompatibleVersion([]byte(text)); known && err == nil && depth < maxDepth {
			a.add(s, child, depth+1)
		} else {
			a.Incomplete = true
		}
	}
}

func (a *Additions) at(path string, origin Origin) *Entry {
	e := a.entries[path]
	if e == nil {
		e = &Entry{Path: path}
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
			a.at(path, origin(name)).contents = func() (string, bool) { return *text, true }
		}
	}
	if u.Enabled != nil {
		a.enabled[u.Name] = *u.Enabled
	}
	write(path, u.Name, u.Contents)
	for _, dropin := range u.Dropins {
		write(path+".d/"+dropin.Name, dropin.Name, dropin.Contents)
	}
	switch e := a.entries[path]; {
	case valueOf(u.Mask):
		a.at(path, origin(u.Name)).Target = "/dev/null"
	case u.Mask != nil && e != nil && e.contents != nil:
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

func (s *Snippet) reader(r types.Resource) content {
	return func() (string, bool) {
		source := valueOf(r.Source)
		if url, ok := s.locals[source]; ok && len(url) <= 3*large {
			source = string(url)
		}
		if source == "" {
			return "", true
		}
		reader, err := openDataURL(source, valueOf(r.Compression))
		if err != nil || strings.HasPrefix(source, referencePrefix) {
			return "", false
		}
		text, err := io.ReadAll(io.LimitReader(reader, large+1))
		return string(text), err == nil && len(text) <= large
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
