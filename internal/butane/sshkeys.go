package butane

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
)

// ForFlatcar has core's keys and key files as they are once update-ssh-keys has run, which
// it does at the first boot and after each change. It writes all of authorized_keys.d anew,
// as core, without comments and with only the first word of each key's own comment.
func (d *Delivery) ForFlatcar() {
	d.rewritesKeys = true
	for i := range d.Entries {
		entry := &d.Entries[i]
		switch read := entry.Read; {
		case entry.Kind == member.Directory && Resolved(entry.Path) == path.Dir(member.SSHKeys):
			entry.Attributes = member.Attributes{}
		case d.IsRewritten(entry.Path) && (entry.Kind == member.File || entry.Kind == member.Addition):
			entry.Attributes = member.Attributes{}
			if entry.Kind == member.File {
				entry.Attributes = member.Attributes{Mode: "644", User: "core", Group: "core"}
			}
			entry.Read = func() ([]byte, error) {
				text, err := read()
				return []byte(d.KeyFile(string(text))), err
			}
		}
	}
}

// IsRewritten reports whether the system writes that file anew; see [Delivery.ForFlatcar].
func (d *Delivery) IsRewritten(file string) bool {
	return d.rewritesKeys && path.Dir(Resolved(file)) == path.Dir(member.SSHKeys)
}

// keyLine has a key's options, type, data, and the first word of its comment.
var keyLine = regexp.MustCompile(`^((?:"(?:\\.|[^"\\])*"|[^\s"])+\s)??\s*((?:ssh|ecdsa|sk)-\S+)\s+(AAAA\S+)\s*(\S*)`)

// KeyFile is the text of a key file once the system has rewritten it.
func (d *Delivery) KeyFile(text string) string {
	var file strings.Builder
	for _, line := range KeyLines(text) {
		if part := keyLine.FindStringSubmatch(line); part != nil {
			line = strings.TrimLeft(strings.TrimSpace(part[1])+" ", " ") + strings.Join(part[2:], " ")
		}
		file.WriteString(line + "\n")
	}
	return file.String()
}

// KeysIn is [KeyLines], each as the machine keeps it.
func (d *Delivery) KeysIn(texts ...string) []string {
	if d.rewritesKeys {
		return KeyLines(d.KeyFile(strings.Join(texts, "\n")))
	}
	return KeyLines(texts...)
}

// CoreKeys are those that Ignition gives core: these, and the snippets' own.
func (d *Delivery) CoreKeys(sshKeys []string) []string {
	return d.KeysIn(slices.Concat(sshKeys, d.SSHKeys)...)
}
