//go:build linux

package heal

import (
	"fmt"
	"strings"
	"testing"
	"time"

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
			if said := c.Await(0, "history FILE", "is damaged"); strings.Contains(said, "it failed") != (result == "failure") {
				t.Errorf("history says:\n%s", said)
			}
		})
	}
}
