//go:build linux

package backup

import (
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestASnapshotFollowsOnlyIfEveryMemberHasRestarted(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	members := c.Members()
	restart := func(wantSnapshots int, machines ...*testbed.Machine) {
		t.Helper()
		c.do(c.Client(), clientv3.OpPut("/key", "value"))
		c.awaitSafe()
		for _, m := range members {
			m.MustRun("systemctl", "stop", "etcd-agent")
		}
		for _, m := range machines {
			m.MustRun("systemctl", "restart", "etcd-member")
			c.WaitForVoters(members...)
		}
		members[0].MustRun("systemctl", "start", "etcd-agent")
		c.awaitSafe()
		if snapshots := c.objects("snapshots"); len(snapshots) != wantSnapshots {
			t.Fatalf("after %d restarts the snapshots are %v", len(machines), snapshots)
		}
	}
	restart(1, members[:2]...)
	restart(2, members...)
	c.Expect(0, verify)
}
