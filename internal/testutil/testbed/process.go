//go:build linux

package testbed

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
)

// AgentProcess is the machine's agent, by the test's own process number; nil if none runs.
func (m *Machine) AgentProcess() *os.Process { return m.findProcess("exe", member.AgentProgram) }

// ProcessWithFile is a process that has the machine's file open; nil if none has.
func (m *Machine) ProcessWithFile(path string) *os.Process { return m.findProcess("fd/*", path) }

// findProcess looks for a link to the machine's file among those that match pattern in each /proc/PID.
func (m *Machine) findProcess(pattern, path string) *os.Process {
	file, err := os.Stat(m.Path(path))
	links, _ := filepath.Glob("/proc/[0-9]*/" + pattern)
	for _, link := range links {
		if target, _ := os.Stat(link); err == nil && os.SameFile(file, target) {
			pid, _ := strconv.Atoi(strings.Split(link, "/")[2])
			process, _ := os.FindProcess(pid) // it cannot fail on Linux
			return process
		}
	}
	return nil
}
