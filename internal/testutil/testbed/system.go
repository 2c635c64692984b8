//go:build linux

package testbed

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/osprograms"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

func shippedDir(system spec.OS) string { return memory + "/shipped-" + string(system) }

// linkShipped fills a system's directory of programs. One that the test machine
// lacks is left out, and a hook can supply it.
func linkShipped(system spec.OS) error {
	dir := shippedDir(system)
	errs := []error{os.Mkdir(dir, 0o755)}
	for _, name := range osprograms.Names(system) {
		program := name
		if name == "sh" {
			program = "bash"
		}
		for _, directory := range []string{binDir, "/usr/bin", "/usr/sbin"} {
			path := filepath.Join(directory, program)
			if _, err := os.Stat(path); err == nil {
				errs = append(errs, os.Symlink(path, filepath.Join(dir, name)))
				break
			}
		}
	}
	return errors.Join(errs...)
}

// shapeLike gives a member the programs and the bash of an operating system.
func (m *Machine) shapeLike(system spec.OS) {
	m.t.Helper()
	m.link(shippedDir(system), layout.Shipped)
	if !m.Exists(layout.NotFound) {
		m.WriteFile(layout.NotFound, "", 0o666)
	}
	m.shellMounts = nil
	if system == spec.Flatcar {
		bash := filepath.Join(netlab.Tool(m.t, "bash"), "bash")
		m.shellMounts = []string{bash + ":/usr/bin/bash:ro", bash + ":/usr/bin/sh:ro"}
	}
}

// takeNotFound returns the programs that etcdgen's scripts and units have looked for in vain, and forgets them.
func (m *Machine) takeNotFound() []string {
	m.t.Helper()
	if !m.Exists(layout.NotFound) {
		return nil
	}
	names := strings.Split(strings.TrimSpace(m.ReadFile(layout.NotFound)), "\n")
	must.Succeed(m.t, os.Truncate(m.Path(layout.NotFound), 0))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// reportNotFound fails the test even if the script ignored the error.
func (m *Machine) reportNotFound() {
	m.t.Helper()
	for _, name := range m.takeNotFound() {
		m.t.Errorf("%s: a script or unit did not find %q; if the operating system ships it, "+
			"list it in internal/testutil/osprograms, and install it here or supply it with a hook", m.Name, name)
	}
}
