//go:build linux

package ops

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

const withLock = "updates: {strategy: lock}"

func startWithAgents(t testing.TB, config string) cluster {
	bed := testbed.New(t, config)
	c := cluster{bed.Console()}
	testbed.PowerOn(c.Members()...)
	c.Expect(0, apply+" --wait 3m", "as the agent")
	return c
}

// askAll has the machines ask to reboot at the same moment, and returns those that may.
func askAll(machines []*testbed.Machine) (granted []*testbed.Machine) {
	var wg sync.WaitGroup
	var mu sync.Mutex
	for _, m := range machines {
		wg.Go(func() {
			if yes, _ := m.AskFleetLock(testbed.PreReboot); yes {
				mu.Lock()
				defer mu.Unlock()
				granted = append(granted, m)
			}
		})
	}
	wg.Wait()
	return granted
}

func (c cluster) awaitConsent(m *testbed.Machine) {
	c.T.Helper()
	c.Eventually(m.Name+" to be allowed a reboot", func() error {
		if granted, reply := m.AskFleetLock(testbed.PreReboot); !granted {
			return errors.New(reply)
		}
		return nil
	})
}

// wantRefusal waits only for the reason: a yes fails the test at once.
func (c cluster) wantRefusal(m *testbed.Machine, reason string) {
	c.T.Helper()
	c.Eventually(m.Name+" to be refused", func() error {
		granted, reply := m.AskFleetLock(testbed.PreReboot)
		if granted {
			c.T.Fatalf("%s may reboot, want %q", m.Name, reason)
		}
		if testbed.Lacks(reply, reason) != nil {
			return errors.New(reply)
		}
		return nil
	})
}

func (c cluster) callOff(m *testbed.Machine) {
	c.T.Helper()
	if released, reply := m.AskFleetLock(testbed.SteadyState); !released {
		c.T.Fatal(reply)
	}
}

func shutDown(m *testbed.Machine) {
	m.MustRun("systemctl", "stop", "etcd-member")
	testbed.PowerOff(m)
}

func without(all []*testbed.Machine, one *testbed.Machine) []*testbed.Machine {
	return slices.DeleteFunc(slices.Clone(all), func(m *testbed.Machine) bool { return m == one })
}

// wantAllServe gives a member no time to start, only to answer.
func (c cluster) wantAllServe() {
	c.T.Helper()
	for _, m := range c.Members() {
		err := m.Ask(func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.Get(ctx, "any")
			return err
		})
		if err != nil {
			c.T.Fatalf("a reboot was allowed while %s does not serve: %v", m.Name, err)
		}
	}
}

// rebootAll is one round of updates, in which every machine keeps asking. disturb runs between the steps.
func (c cluster) rebootAll(disturb func()) {
	c.T.Helper()
	for waiting := c.Members(); len(waiting) > 0; {
		var granted []*testbed.Machine
		c.Eventually("a reboot to be allowed", func() error {
			if granted = askAll(waiting); len(granted) == 0 {
				return errors.New("none is")
			}
			return nil
		})
		c.wantAllServe()
		m := granted[0]
		waiting = without(waiting, m)
		disturb()
		if granted = append(granted, askAll(waiting)...); len(granted) > 1 {
			c.T.Fatalf("%s and %s may both reboot", m.Name, granted[1].Name)
		}
		shutDown(m)
		disturb()
		if granted := askAll(waiting); len(granted) > 0 {
			c.T.Fatalf("%s may reboot while %s is down", granted[0].Name, m.Name)
		}
		testbed.PowerOn(m)
	}
}

func TestMembersRebootOneAtATime(t *testing.T) {
	t.Parallel()
	for _, size := range []int{3, 5} {
		t.Run(fmt.Sprint(size, " members"), func(t *testing.T) {
			testbed.OnlyInSoak(t, size > 3)
			t.Parallel()
			c := startWithAgents(t, testbed.Config(size))
			writer := c.StartWriter()
			dice := rand.New(rand.NewPCG(uint64(size), 0))
			kills := 0
			killAnAgent := func() {
				if agent := c.Members()[dice.IntN(size)].AgentProcess(); agent != nil && agent.Kill() == nil {
					kills++
				}
			}
			c.rebootAll(func() {})
			c.rebootAll(killAnAgent)
			if kills == 0 {
				t.Error("no agent was killed")
			}
			c.WaitForWrite(writer)
			c.CheckWrites(writer, c.Members()...)
		})
	}
}

func TestNobodyRebootsUnlessTheClusterCanSpareIt(t *testing.T) {
	t.Parallel()
	c := startWithAgents(t, embedded(3, withLock))
	first, second, third := c.three()
	writer := c.StartWriter()

	t.Log("a member is stopped, and then cut off")
	third.MustRun("systemctl", "stop", "etcd-member")
	c.wantRefusal(first, "etcd-3 does not serve")
	c.wantRefusal(third, "this member does not serve")
	c.Partition(third)
	third.MustRun("systemctl", "start", "etcd-member")
	c.wantRefusal(second, "etcd-3 does not serve")
	c.wantRefusal(third, "this member does not serve")
	c.Heal()

	t.Log("the leader hands over, and a pause takes the yes back")
	leader := c.Machine(c.awaitStatus(allVote).Leader)
	c.awaitConsent(leader)
	if now := c.awaitStatus(allVote).Leader; now == leader.Name {
		t.Errorf("%s still leads", now)
	}
	c.Expect(0, "status FILE --json", `"holder": "`+leader.Name, `"reason": "reboot"`, `"agent": "running"`)
	c.Expect(0, "maintenance pause FILE", "may still go down")
	c.wantRefusal(leader, "is paused by")
	c.Expect(1, "maintenance resume FILE", "may be about to go down", "not confirmed")
	c.callOff(leader)
	c.Expect(0, "status FILE", "automatic maintenance is paused")
	c.Expect(0, "maintenance resume FILE")

	t.Log("a member never returns")
	c.awaitConsent(third)
	c.Expect(0, "backup FILE --to held.db")
	c.powerOff(third)
	c.wantRefusal(first, "etcd-3 holds the maintenance lock for a reboot")
	c.Expect(3, "status FILE", "etcd-3 holds the maintenance lock for a reboot since", "etcd-3 has not come back")

	t.Log("its replacement has a new ID, and no agent until the next apply")
	testbed.Wipe(third)
	c.powerOnAgain(third)
	c.awaitStatus(allVote)
	c.Expect(0, "status FILE", "etcd-3 has no agent, so it does not reboot for updates")
	c.awaitConsent(first)
	c.Expect(0, "maintenance resume FILE --yes", "freed the maintenance lock of etcd-1")
	c.CheckWrites(writer, c.Members()...)
	writer.Stop()

	t.Log("a restore brings the old hold back")
	c.Expect(0, "restore FILE --from held.db --yes")
	c.awaitConsent(second)
}

