//go:build linux

package clients

import (
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestALiveMemberWithEmbeddedKeysKeepsItsRevocationsOverAReboot(t *testing.T) {
	t.Parallel()
	config := func(clients string) string {
		return strings.Replace(testbed.Config(1, "    ip: 10.20.0.11", "    mac: 52:54:00:00:00:01", "dataDisk: /dev/vdb",
			testbed.Embedded, "pxe: {url: 'http://10.20.0.2:8080', version: '1'}", "clients: ["+clients+"]"), "vultr", "metal", 1)
	}
	c := start(t, config("{name: app}, {name: gone}"))
	m, gone := c.Members()[0], c.credentials("gone")
	c.Expect(0, apply)
	c.Render(config("{name: app}"))
	c.Expect(0, apply, "revoke the client gone")

	c.Render(config("{name: app}"))
	testbed.PowerOff(m)
	m.WipeSystemDisk()
	m.UserData = nil
	testbed.PowerOn(m)
	c.wantRefused(c.credentials("app"), gone)
}
