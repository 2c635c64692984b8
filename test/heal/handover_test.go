//go:build linux

package heal

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// Only the leader's agent knows of the difference at first hand, and a Flatcar member asks again in each round.
func TestAKnownDifferenceHoldsARebootBackWhileAnotherAgentTakesOver(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := boot(testbed.New(t, testbed.Config(3, "etcd: {version: 3.6.17}", "os: flatcar")))
	first, corrupt, sound := c.roles()
	c.rot(corrupt, canaryValue, rotten)
	c.compareNow()
	c.Eventually("the difference to be known", func() error {
		leader, _, _ := c.roles()
		return testbed.Lacks(c.agent(leader, member.AgentStatusPath), `"differing":["`+corrupt.Name)
	})
	sound.WriteFile(member.RebootRequired, "", 0o644)
	sound.WaitForJournal("the data of " + corrupt.Name + " differs")

	for _, step := range []struct {
		what string
		do   func()
	}{
		{"a change of leader", func() { c.makeLeader(sound) }},
		{"a change back", func() { c.makeLeader(first) }},
		{"a second change to it", func() { c.makeLeader(sound) }},
		{"a restart of the leader's agent", func() { sound.MustRun("systemctl", "restart", "etcd-agent") }},
	} {
		step.do()
		time.Sleep(12 * time.Second) // for two of the agents' rounds
		if testbed.Lacks(sound.AllJournals(), "the machine may reboot") == nil {
			t.Fatalf("it may reboot after %s", step.what)
		}
	}
}

// A large database is compared only for a reason, and the agent that had one has lost it.
func TestADifferenceInALargeDatabaseOutlastsARestartOfTheLeadersAgent(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := start(t, 3, "3.6.17", "os: flatcar")
	_, corrupt, _ := c.roles()
	c.rotUntilKnown(corrupt)
	for i := range health.HashLimit >> 20 {
		c.put(fmt.Sprint("large/", i), strings.Repeat("x", 1<<20))
	}
	leader, _, _ := c.roles()
	leader.WriteFile(member.RebootRequired, "", 0o644)
	leader.WaitForJournal("the data of " + corrupt.Name + " differs")

	leader.MustRun("systemctl", "restart", "etcd-agent")
	time.Sleep(12 * time.Second) // for two of the agents' rounds
	if testbed.Lacks(leader.AllJournals(), "the machine may reboot") == nil {
		t.Fatal("it may reboot")
	}
	c.Eventually("the difference to be known again", c.knowsToDiffer(corrupt))
}
