//go:build linux

package testbed

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
)

// The requests of the FleetLock protocol.
const (
	PreReboot   = "v1/pre-reboot"
	SteadyState = "v1/steady-state"
)

var zincatiURL = regexp.MustCompile(`(?m)^base_url = "(.*)"$`)

// AskFleetLock sends a request as Zincati does, to the server that Zincati's config names.
// Anything but a 2xx status is a no.
func (m *Machine) AskFleetLock(request string) (granted bool, reply string) {
	m.t.Helper()
	base := zincatiURL.FindStringSubmatch(m.ReadFile(member.ZincatiConfig))
	if base == nil {
		return false, "Zincati has no FleetLock server"
	}
	const body = "{\n  \"client_params\": {\n    \"id\": \"c988d2509fdf4cdcbed39037c56406fb\",\n" +
		"    \"group\": \"default\"\n  }\n}"
	result := m.Run("curl", "-sS", "--fail-with-body", "-H", "fleet-lock-protocol: true", "-H", "Content-Type:",
		"--data-binary", body, base[1]+request)
	return result.Status == 0, strings.TrimSpace(result.Stdout + result.Stderr)
}

// AgentProcess is the machine's agent, by the test's own process number; nil if none runs.
func (m *Machine) AgentProcess() *os.Process {
	program, err := os.Stat(m.Path(member.AgentProgram))
	links, _ := filepath.Glob("/proc/[0-9]*/exe")
	for _, link := range links {
		if running, _ := os.Stat(link); err == nil && os.SameFile(program, running) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
			process, _ := os.FindProcess(pid) // it cannot fail on Linux
			return process
		}
	}
	return nil
}
