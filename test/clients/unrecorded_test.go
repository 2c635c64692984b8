//go:build linux

package clients

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestARemovedMemberThatNoRenderRecordedIsRevoked(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(1, testbed.Embedded))
	c.Expect(0, apply)

	t.Log("it joins from a config that left no record, as those of terraform and serve do")
	c.Operator.MustRun("sh", "-ec", "mkdir before; cp -a cluster.lock out before")
	c.Render(testbed.Config(2, testbed.Embedded))
	peer := c.memberCredentials("etcd-2", "peer")
	testbed.PowerOn(c.Machine("etcd-2"))
	c.WaitForVoters(c.Members()...)
	c.Operator.MustRun("sh", "-ec", "rm -r out; cp -a before/* .")

	c.Render(testbed.Config(1, testbed.Embedded))
	c.Expect(0, "member remove cluster.yaml etcd-2 --yes", "its certificates work until")
	c.Expect(0, apply)
	c.wantRefused(c.credentials("admin"), peer)
}
