//go:build linux

package heal

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestApplyKeepsOldDataDuringAPauseOrADifference(t *testing.T) {
	t.Parallel()
	c := start(t, 3, "3.6.17")
	_, m, _ := c.roles()
	const dir = member.StateDir + "/aside-old"
	setAsideLongAgo := func() { m.MustRun("sh", "-c", `mkdir -p $0/member && touch -d '31 days ago' $0/noticed`, dir) }
	// Each strategy gives apply something to change, and none needs an agent.
	applyDeletes := func(strategy string) bool {
		c.Render(testbed.Config(3, "etcd: {version: 3.6.17}", "maintenance: {defrag: off}", "updates: {strategy: "+strategy+"}"))
		c.Expect(0, "apply FILE --yes", "applied")
		return testbed.Lacks(m.Run("ls", member.StateDir).Stdout, "aside-old") != nil
	}

	c.Expect(0, "maintenance pause FILE")
	setAsideLongAgo()
	if applyDeletes("staggered") {
		t.Error("it is deleted during a pause")
	}

	// The pause outlasts the agents.
	if err := testbed.Lacks(c.Expect(0, "status FILE"), "paused"); err != nil {
		t.Error(err)
	}
	if applyDeletes("off") {
		t.Error("it is deleted during a pause that no agent is left to heed")
	}
	c.Expect(0, "maintenance resume FILE", "resumed")

	setAsideLongAgo()
	c.rot(m, canaryValue, rotten)
	c.Expect(3, "status FILE", "differs")
	if applyDeletes("staggered") {
		t.Error("it is deleted while a member's data differs")
	}

	c.rot(m, rotten, canaryValue)
	setAsideLongAgo()
	if !applyDeletes("off") {
		t.Error("it stays in a healthy cluster")
	}
}

func TestAPauseThatHasEndedKeepsNoOldDataWhereTheAgentsDoNoMaintenance(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := start(t, 3, "3.6.17")
	m := c.Members()[2]
	const dir = member.StateDir + "/aside-old"
	c.Expect(0, "maintenance pause FILE")
	c.Render(testbed.Config(3, "etcd: {version: 3.6.17}", "maintenance: {defrag: off}", "updates: {strategy: off}",
		"agent: {metricsPort: 2382}"))
	c.Expect(0, "apply FILE --yes", "applied")
	m.MustRun("sh", "-c", `mkdir -p $0/member && touch -d '31 days ago' $0/noticed`, dir)
	testbed.PowerOff(m)
	c.Expect(0, "maintenance resume FILE")
	testbed.PowerOn(m)
	c.Await(0, "history FILE", dir+" was set aside")
}
