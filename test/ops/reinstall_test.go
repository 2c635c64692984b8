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
	m.MustRun("systemctl", "stop", "etcd-member")

	c.Render(at(""))
	m.WipeSystemDisk()
	m.UserData = nil
	testbed.PowerOn(m)
	c.Expect(0, apply+" --wait 2m")
	if got := c.awaitStatus("voter").Members[0].Version; got != "3.5.36" {
		t.Errorf("the file names no version, and the member went from 3.5.36 to %s", got)
	}
	c.CheckWrites(writer, m)
}
