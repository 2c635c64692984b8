//go:build linux

package testbed

import (
	"strings"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

// setupOEM is what the unit of that name does on GCP. Its file is elsewhere, since /usr is the test machine's.
const setupOEM = `[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=-/usr/bin/ln -sf /etc/gce-hosts /etc/hosts
`

// finishLikeFlatcar adds what Flatcar does after Ignition.
func (m *Machine) finishLikeFlatcar() {
	m.t.Helper()
	m.WriteFile("/etc/ssh/sshd_config",
		strings.Replace(m.ReadFile("/etc/ssh/sshd_config"), "authorized_keys.d/ignition", "authorized_keys", 1), 0o644)
	if m.Exists("/home/core/.ssh/authorized_keys.d") {
		must.Succeed(m.t, layout.UpdateSSHKeys(m.Path("/home/core/.ssh")))
	}
	if m.bed.Cluster.Platform == "gcp" {
		m.WriteFile("/etc/gce-hosts", metadataHost+" metadata.google.internal\n"+localHosts, 0o644)
		m.WriteFile(unitDir+"setup-oem.service", setupOEM, 0o644)
		m.link(unitDir+"setup-oem.service", unitDir+"multi-user.target.wants/setup-oem.service")
	}
}
