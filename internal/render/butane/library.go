package butane

import (
	"fmt"
	"sync"

	"github.com/clarketm/json"
	base "github.com/coreos/butane/base/v0_5"
	"github.com/coreos/butane/config/common"
	fcos "github.com/coreos/butane/config/fcos/v1_5"
	flatcar "github.com/coreos/butane/config/flatcar/v1_1"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/coreos/ignition/v2/config/validate"
	"github.com/coreos/vcontext/report"
)

// A Builder builds the configs of many machines, and encodes content that they
// share only once. It may be used from several goroutines.
type Builder struct{ encoded sync.Map }

// Build returns the machine's Butane and Ignition configs. Any remark from
// Butane or from Ignition's validator is an error.
func (b *Builder) Build(c Config) (butane, ignition []byte, err error) {
	// The variants differ only in fields that a Config does not have.
	translated, _, remarks := model(c, b.resource).ToIgn3_4Unvalidated(common.TranslateOptions{})
	remarks.Merge(validate.ValidateWithContext(translated, nil))
	if len(remarks.Entries) > 0 {
		return nil, nil, fmt.Errorf("etcdgen made an invalid config, which is a bug: %s", remarks.String())
	}
	if err := checkSnippets(translated, c); err != nil {
		return nil, nil, err
	}
	return c.text(), marshal(translated), nil
}

// marshal uses Butane's fork of encoding/json, which leaves out empty structs.
func marshal(config types.Config) []byte {
	text, _ := json.Marshal(config) // strings and numbers cannot fail
	return append(text, '\n')
}

func (b *Builder) resource(content string) base.Resource {
	cached, ok := b.encoded.Load(content)
	if !ok {
		cached, _ = b.encoded.LoadOrStore(content, encode(content))
	}
	r := cached.(resource)
	return base.Resource{Source: &r.source, Compression: &r.compression}
}

// model is what Butane would read from c.text(), but with contents already encoded.
func model(c Config, resource func(content string) base.Resource) base.Config {
	var m base.Config
	for _, s := range c.Snippets {
		m.Ignition.Config.Merge = append(m.Ignition.Config.Merge, resource(s.ignition))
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

// translate is the butane program: YAML in, JSON out. Local files are read from filesDir.
func translate(variant Variant, text []byte, filesDir string) ([]byte, report.Report, error) {
	options := common.TranslateBytesOptions{TranslateOptions: common.TranslateOptions{FilesDir: filesDir}}
	if variant == Flatcar {
		return flatcar.ToIgn3_4Bytes(text, options)
	}
	return fcos.ToIgn3_4Bytes(text, options)
}
