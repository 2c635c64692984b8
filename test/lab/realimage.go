//go:build lab

package lab

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// realImage is the absolute path of a qcow2 image to boot in place of the
// test image, or empty.
func realImage(system spec.OS) string {
	return os.Getenv("ETCDGEN_LAB_" + strings.ToUpper(string(system)) + "_IMAGE")
}

// accelerator is QEMU's software emulation, unless the user asks for KVM.
func accelerator() string {
	if os.Getenv("ETCDGEN_LAB_KVM") == "1" {
		return "kvm"
	}
	return "tcg"
}

// withAdditions wraps a config in one that adds what the test image has built in:
// trust in the site's registry, and a copy of the journal for the host.
func withAdditions(t *testing.T, config string) string {
	t.Helper()
	var files []butane.File
	additions := os.DirFS("testimage/additions")
	must.Succeed(t, fs.WalkDir(additions, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(additions, path)
		files = append(files, butane.File{Path: "/" + path, Mode: 0o644, Content: string(content)})
		return err
	}))
	return string(butane.Wrap([]byte(config), files, "lab-journal.service"))
}
