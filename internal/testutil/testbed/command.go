//go:build linux

package testbed

import (
	"bytes"
	"os/exec"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

// Command is [exec.Command] for a program that runs as root on a machine that is
// on, in [Bed.Dir]. etcdgen and all of the test machine's programs are in its PATH.
// On the operator and the outsider the process is the program itself, so it can
// be sent signals.
func (m *Machine) Command(program string, args ...string) *exec.Cmd {
	m.t.Helper()
	if !m.IsOn() {
		m.t.Fatalf("%s is off", m.Name)
	}
	enter := []string{"--target", strconv.Itoa(m.init.Process.Pid), "--net", "--mount", "--uts", "--root"}
	if m.member != "" {
		enter = append(enter, "--pid")
	}
	cmd := exec.Command("nsenter", append(append(enter, "--", "env", "-C", m.bed.Dir, program), args...)...)
	cmd.Env = []string{"PATH=" + layout.SearchPath, "HOME=/root"}
	return cmd
}

// A Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Run runs a [Machine.Command] to its end.
func (m *Machine) Run(program string, args ...string) Result {
	m.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := m.Command(program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		m.t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// MustRun returns the output of a command that has to succeed.
func (m *Machine) MustRun(program string, args ...string) string {
	m.t.Helper()
	result := m.Run(program, args...)
	if result.Status != 0 {
		m.t.Fatalf("%s: %s %s: exit status %d\n%s%s", m.Name, program, strings.Join(args, " "),
			result.Status, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// Program returns the path, on every machine and in the test, of etcd, etcdctl
// or etcdutl of one of [Versions].
func Program(name, version string) string { return registry + "/" + version + "/" + name }

// Hook puts a bash script in front of a program, such as curl or systemctl, for
// all that starts on the machine from now on. In it, `real "$@"` runs the
// program. The script finds every program, whatever the operating system ships.
// Hooks outlast a wipe; an empty script removes one.
func (m *Machine) Hook(program, script string) {
	m.t.Helper()
	path := layout.Hooks + "/" + program
	if script == "" {
		m.Remove(path)
		return
	}
	rest := strings.TrimPrefix(layout.SearchPath, layout.Hooks+":")
	m.WriteFile(path, strings.Join([]string{
		"#!/bin/bash",
		"export PATH=" + layout.SearchPath,
		"unset command_not_found_handle " + layout.Restricted,
		`real() { "$(PATH=` + rest + ` type -P ` + program + `)" "$@"; }`,
		script,
	}, "\n")+"\n", 0o755)
}

// SetRegistry decides whether the machine's image pulls succeed. Apart from
// that, an image fails to pull if its name has "missing" in it.
func (m *Machine) SetRegistry(up bool) {
	m.t.Helper()
	if up {
		m.Remove(layout.RegistryDown)
	} else {
		m.WriteFile(layout.RegistryDown, "", 0o644)
	}
}
