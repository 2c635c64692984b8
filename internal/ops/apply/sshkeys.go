package apply

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// wantedKeys are those that Ignition would give core: the file's, and those of the user's Butane.
func wantedKeys(c *spec.Cluster, m spec.Member) []string {
	keys := slices.Clone(c.SSHKeys)
	for _, snippet := range m.Snippets {
		var config types.Config
		_ = json.Unmarshal(snippet.Outline(), &config) // it was read once already
		for _, user := range config.Passwd.Users {
			for _, key := range user.SSHAuthorizedKeys {
				if user.Name == "core" {
					keys = append(keys, keyLines(string(key))...)
				}
			}
		}
	}
	return keys
}

func keyLines(text string) []string {
	var keys []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			keys = append(keys, line)
		}
	}
	return keys
}

func missingKeys(keys []string, from string) []string {
	present := keyLines(from)
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return slices.Contains(present, key) })
}

// sshKeysChange gives the new file, if the member has one and its keys differ in more than their order.
func (n *Node) sshKeysChange() (file butane.File, added, removed []string) {
	keys := wantedKeys(n.Cluster, n.Member)
	if n.State.SSHKeys == "" {
		return file, nil, nil
	}
	file = butane.File{Path: member.SSHKeys, Mode: 0o600, Owner: remote.KeepOwner, Content: strings.Join(keys, "\n") + "\n"}
	return file, missingKeys(keys, n.State.SSHKeys), missingKeys(keyLines(n.State.SSHKeys), file.Content)
}
