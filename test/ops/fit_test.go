//go:build linux

package ops

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestALiveMemberIsNotGivenWhatItsDataCannotTake(t *testing.T) {
	t.Parallel()
	config := func(etcd string) string {
		return strings.Replace(testbed.Config(1, "    ip: 10.20.0.11", "    mac: 52:54:00:00:00:01", "dataDisk: /dev/vdb",
			"certs: {delivery: embedded}", "pxe: {url: 'http://10.20.0.2:8080', version: '1'}", "etcd: {"+etcd+"}"),
			"vultr", "metal", 1)
	}
	c := start(t, config("version: 3.6.17"))
	m := c.Members()[0]
	for i := range 3 {
		c.Eventually("a large value", func() error { return put(m, fmt.Sprint("large", i), strings.Repeat("x", 1<<20)) })
	}
	const lowQuota = "version: 3.6.17, options: {quota-backend-bytes: 2097152}"

	t.Log("the size of a stopped member's database is read on its machine")
	m.MustRun("systemctl", "restart", "etcd-member") // etcd's size leaves out what it has not yet committed
	size := health.Size(c.awaitStatus("voter").Members[0].DBSize)
	m.MustRun("systemctl", "stop", "etcd-member")
	c.Render(config(lowQuota))
	c.Expect(1, apply, "the database of etcd-1 takes "+size, "a quota of 2.0 MiB would stop all writes")

	for etcd, reason := range map[string]string{lowQuota: "is too low", "version: 3.5.36": "would be a downgrade"} {
		c.Render(config(etcd))
		testbed.PowerOff(m)
		m.WipeSystemDisk()
		m.UserData = nil
		testbed.PowerOn(m)
		m.WaitForJournal(reason)
		c.Eventually("a write", func() error { return put(m, "small", "x") })
		c.Expect(0, "status FILE", "the cluster cannot take etcd.")
	}
}
