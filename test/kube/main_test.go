//go:build linux

// Package kube_test gives what is rendered for clients to the real programs.
package kube_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// lend returns a function that installs this machine's programs on the testbed's
// operator or outsider. It must be called before the testbed is made.
func lend(t *testing.T, programs ...string) (install func(*testbed.Machine)) {
	t.Helper()
	netlab.Isolated(t)
	netlab.Need(t, programs...)
	dir := t.TempDir()
	for _, program := range programs {
		source, err := exec.LookPath(program)
		target := filepath.Join(dir, program)
		must.Succeed(t, err, os.WriteFile(target, nil, 0o700), syscall.Mount(source, target, "", syscall.MS_BIND, ""))
		t.Cleanup(func() { must.Succeed(t, syscall.Unmount(target, syscall.MNT_DETACH)) })
	}
	return func(m *testbed.Machine) {
		for _, program := range programs {
			must.Succeed(t, os.Symlink(filepath.Join(dir, program), m.Path("/usr/local/bin/"+program)))
		}
	}
}

// background runs a server until the test ends, and shows its last words if that failed. It returns the log's path.
func background(t *testing.T, m *testbed.Machine, program string, args ...string) string {
	t.Helper()
	log, err := os.CreateTemp(t.TempDir(), "log")
	must.Succeed(t, err)
	cmd := m.Command(program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	must.Succeed(t, cmd.Start(), log.Close())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("%s:\n%s", program, text[max(0, len(text)-3000):])
		}
	})
	return log.Name()
}

// succeeds is for [testbed.Bed.Eventually].
func succeeds(m *testbed.Machine, program string, args ...string) func() error {
	return func() error {
		if out, err := m.Command(program, args...).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must.Succeed(t, err)
	return string(data)
}
