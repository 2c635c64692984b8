package trial

import (
	"path/filepath"
	"strings"
)

// CleanPath is [filepath.Clean], but still names the file that the system would open: link/.. is the parent of the link's target.
func CleanPath(path string) (string, error) {
	i := strings.LastIndex(path+"/", "/../")
	if i < 0 {
		return filepath.Clean(path), nil
	}
	end := i + len("/..")
	parent, err := filepath.EvalSymlinks(path[:end])
	return filepath.Join(parent, path[end:]), err
}
