//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

// notFoundHandler is an exported function, which every bash below inherits.
const notFoundHandler = `BASH_FUNC_command_not_found_handle%%=() { echo "$1" >>` + layout.NotFound +
	`; echo "$0: $1: command not found" >&2; return 127; }`

// restrict makes env that of etcdgen's own code. On a member, that finds only
// the programs that the operating system ships. Other hosts pass the mark on.
func restrict(env []string) []string {
	env = slices.DeleteFunc(env, func(pair string) bool {
		return strings.HasPrefix(pair, "PATH=") || pair == notFoundHandler || pair == layout.Restricted+"=1"
	})
	env = append(env, layout.Restricted+"=1")
	if _, err := os.Stat(layout.Shipped); err != nil {
		return append(env, "PATH="+os.Getenv("PATH"))
	}
	return append(env, "PATH="+layout.RestrictedPath, notFoundHandler)
}

// inheritRestriction restricts env if this process was started by etcdgen's own code.
func inheritRestriction(env []string) []string {
	if os.Getenv(layout.Restricted) == "" {
		return env
	}
	return restrict(env)
}

func startEtcdgen(args []string) error {
	program := filepath.Join(layout.Bin, layout.Etcdgen)
	return syscall.Exec(program, append([]string{"etcdgen"}, args...), restrict(os.Environ()))
}

// loginShell tells etcdgen's logins from a test's own, by the variable that ssh has sent.
func loginShell(args []string) error {
	return syscall.Exec("/bin/bash", append([]string{"bash"}, args...), inheritRestriction(os.Environ()))
}

// lookPath finds a program in the PATH of env, and records one that etcdgen's own code lacks.
func lookPath(name string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	var path string
	for _, pair := range env {
		if value, ok := strings.CutPrefix(pair, "PATH="); ok {
			path = value
		}
	}
	for _, dir := range filepath.SplitList(path) {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return filepath.Join(dir, name), nil
		}
	}
	if path == layout.RestrictedPath {
		if log, err := os.OpenFile(layout.NotFound, os.O_WRONLY|os.O_APPEND, 0); err == nil {
			fmt.Fprintln(log, name)
			_ = log.Close() // the error below is the one that matters
		}
	}
	return "", fmt.Errorf("%s: command not found", name)
}
