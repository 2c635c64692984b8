package spec

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/scalar"
	"github.com/etcdgen/etcdgen/internal/yamltext"
)

// usualKeys are the public halves of the keys that ssh tries by itself, the most convenient first.
var usualKeys = []string{"id_ed25519.pub", "id_ecdsa.pub", "id_rsa.pub", "id_ed25519_sk.pub", "id_ecdsa_sk.pub"}

// UsualSSHKey is the first file in home's .ssh with a key that the members accept, or else empty.
func (s Starter) UsualSSHKey(home string) string {
	for _, name := range usualKeys {
		path := filepath.Join(home, ".ssh", name)
		if _, err := readSSHKeys(path, OS(strings.ToLower(strings.TrimSpace(s.OS)))); err == nil {
			return path
		}
	}
	return ""
}

// readSSHKeys takes public keys, one on a line, or the path of a file with them.
// No error repeats what it was given unless that is a file's name, since it may be a private key.
func readSSHKeys(given string, system OS) (keys []string, _ *scalar.Error) {
	const hint = "name a .pub file such as ~/.ssh/id_ed25519.pub, or give its line; `ssh-keygen -t ed25519` makes one"
	text, subject, path := given, "the value", given
	// A shell leaves the tilde in --ssh-key=~/key.pub as it is.
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(given, "~/") {
		path = filepath.Join(home, given[2:])
	}
	notAKey := "the value is neither a file nor an SSH public key"
	if _, err := os.Stat(path); err == nil {
		data, err := yamltext.ReadFile(path)
		if err == nil {
			data, err = yamltext.Decode(path, data)
		}
		if err != nil {
			return nil, scalar.NewError("cannot read "+path+": "+problem.Cause(err), hint)
		}
		text, subject, notAKey = string(data), path, path+" does not hold SSH public keys, one on each line"
	}
	if strings.Contains(text, "PRIVATE KEY") || strings.Contains(text, "PuTTY-User-Key-File") {
		return nil, scalar.NewError(subject+" is a private key, which must stay with you",
			"name the .pub file beside it, or make that with `ssh-keygen -y -f KEY`")
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		key, err := formatSSHKey(line)
		if err != nil {
			return nil, scalar.NewError(notAKey, hint)
		}
		if err := checkLogin(key, system); err != nil {
			return nil, scalar.NewError(subject+" "+err.Msg, err.Hint)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, scalar.NewError(notAKey, hint)
	}
	return keys, nil
}
