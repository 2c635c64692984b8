//go:build linux

package ops

import (
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestAMemberIsOutForARepair(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(3))
	writer := c.StartWriter()
	m := c.Machine(c.awaitStatus(allVote).Leader)
	other := slices.DeleteFunc(c.Members(), func(other *testbed.Machine) bool { return other == m })[0]
	const why = "a-new-fan"
	isOut := func(status int) {
		t.Helper()
		said := c.Expect(3, "status FILE", why, "member start") + c.Expect(status, apply, why) +
			c.Expect(3, "status FILE --json", `"reason": "`+why+`"`)
		if strings.Contains(said, "reset") || m.IsOn() && m.Run("systemctl", "is-active", "etcd-member").Status == 0 {
			t.Fatal("the member runs, or a reset is advised")
		}
	}

	c.Expect(2, "member stop FILE "+m.Name+" --yes", "--reason")
	c.Expect(1, "member stop FILE "+m.Name+" --reason "+why, "not confirmed")
	c.Expect(0, "member stop FILE "+m.Name+" --yes --reason "+why, "transferred leadership", "the fault tolerance is 0")
	c.Expect(1, "member stop FILE "+other.Name+" --yes --reason more", "would cost the quorum", "member start")
	isOut(0)
	c.Expect(0, "backup FILE --to saved.db")
	c.Expect(0, "restore FILE --from saved.db --dry-run", "this starts "+m.Name+" again", why)
	if granted, reply := other.AskFleetLock(testbed.PreReboot); granted || !strings.Contains(reply, why) {
		t.Fatalf("another member's agent answers: %s", reply)
	}

	t.Log("its machine is off, and misses an apply")
	c.powerOff(m)
	c.Render(testbed.Config(3, "network: {firewall: false}"))
	isOut(1)

	t.Log("neither a boot nor systemctl starts it")
	c.powerOnAgain(m)
	c.Eventually("its units", func() error {
		m.Run("systemctl", "start", "etcd-member")
		return testbed.Lacks(m.Journal(), why)
	})
	c.Await(3, "status FILE", "to bring it back")
	c.Expect(0, "member start FILE "+m.Name, m.Name+" votes", "it has missed an apply")
	// That is how a stopped member is left that was started by hand.
	m.MustRun("systemctl", "disable", "etcd-member")
	restarted := c.restarts(c.Members()...)
	c.Expect(0, "member start FILE "+m.Name)
	restarted()
	m.MustRun("systemctl", "is-enabled", "etcd-member")
	c.Expect(0, apply)

	t.Log("it is an ordinary member again, also after a stop that fails, and one that is killed")
	m.Hook("systemctl", `[[ $1 = disable ]] && exit 1; real "$@"`)
	stop := "member stop FILE " + m.Name + " --yes --reason " + why
	c.Expect(1, stop, "retire failed")
	m.Hook("systemctl", `[[ $1 = disable ]] && touch /run/paused && sleep 600; real "$@"`)
	killed := c.From.Command("etcdgen", testbed.Words(stop)...)
	must.Succeed(t, killed.Start())
	c.awaitFile(m, "/run/paused")
	must.Succeed(t, killed.Process.Kill())
	_ = killed.Wait() // it was killed
	m.Hook("systemctl", "")
	c.powerOff(m)
	// Not by the reason, which an agent's last refusal has until Zincati asks again.
	if said := c.Expect(3, "status FILE"); strings.Contains(said, "member start") {
		t.Error("the stop is still on record")
	}
	c.powerOnAgain(m)
	c.awaitStatus(allVote)
	c.CheckWrites(writer, c.Members()...)
}
