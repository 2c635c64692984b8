//go:build linux

package ops

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestAReinstallOnTheSameDataDiskUpgradesNothingUnasked(t *testing.T) {
	t.Parallel()
	at := func(etcd string) string { return withoutAgents(1, "dataDisk: /dev/vdb", "etcd: {"+etcd+"}") }
	c := start(t, at("version: 3.5.36"))
	m, writer := c.Members()[0], c.StartWriter()
	m.WaitForJournal("set initial cluster version")
	c.WaitForWrite(writer)
	c.Render(at(""))
	reinstall := func() {
		m.MustRun("systemctl", "stop", "etcd-member")
		m.WipeSystemDisk()
		m.UserData = nil
		testbed.PowerOn(m)
	}
	check := func(when string) {
		t.Helper()
		if got := c.awaitStatus("voter").Members[0].Version; got != "3.5.36" {
			t.Fatalf("the file names no version, and %s the member went from 3.5.36 to %s", when, got)
		}
	}

	reinstall()
	c.Expect(0, apply+" --wait 2m")
	check("in an apply")

	reinstall()
	m.WaitForJournal("no certificates")
	c.killAt(moment{program: "systemctl", argument: "restart etcd-member", sudden: true}, m.Name, func() {
		check("between its keys and its restart")
	})
	m.MustRun("systemctl", "stop", "etcd-member")
	c.Expect(0, apply)
	check("after an apply that was cut off")
	c.CheckWrites(writer, m)
}
