package butane

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/clarketm/json"
	"github.com/coreos/ignition/v2/config/v3_4/types"
)

// Pack is [Builder.Build] with an Ignition config that has the same effect in fewer bytes.
// It checks nothing, so c, or a config with more in it, must have been built by b.
//
// The Ignition config replaces itself with the gzip of the whole config. If that is over
// limit, and it is smaller to leave the user's keys and snippets outside the
// gzip, they stay outside: random data grows when it is compressed again.
func (b *Builder) Pack(c Config, limit int) (butane, ignition Parts) {
	return expand(c.text(), b.resolve), Parts{b.pack(c, limit)}
}

func (b *Builder) pack(c Config, limit int) []byte {
	whole := types.Config{Ignition: types.Ignition{Version: types.MaxVersion.String()}}
	whole.Ignition.Config.Replace = compressed(c)
	packed := marshal(whole)
	if len(packed) <= limit || len(c.SSHKeys)+len(c.Snippets) == 0 {
		return packed
	}

	users := model(Config{SSHKeys: c.SSHKeys, Snippets: c.Snippets}, b.resource, b.snippetResource)
	c.SSHKeys, c.Snippets = nil, nil
	// Ours goes first, so that the snippets are merged over it as they are without packing.
	users.Ignition.Config.Merge = slices.Insert(users.Ignition.Config.Merge, 0, compressed(c))
	if partly := expand(marshal(users), b.resolve); partly.Len() < len(packed) {
		return partly.Bytes()
	}
	return packed
}

// compressed is c as one gzip stream. The files inside are not compressed, so
// that what they have in common is stored once.
func compressed(c Config) types.Resource {
	asText := func(content string) types.Resource { return types.Resource{Source: new(textURL(content))} }
	config := model(c, asText, func(s *Snippet) types.Resource { return asText(s.Ignition()) })
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	// In this order the base64 comes last: the TLS files, and then the SSH keys.
	_ = encoder.Encode(struct { // strings and numbers cannot fail
		Ignition        types.Ignition        `json:"ignition"`
		KernelArguments types.KernelArguments `json:"kernelArguments,omitempty"`
		Systemd         types.Systemd         `json:"systemd,omitempty"`
		Storage         types.Storage         `json:"storage,omitempty"`
		Passwd          types.Passwd          `json:"passwd,omitempty"`
	}{config.Ignition, config.KernelArguments, config.Systemd, config.Storage, config.Passwd})

	// Units, scripts and base64 each get a block of their own, with codes to suit.
	// There base64 costs six bits a character, and does not spoil the codes for the text.
	starts := []int{bytes.Index(text.Bytes(), []byte(textURL("#!")))}
	if len(c.TLS) > 0 {
		starts = append(starts, bytes.LastIndex(text.Bytes(), []byte(c.TLS[0].Path)))
	}
	var blocks []Parts
	previous := 0
	for _, start := range starts {
		if start > previous {
			blocks, previous = append(blocks, Parts{text.Bytes()[previous:start]}), start
		}
	}
	blocks = append(blocks, Parts{text.Bytes()[previous:]})
	return resource(string(base64URL(gzipped(blocks...))), "gzip")
}

// textURL escapes only what a URL cannot hold. The escapers of net/url and
// dataurl also escape punctuation that shell scripts are full of.
func textURL(content string) string {
	return string(appendEscaped([]byte(textScheme), []byte(content)))
}

func appendEscaped(url, content []byte) []byte {
	for _, c := range content {
		if needsEscape(c) {
			url = fmt.Appendf(url, "%%%02X", c)
		} else {
			url = append(url, c)
		}
	}
	return url
}

func needsEscape(c byte) bool { return unfitForURL[c] }

var unfitForURL = func() (unfit [256]bool) {
	for c := range unfit {
		unfit[c] = c <= ' ' || c > '~' || strings.ContainsRune("\"#%<>[\\]^`{|}", rune(c))
	}
	return unfit
}()
