package layout

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
)

// CoreID is the user and the group of core.
const CoreID = 1000

// UpdateSSHKeys does to core's .ssh directory what Flatcar's update-ssh-keys does. It makes
// authorized_keys.d and its files anew, as core and with the usual modes, keeps only the
// keys and the first word of their comments, and joins them into authorized_keys.
func UpdateSSHKeys(dir string) error {
	keysDir := filepath.Join(dir, "authorized_keys.d")
	entries, err := os.ReadDir(keysDir)
	if err != nil {
		return err
	}
	own := func(path string, mode os.FileMode) error {
		if OnlyRoot() {
			return os.Chmod(path, mode)
		}
		return errors.Join(os.Chmod(path, mode), os.Chown(path, CoreID, CoreID))
	}
	write := func(path, text string) error {
		staged := filepath.Join(dir, "staged")
		return errors.Join(os.WriteFile(staged, []byte(text), 0o644), own(staged, 0o644), os.Rename(staged, path))
	}
	var all strings.Builder
	for _, entry := range entries {
		path := filepath.Join(keysDir, entry.Name())
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		var file strings.Builder
		for line := range strings.Lines(string(text)) {
			if key, comment, options, _, err := ssh.ParseAuthorizedKey([]byte(line)); err == nil {
				word, _, _ := strings.Cut(comment, " ")
				line = strings.TrimSpace(strings.Join(options, ",")+" "+string(ssh.MarshalAuthorizedKey(key))) + " " + word + "\n"
				all.WriteString(line)
			} else if line == "\n" || strings.HasPrefix(strings.TrimSpace(line), "#") {
				continue
			}
			file.WriteString(line)
		}
		if err := write(path, file.String()); err != nil {
			return err
		}
	}
	return errors.Join(own(keysDir, 0o755), write(filepath.Join(dir, "authorized_keys"), all.String()))
}
