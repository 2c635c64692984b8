//go:build !linux

package netlab

import (
	"errors"
	"flag"
	"os"
	"os/exec"
)

// Main runs the tests and exits. Those that need namespaces skip.
func Main(m interface{ Run() int }) {
	flag.Parse()
	notIsolated = "only Linux has them"
	os.Exit(m.Run())
}

func unshare(*exec.Cmd) {}

func inNetwork(string, func() error) error { return errors.ErrUnsupported }
