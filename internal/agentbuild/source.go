package agentbuild

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// eachFile leaves out the tests, which do not change the program.
func (r Release) eachFile(visit func(name string, content []byte) error) error {
	return fs.WalkDir(r.Source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(name, "_test.go") || strings.HasPrefix(name, "internal/testutil/") {
			return err
		}
		content, err := fs.ReadFile(r.Source, name)
		if err != nil {
			return err
		}
		return visit(name, content)
	})
}

// stamp names the version and its source. A build carries it as a build tag,
// since go records no linker flags together with -trimpath.
func (r Release) stamp() (string, error) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q\n", r.Version)
	err := r.eachFile(func(name string, content []byte) error {
		fmt.Fprintf(hash, "%q %d\n", name, len(content))
		_, err := hash.Write(content)
		return err
	})
	return fmt.Sprintf("source_%x", hash.Sum(nil)[:16]), err
}

func (r Release) unpack(dir string) error {
	return r.eachFile(func(name string, content []byte) error {
		path := filepath.Join(dir, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		return os.WriteFile(path, content, 0o600)
	})
}
