//go:build linux

package ops

import (
	"errors"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// Release 1's script waits forever on Flatcar, whose bash has no /dev/tcp.
func TestApplyStartsAFlatcarClusterThatRelease1LeftWaiting(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Config(3, "os: flatcar", jump))
	c := cluster{bed.ConsoleOn(bed.Outsider())}
	for _, m := range c.Members() {
		m.ProvisionRelease1()
		testbed.PowerOn(m)
		c.awaitFile(m, "/run/etcd-member/ca")
	}
	c.awaitStatus("unhealthy unhealthy unhealthy", "refuses the connection")

	c.Expect(0, apply, "write /opt/bin/etcd-member")
	if r := c.awaitStatus(allVote); r.Via != "ssh" {
		t.Errorf("the route is %s", r.Via)
	}
	c.Expect(0, apply, nothingToDo)
}

func TestTheSSHRouteReachesIPv6Members(t *testing.T) {
	t.Parallel()
	config := "name: test\nos: flatcar\ndomain: " + testbed.Domain + "\n" + jump +
		"\nmembers: [{name: etcd-1, ip: '" + testbed.PrivateIP(11, true).String() + "'}]\n"
	c := start(t, config)
	outside := c.on(c.Outsider())
	outside.Expect(0, "status FILE --via ssh --timeout 2m")

	// apply dials the address that the member listens on, and status its name.
	c.Render(config + "etcd: {options: {snapshot-count: 5000}}\n")
	outside.Expect(0, apply+" --via ssh", "restarting")
}

func TestApplyTurnsFlatcarUpdatesBackOn(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Config(1, "os: flatcar", "updates: {strategy: 'off'}"))
	c, m := cluster{bed.Console()}, bed.Members()[0]
	m.Provision()
	// Like the real locksmithd, this one exits at once while updates are off.
	m.WriteFile("/opt/bin/locksmithd",
		"#!/bin/bash\necho \"strategy $REBOOT_STRATEGY\"\n[[ $REBOOT_STRATEGY = off ]] || exec sleep infinity\n", 0o755)
	m.WriteFile("/etc/systemd/system/locksmithd.service",
		"[Service]\nEnvironmentFile=/etc/flatcar/update.conf\nExecStart=/opt/bin/locksmithd\n", 0o644)
	testbed.PowerOn(m)
	m.MustRun("systemctl", "start", "locksmithd")
	m.WaitForJournal("locksmithd.service: strategy off")
	bed.Boot()

	c.Render(testbed.Config(1, "os: flatcar"))
	c.Expect(0, apply, "write /etc/flatcar/update.conf")
	c.Eventually("locksmithd to run with reboots on", func() error {
		if m.Run("systemctl", "is-active", "locksmithd").Status != 0 || !strings.Contains(m.Journal(), "strategy reboot") {
			return errors.New("it does not")
		}
		return nil
	})
}
