//go:build linux

package testbed

import (
	"regexp"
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
