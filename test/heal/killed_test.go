//go:build linux

package heal

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestTheRecordHasTheOutcomeOfARepairWhoseAgentIsKilled(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	for result, then := range map[string]string{"failure": "exit 1", "success": ":"} {
		t.Run(result, func(t *testing.T) {
			t.Parallel()
			c := start(t, 3, "3.6.17")
			_, victim, _ := c.roles()
			victim.Hook("mv", fmt.Sprintf(`if [[ $1 == %s ]]; then
				touch /run/has-begun; until [[ -e /run/may-end ]]; do sleep 1; done; %s
			fi; real "$@"`, member.EtcdData, then))
			c.damage(victim, testbed.Database, 0)
			c.Eventually("the repair to begin", func() error { return testbed.Lacks(victim.Run("ls", "/run").Stdout, "has-begun") })
			must.Succeed(t, victim.AgentProcess().Kill())
			time.Sleep(12 * time.Second) // for the next agent to start, and to have a round
			victim.WriteFile("/run/may-end", "", 0o644)
			for _, m := range c.Members() {
				c.Eventually(m.Name+" to know the outcome", func() error {
					return testbed.Lacks(c.agent(m, "/metrics"), `result="`+result+`",target="`+victim.Name)
				})
			}
			if said := c.Await(0, "history FILE", "is damaged"); strings.Contains(said, member.Unfinished) != (result == "failure") {
				t.Errorf("history says:\n%s", said)
			}
		})
	}
}

func TestHistoryHasADefragmentationWhoseAgentIsKilled(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := startSmall(t, 1, "3.6.17")
	m := c.Members()[0]
	m.MustRun("systemctl", "stop", "etcd-agent")
	c.ask(m, "the alarm", func(ctx context.Context, client *clientv3.Client) (err error) {
		for n := 0; err == nil; n++ {
			_, err = client.Put(ctx, fmt.Sprint("burst/", n), strings.Repeat("x", 512<<10))
		}
		return testbed.Lacks(err.Error(), rpctypes.ErrNoSpace.Error())
	})
	m.Hook("flock", `until [[ -e /run/may-lock ]]; do sleep 0.1; done; real "$@"`)
	m.MustRun("systemctl", "restart", member.MaintenanceUnit)
	m.MustRun("systemctl", "start", "etcd-agent")
	c.Eventually("the agent", func() error { return testbed.Lacks(c.agent(m, "/metrics"), "etcdgen_agent_info") })
	agent := m.AgentProcess()
	m.WriteFile("/run/may-lock", "", 0o644)
	for deadline := time.Now().Add(time.Minute); c.defragmentations() == 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	must.Succeed(t, agent.Kill())
	m.MustRun("systemctl", "stop", "etcd-agent")
	c.Expect(0, "history FILE", "\ndefrag ")
}

func TestHistoryHasADeletionWhoseAgentIsStopped(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := startSmall(t, 1, "3.6.17")
	m, dir := c.Members()[0], member.StateDir+"/aside-old"
	m.MustRun("systemctl", "stop", "etcd-agent")
	m.MustRun("sh", "-c", `mkdir -p $0/member && touch -d '31 days ago' $0/noticed`, dir)
	m.Hook("rm", `if [[ $* == *aside-old ]]; then touch /run/has-begun; until [[ -e /run/may-end ]]; do sleep 0.1; done; fi; real "$@"`)
	m.MustRun("systemctl", "restart", member.MaintenanceUnit)
	m.MustRun("systemctl", "start", "etcd-agent")
	c.Eventually("the deletion to begin", func() error { return testbed.Lacks(m.Run("ls", "/run").Stdout, "has-begun") })
	m.MustRun("sh", "-c", `(sleep 3; touch /run/may-end) & systemctl stop etcd-agent; wait; flock /run/etcdgen/lock test ! -e $0`, dir)
	c.Expect(0, "history FILE", dir+" was set aside")
}
