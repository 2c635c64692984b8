package butane

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// text writes the config as Butane YAML. A YAML encoder would take longer than
// all the rest of a member; a test has Butane read this text back. The snippets' local
// files are still references: their data URLs need no escapes, so they can go in afterwards.
func (c Config) text() []byte {
	var w yamlWriter
	w.line(0, "# Written by etcdgen. To change it, edit the cluster file and render again.")
	w.line(0, "variant: %s\nversion: %s", c.Variant, c.Variant.version())
	if len(c.Snippets) > 0 {
		w.line(0, "ignition:\n  config:\n    merge:")
		for _, s := range c.Snippets {
			w.value(3, "- inline", string(s.outline))
		}
	}
	w.list(0, "kernel_arguments:\n  should_exist", len(c.KernelArguments))
	for _, argument := range c.KernelArguments {
		w.line(2, "- %+q", argument)
	}
	if len(c.SSHKeys) > 0 {
		w.line(0, "passwd:\n  users:\n    - name: core\n      ssh_authorized_keys:")
		for _, key := range c.SSHKeys {
			w.line(4, "- %+q", key)
		}
	}
	files := c.allFiles()
	w.list(0, "storage", len(files)+len(c.Links))
	w.list(1, "files", len(files))
	for _, f := range files {
		w.value(2, "- path", f.Path)
		w.line(3, "overwrite: true")
		if f.Mode != defaultMode {
			w.line(3, "mode: %#o", uint32(f.Mode))
		}
		if f.Owner != 0 {
			w.line(3, "user: {id: %d}", f.Owner)
		}
		w.line(3, "contents:")
		w.value(4, "inline", f.Content)
	}
	w.list(1, "links", len(c.Links))
	for _, l := range c.Links {
		w.value(2, "- path", l.Path)
		w.value(3, "target", l.Target)
		w.line(3, "overwrite: true")
	}
	w.list(0, "systemd:\n  units", len(c.Units))
	for _, u := range c.Units {
		w.value(2, "- name", u.Name)
		if u.Enabled {
			w.line(3, "enabled: true")
		}
		w.value(3, "contents", u.Content)
	}
	return w.text
}

type yamlWriter struct{ text []byte }

func (w *yamlWriter) indent(depth int) {
	for range depth {
		w.text = append(w.text, "  "...)
	}
}

func (w *yamlWriter) line(depth int, format string, args ...any) {
	w.indent(depth)
	w.text = append(fmt.Appendf(w.text, format, args...), '\n')
}

func (w *yamlWriter) list(depth int, key string, length int) {
	if length > 0 {
		w.line(depth, "%s:", key)
	}
}

// value writes lines as a readable block where that is exact, and any other text
// in double quotes, whose escapes YAML shares with Go.
func (w *yamlWriter) value(depth int, key, text string) {
	if !utf8.ValidString(text) {
		w.line(depth, "%s: !!binary %s", key, base64.StdEncoding.EncodeToString([]byte(text)))
		return
	}
	if !fitsBlock(text) {
		w.line(depth, "%s: %s", key, strconv.QuoteToASCII(text))
		return
	}
	w.line(depth, "%s: |", key)
	for line := range strings.Lines(text) {
		if line != "\n" {
			w.indent(depth + 1 + strings.Count(key, "- "))
		}
		w.text = append(w.text, line...)
	}
}

func fitsBlock(text string) bool {
	return strings.HasSuffix(text, "\n") && !strings.HasSuffix(text, "\n\n") && !unicode.IsSpace(rune(text[0])) &&
		!strings.ContainsFunc(text, func(r rune) bool { return r > '~' || r < ' ' && r != '\n' && r != '\t' })
}
