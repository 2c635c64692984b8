//go:build !linux

package foreground

import "os/exec"

// Only Linux can tell a program that its parent was killed.
func endWithParent(*exec.Cmd) {}
