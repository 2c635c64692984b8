//go:build linux

package heal

import (
	"context"
	"fmt"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/clusterlock"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

func TestAPauseThatHasEndedDoesNotLiveOnBesideAnEtcdThatIsDown(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := startSmall(t, 3, "3.6.17")
	serving, broken := c.Members()[0], c.Members()[2]
	c.Expect(0, "maintenance pause FILE")
	c.damage(broken, testbed.Database, 0)
	testbed.PowerOff(broken)
	c.Expect(0, "maintenance resume FILE", "resumed")
	testbed.PowerOn(broken)
	// By then its agent has its private address, where the others ask it.
	broken.WaitForJournal("etcd-agent", "refuses the connection")

	c.fillQuota(serving)
	c.endBurst()
	c.put("after", "the burst")
}

func (c cluster) fillQuota(m *testbed.Machine) {
	c.T.Helper()
	n := 0
	c.ask(m, "the alarm", func(ctx context.Context, client *clientv3.Client) (err error) {
		for ; err == nil; n++ {
			_, err = client.Put(ctx, fmt.Sprint("burst/", n), strings.Repeat("x", 512<<10))
		}
		return testbed.Lacks(err.Error(), rpctypes.ErrNoSpace.Error())
	})
}

func TestAMemberThatHasLostTheEndOfAPauseIsRepaired(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := start(t, 3, "3.6.17")
	leader, m, _ := c.roles()
	c.awaitWitnesses()
	c.Expect(0, "maintenance pause FILE")
	m.MustRun("systemctl", "stop", "etcd-agent")
	c.ask(leader, "the end of the pause", func(ctx context.Context, client *clientv3.Client) error {
		return clusterlock.EndPause(ctx, client)
	})
	c.ask(m, "the write", hasKey(canary))
	m.LoseLastWrite()
	c.ask(m, "the pause", hasKey(member.AgentKeys+"maintenance/pause"))
	c.compareNow()
	c.awaitRepair(m)
}