func TestApplyAndRebootsKeepApart(t *testing.T) {
	t.Parallel()
	c := start(t, withoutAgents(3))
	first, second, third := c.three()
	c.Render(testbed.Config(3, withLock))
	c.Expect(0, "status FILE", "etcd-1 still reboots in its own window")
	c.Expect(0, apply, "as the agent")
	c.Expect(0, apply, nothingToDo)

	t.Log("apply waits for a reboot, even from a file that has dropped the lock")
	c.awaitConsent(first)
	restarted := c.restarts(first, second, third)
	c.Render(withoutAgents(3, "agent: {}", "etcd: {options: {snapshot-count: 5000}}"))
	c.Expect(1, apply+" --timeout 5s", "etcd-1 holds the maintenance lock", "maintenance resume")
	c.Expect(1, "defrag FILE --no-compact --yes --timeout 2s", "etcd-1 holds the maintenance lock")
	restarted()

	t.Log("it repairs the holder")
	c.Render(testbed.Config(3, withLock))
	first.MustRun("systemctl", "stop", "etcd-member")
	c.Expect(0, apply, "start etcd, which is stopped")
	c.callOff(first)

	t.Log("a reboot waits for apply, but not for one that was killed")
	c.Render(testbed.Config(3, withLock, "etcd: {options: {snapshot-count: 5000}}"))
	for _, m := range c.Members() {
		m.Hook("mv", `[[ $* = *etcd.env* ]] && while [[ ! -e /run/go-on ]]; do touch /run/stuck; sleep 0.2; done; real "$@"`)
	}
	run := c.From.Command("etcdgen", testbed.Words(apply)...)
	must.Succeed(t, run.Start())
	var idle *testbed.Machine
	c.Eventually("apply to reach a member", func() error {
		if i := slices.IndexFunc(c.Members(), func(m *testbed.Machine) bool { return m.Exists("/run/stuck") }); i >= 0 {
			idle = c.Members()[(i+1)%3]
			return nil
		}
		return errors.New("it has not")
	})
	c.wantRefusal(idle, "etcdgen apply (")
	c.Expect(0, "status FILE --json", `"reason": "command"`)
	must.Succeed(t, run.Process.Kill())
	_ = run.Wait()
	for _, m := range c.Members() {
		m.WriteFile("/run/go-on", "", 0o644)
	}
	c.awaitConsent(idle)

	t.Log("the holder can be removed")
	c.Expect(0, "member remove FILE "+idle.Name+" --yes --timeout 1m")
	if said := c.Expect(3, "status FILE"); testbed.Lacks(said, "holds the maintenance lock") == nil {
		t.Error("the removed member still holds the lock")
	}
}

func TestFlatcarRebootsWithinItsWindow(t *testing.T) {
	t.Parallel()
	config := func(fromNow time.Duration) string {
		opens := time.Now().UTC().Add(fromNow)
		return embedded(1, "os: flatcar", "dataDisk: /dev/vdb", fmt.Sprintf("updates: {strategy: lock, window: %s-%s}",
			opens.Format("Mon 15:04"), opens.Add(3*time.Hour).Format("15:04")))
	}
	c := startWithAgents(t, config(2*time.Hour))
	m := c.Members()[0]
	must.Succeed(t, testbed.Lacks(m.ReadFile(member.LocksmithConfig), "REBOOT_STRATEGY=off"))
	m.Hook("systemctl", `[[ $1 = reboot ]] && exec touch /run/rebooting; real "$@"`)
	m.WriteFile(member.RebootRequired, "", 0o644)
	m.WaitForJournal("UTC is closed")
	restarted := c.restarts(m)
	if m.Exists("/run/rebooting") {
		t.Fatal("it reboots outside its window")
	}

	c.Render(config(-time.Hour))
	c.Expect(0, apply, "restart the agent")
	c.awaitFile(m, "/run/rebooting")
	restarted()

	t.Log("the agent is on the data disk, as a live boot needs")
	m.WipeSystemDisk()
	testbed.PowerOn(m)
	m.WaitForJournal("released the maintenance lock: it has rebooted")

	c.Render(embedded(1, "os: flatcar", "dataDisk: /dev/vdb"))
	c.Expect(0, apply, "remove the agent")
	if m.Exists(member.AgentDir) || m.Exists(member.UnitDir+member.AgentUnit) || m.Exists("/run/rebooting") {
		t.Error("the agent has left files behind, or has rebooted again")
	}
	c.Expect(0, apply, nothingToDo)
}
