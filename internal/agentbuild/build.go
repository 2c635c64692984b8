// Package agentbuild finds or makes the Linux builds of etcdgen that run on the members as their agent.
//
// Each is the running program itself, or carries a digest of the running program's source.
// A version alone would not do: every build from a checkout may have the same one.
package agentbuild

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

// A Release is one version of etcdgen, with its source.
type Release struct {
	Version string
	Source  fs.FS
}

// FileName is that of the build for an architecture, in a package and in the cache.
func FileName(arch string) string { return "etcdgen-linux-" + arch }

// Build puts a static program for linux/arch at path, unless it is there already. It needs Go.
func (r Release) Build(ctx context.Context, arch, path string) error {
	stamp, err := r.stamp()
	if err != nil {
		return err
	}
	if _, err := programAt(path, static(arch, stamp)); err == nil {
		return nil
	}
	if path, err = filepath.Abs(path); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	// Beside the result, so that a rename puts it there whole, even if another run builds it too.
	work, err := os.MkdirTemp(filepath.Dir(path), ".build-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work) //nolint:errcheck // a temporary directory
	if err := r.unpack(work); err != nil {
		return err
	}
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-tags="+stamp,
		"-ldflags=-s -w -X main.version="+r.Version, "-o", "program", "./cmd/etcdgen")
	build.Dir = work
	// The user's own settings are for this machine, or could bring in other source.
	build.Env = append(build.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch, "GOAMD64=v1", "GOARM64=v8.0",
		"GOFLAGS=-mod=readonly", "GOWORK=off", "GO111MODULE=on")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w%s", err, bytes.TrimRight(append([]byte("\n"), output...), "\n"))
	}
	return os.Rename(filepath.Join(work, "program"), path)
}
