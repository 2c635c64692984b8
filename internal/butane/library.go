package butane

import (
	"fmt"
	"slices"
	"sync"

	"github.com/clarketm/json"
	base "github.com/coreos/butane/base/v0_5"
	"github.com/coreos/butane/config/common"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/coreos/ignition/v2/config/validate"
)

// A Builder builds the configs of many machines, and encodes content that they
// share only once. It may be used from several goroutines.
type Builder struct {
	// encoded has a func() resource for each content and each *Snippet.
	encoded sync.Map
	// referenced has the [Parts] that each reference in those stands for.
	referenced sync.Map
}

// Build returns the machine's Butane and Ignition configs. Any remark from
// Butane or from Ignition's validator is an error.
func (b *Builder) Build(c Config) (butane, ignition Parts, err error) {
	// The variants differ only in fields that a Config does not have.
	translated, _, remarks := model(c, b.resource, b.snippetResource).ToIgn3_4Unvalidated(common.TranslateOptions{})
	remarks.Merge(validate.ValidateWithContext(translated, nil))
	if len(remarks.Entries) > 0 {
		return nil, nil, fmt.Errorf("etcdgen made an invalid config, which is a bug: %s", remarks.String())
	}
	if err := checkSnippets(translated, c); err != nil {
		return nil, nil, err
	}
	return expand(c.text(), c.resolve), expand(marshal(translated), b.resolve), nil
}

func (c Config) resolve(reference string) Parts {
	for _, s := range c.Snippets {
		if url := s.resolve(reference); url != nil {
			return url
		}
	}
	return nil
}

func (b *Builder) resolve(reference string) Parts {
	stored, _ := b.referenced.Load(reference)
	parts, _ := stored.(Parts)
	return parts
}

// Embed gives the [File.Content] of a file that is to hold config. A large one is neither copied nor
// compressed again, and then only the Ignition config from [Builder.Build] has it, not the Butane one.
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
	b.once(reference, func() resource { return resource{source: reference} })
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

func (b *Builder) resource(content string) base.Resource {
	return b.once(content, func() resource {
		url, compression := encode(Parts{[]byte(content)}, true)
		return resource{string(url), compression}
	})
}

func (b *Builder) snippetResource(s *Snippet) base.Resource {
	return b.once(s, func() resource {
		url, compression := encode(s.parts(), true)
		if len(url) > large {
			return resource{b.refer(Parts{url}), compression}
		}
		return resource{string(url), compression}
	})
}

// once has one goroutine encode, while the others that need the same wait for it.
func (b *Builder) once(key any, encode func() resource) base.Resource {
	cached, ok := b.encoded.Load(key)
	if !ok {
		cached, _ = b.encoded.LoadOrStore(key, sync.OnceValue(encode))
	}
	r := cached.(func() resource)()
	return base.Resource{Source: &r.source, Compression: &r.compression}
}

// SnippetSize is how many bytes s takes in an Ignition config that is not packed.
func (b *Builder) SnippetSize(s *Snippet) int {
	source := *b.snippetResource(s).Source
	return max(len(source), b.resolve(source).Len())
}

// model is what Butane would read from c.text(), but with contents already encoded.
func model(c Config, resource func(content string) base.Resource, snippet func(*Snippet) base.Resource) base.Config {
	var m base.Config
	for _, s := range c.Snippets {
		m.Ignition.Config.Merge = append(m.Ignition.Config.Merge, snippet(s))
	}
	for _, argument := range c.KernelArguments {
		m.KernelArguments.ShouldExist = append(m.KernelArguments.ShouldExist, base.KernelArgument(argument))
	}
	if len(c.SSHKeys) > 0 {
		core := base.PasswdUser{Name: "core"}
		for _, key := range c.SSHKeys {
			core.SSHAuthorizedKeys = append(core.SSHAuthorizedKeys, base.SSHAuthorizedKey(key))
		}
		m.Passwd.Users = []base.PasswdUser{core}
	}
	for _, f := range c.allFiles() {
		file := base.File{Path: f.Path, Overwrite: new(true), Contents: resource(f.Content)}
		if f.Mode != defaultMode {
			file.Mode = new(int(f.Mode))
		}
		if f.Owner != 0 {
			file.User.ID = &f.Owner
		}
		m.Storage.Files = append(m.Storage.Files, file)
	}
	for _, l := range c.Links {
		m.Storage.Links = append(m.Storage.Links, base.Link{Path: l.Path, Target: &l.Target, Overwrite: new(true)})
	}
	for _, u := range c.Units {
		unit := base.Unit{Name: u.Name, Contents: &u.Content}
		if u.Enabled {
			unit.Enabled = new(true)
		}
		m.Systemd.Units = append(m.Systemd.Units, unit)
	}
	return m
}
