package butane

import (
	"fmt"
	"slices"
	"sync"

	"github.com/clarketm/json"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/coreos/ignition/v2/config/validate"
)

// A Builder builds the configs of many machines, and encodes content that they
// share only once. It may be used from several goroutines.
type Builder struct {
	// encoded has a func() types.Resource for each content and each *Snippet.
	encoded sync.Map
	// referenced has the [Parts] that each reference in those, and in their snippets, stands for.
	referenced sync.Map
}

// Build returns the machine's Butane and Ignition configs. Any remark from Ignition's validator is an error.
func (b *Builder) Build(c Config) (butane, ignition Parts, err error) {
	translated := model(c, b.resource, b.snippetResource)
	if remarks := validate.ValidateWithContext(translated, nil); len(remarks.Entries) > 0 {
		return nil, nil, fmt.Errorf("etcdgen made an invalid config, which is a bug: %s", remarks.String())
	}
	if err := checkSnippets(translated, c); err != nil {
		return nil, nil, err
	}
	return expand(c.text(), b.resolve), expand(marshal(translated), b.resolve), nil
}

func (b *Builder) resolve(reference string) Parts {
	stored, _ := b.referenced.Load(reference)
	parts, _ := stored.(Parts)
	return parts
}

// Embed gives the [File.Content] of a file that is to hold config. A large one is neither copied nor
// compressed again, and then only the Ignition config from [Builder.Build] is of use, not the Butane one.
func (b *Builder) Embed(config Parts) string {
	if config.Len() <= large {
		return string(config.Bytes())
	}
	url := Parts{[]byte(textScheme)}
	for _, part := range config {
		if slices.ContainsFunc(part, needsEscape) {
			part = appendEscaped(nil, part)
		}
		url = append(url, part)
	}
	reference := b.refer(url)
	b.once(reference, func() types.Resource { return resource(reference, "") })
	return reference
}

func (b *Builder) refer(url Parts) string {
	reference := referenceTo(url)
	b.referenced.Store(reference, url)
	return reference
}

// marshal uses Butane's fork of encoding/json, which leaves out empty structs.
func marshal(config types.Config) []byte {
	text, _ := json.Marshal(config) // strings and numbers cannot fail
	return append(text, '\n')
}

func (b *Builder) resource(content string) types.Resource {
	return b.once(content, func() types.Resource {
		url, compression := encode(Parts{[]byte(content)}, true)
		return resource(string(url), compression)
	})
}

func (b *Builder) snippetResource(s *Snippet) types.Resource {
	return b.once(s, func() types.Resource {
		for reference, url := range s.locals {
			b.referenced.Store(reference, Parts{url})
		}
		url, compression := encode(s.parts(), true)
		if len(url) > large {
			return resource(b.refer(Parts{url}), compression)
		}
		return resource(string(url), compression)
	})
}

// once has one goroutine encode, while the others that need the same wait for it.
func (b *Builder) once(key any, encode func() types.Resource) types.Resource {
	cached, ok := b.encoded.Load(key)
	if !ok {
		cached, _ = b.encoded.LoadOrStore(key, sync.OnceValue(encode))
	}
	return cached.(func() types.Resource)()
}

func resource(source, compression string) types.Resource {
	return types.Resource{Source: &source, Compression: &compression}
}

// SnippetSize is how many bytes s takes in an Ignition config that is not packed.
func (b *Builder) SnippetSize(s *Snippet) int {
	source := *b.snippetResource(s).Source
	return max(len(source), b.resolve(source).Len())
}

// model is what Butane would make of c.text(). The variants differ only in fields that a Config does not have.
func model(c Config, resource func(content string) types.Resource, snippet func(*Snippet) types.Resource) types.Config {
	m := types.Config{Ignition: types.Ignition{Version: types.MaxVersion.String()}}
	for _, s := range c.Snippets {
		m.Ignition.Config.Merge = append(m.Ignition.Config.Merge, snippet(s))
	}
	for _, argument := range c.KernelArguments {
		m.KernelArguments.ShouldExist = append(m.KernelArguments.ShouldExist, types.KernelArgument(argument))
	}
	if len(c.SSHKeys) > 0 {
		core := types.PasswdUser{Name: "core"}
		for _, key := range c.SSHKeys {
			core.SSHAuthorizedKeys = append(core.SSHAuthorizedKeys, types.SSHAuthorizedKey(key))
		}
		m.Passwd.Users = []types.PasswdUser{core}
	}
	for _, f := range c.allFiles() {
		file := types.File{Node: types.Node{Path: f.Path, Overwrite: new(true)}}
		file.Contents = resource(f.Content)
		if f.Mode != defaultMode {
			file.Mode = new(int(f.Mode))
		}
		if f.Owner != 0 {
			file.User.ID = &f.Owner
		}
		m.Storage.Files = append(m.Storage.Files, file)
	}
	for _, l := range c.Links {
		link := types.Link{Node: types.Node{Path: l.Path, Overwrite: new(true)}}
		link.Target = &l.Target
		m.Storage.Links = append(m.Storage.Links, link)
	}
	for _, u := range c.Units {
		unit := types.Unit{Name: u.Name, Contents: &u.Content}
		if u.Enabled {
			unit.Enabled = new(true)
		}
		m.Systemd.Units = append(m.Systemd.Units, unit)
	}
	return m
}
