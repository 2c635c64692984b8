// Package gitignore keeps secrets out of git in directories that may also hold the user's files.
package gitignore

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/etcdgen/etcdgen/internal/atomicfile"
)

// Ensure adds rules to dir's .gitignore unless it has them, and keeps any others.
func Ensure(dir, rules string) error {
	path := filepath.Join(dir, ".gitignore")
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if bytes.Contains(bytes.ReplaceAll(text, []byte("\r"), nil), []byte(rules)) {
		return nil
	}
	if len(text) > 0 {
		text = append(text, '\n')
	}
	return atomicfile.Replace(path, append(text, rules...), 0o644)
}
