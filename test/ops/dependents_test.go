//go:build linux

package ops

import (
	"fmt"
	"testing"
)

func TestUnitsThatStopAlongWithAnotherComeBack(t *testing.T) {
	t.Parallel()
	const network = "static: {}, advertise: ip"
	c := start(t, metal(network, 11))
	m := c.Machine("etcd-1")
	m.Hook("nmcli", nmcli)
	partOf := func(name, other string) string {
		const unit = `    - {name: %s, enabled: true, contents: "[Unit]\nPartOf=%s\n[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target"}`
		return fmt.Sprintf(unit, name, other) + "\n"
	}
	parts := partOf("exporter.service", "etcd-member.service") + partOf("helper.service", "greeter.service")
	wantActive := func(unit, when string) {
		t.Helper()
		if m.Run("sh", "-c", "for i in 1 2 3 4 5; do systemctl is-active "+unit+" | grep -qx active && exit; sleep 1; done; false").Status != 0 {
			t.Errorf("%s does not run after %s", unit, when)
		}
	}
	c.saveButane(greeter("old", keepsRunning) + parts)
	c.Render(metal(network, 11) + withButane)
	c.Expect(0, apply)

	c.saveButane("systemd:\n  units:\n" + parts + `    - {name: zero.service, enabled: true, contents: "[Service]\nExecStart=false\n[Install]\nWantedBy=multi-user.target"}`)
	c.Expect(1, apply, "has its earlier files again")
	wantActive("helper", "a rollback")

	c.saveButane(greeter("old", keepsRunning) + parts)
	c.Render(metal("static: {mtu: 1400}, advertise: ip", 11) + withButane)
	c.Expect(0, apply, "activate the network settings")
	wantActive("exporter", "a change of the network")

	c.saveButane("systemd:\n  units:\n" + parts)
	c.Expect(0, apply)
	c.wantOutput(m, "systemctl is-active helper", "inactive")
}
