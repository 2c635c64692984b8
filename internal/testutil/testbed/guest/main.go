//go:build linux

// Guest is the operating system of a testbed machine: one program that acts,
// by the name it is called under, as init, systemctl, journalctl, sudo, setpriv,
// podman, docker and update-ssh-keys. Each does as much as etcdgen asks of the real one, and refuses
// what it does not know. It also runs in front of etcdgen and of core's shell,
// to restrict the programs that they find.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

// exitStatus ends the program with that status and no message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() {
	programs := map[string]func(args []string) error{
		"init":        runInit,
		"supervisor":  supervise,
		"systemctl":   systemctl,
		"journalctl":  journalctl,
		"sudo":        sudo,
		"setpriv":     setpriv,
		"podman":      containerRuntime,
		"docker":      containerRuntime,
		"etcdgen":     startEtcdgen,
		"login-shell": loginShell,
		"container":   enterContainer,

		"update-ssh-keys": func([]string) error { return layout.UpdateSSHKeys("/home/core/.ssh") },
	}
	name := filepath.Base(os.Args[0])
	program, known := programs[name]
	if !known {
		fmt.Fprintf(os.Stderr, "there is no fake for %s\n", name)
		os.Exit(2)
	}
	err := program(os.Args[1:])
	var status exitStatus
	if errors.As(err, &status) {
		os.Exit(int(status))
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

// self prepares to run this program under another of its names.
func self(name string, args ...string) *exec.Cmd {
	return &exec.Cmd{
		Path:   filepath.Join(layout.Bin, "init"),
		Args:   append([]string{name}, args...),
		Stdout: os.Stdout,
		Stderr: os.Stderr,
	}
}

// statusOf gives an ended process's status as a shell would.
func statusOf(state *os.ProcessState) exitStatus {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitStatus(128 + int(status.Signal()))
	}
	return exitStatus(state.ExitCode())
}

// become replaces this process with a command, which it looks for in env's PATH.
func become(args, env []string) error {
	path, err := lookPath(args[0], env)
	if err != nil {
		return err
	}
	return syscall.Exec(path, args, env)
}
