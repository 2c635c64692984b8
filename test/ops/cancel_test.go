//go:build linux

package ops

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// restoreUntilStop starts a restore, which waits to stop etcd on slow until /run/resume exists there.
func (c cluster) restoreUntilStop(from string, slow *testbed.Machine) *exec.Cmd {
	slow.Remove("/run/paused")
	slow.Remove("/run/resume")
	slow.Hook("systemctl", `[[ $1 = stop ]] && touch /run/paused && until [[ -e /run/resume ]]; do sleep .1; done
real "$@"`)
	run := c.From.Command("etcdgen", testbed.Words("restore FILE --yes --from "+from)...)
	must.Succeed(c.T, run.Start())
	c.awaitFile(slow, "/run/paused")
	return run
}

// killRestoreOnceHeld leaves the machines held, with their data in place.
func (c cluster) killRestoreOnceHeld(from string, slow *testbed.Machine, others ...*testbed.Machine) {
	run := c.restoreUntilStop(from, slow)
	for _, m := range others {
		c.awaitFile(m, member.HoldFile)
	}
	must.Succeed(c.T, run.Process.Kill())
	_ = run.Wait() // it was killed
	slow.WriteFile("/run/resume", "", 0o644)
	c.awaitFile(slow, member.HoldFile)
	slow.Hook("systemctl", "")
}

// startHeldByRestore gives three members that a killed restore of saved.db holds.
func startHeldByRestore(t *testing.T) cluster {
	c := start(t, testbed.Config(3))
	first, second, third := c.three()
	c.Expect(0, "backup FILE --to saved.db")
	c.killRestoreOnceHeld("saved.db", first, second, third)
	return c
}

func TestCancelNamesAnUnreachableMemberThatIsNotInTheFile(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(3))
	first, second, third := c.three()
	c.Expect(0, "backup FILE --to saved.db")
	c.Render(testbed.Config(1))
	c.killRestoreOnceHeld("saved.db", first, second, third)
	c.powerOff(third)
	c.Expect(0, "restore FILE --cancel --dry-run", "put back etcd-1, etcd-2", "etcd-3 cannot be reached")
}

func TestCancelLeavesAMemberThatAnEarlierRestoreHasAbandoned(t *testing.T) {
	t.Parallel()
	c := startHeldByRestore(t)
	first, second, third := c.three()
	c.powerOff(third)
	c.Expect(0, "restore FILE --from saved.db --yes --abandon etcd-3", "restored")
	c.killRestoreOnceHeld("saved.db --abandon etcd-3", first, second)
	c.powerOnAgain(third)
	said := c.Expect(0, "restore FILE --cancel", "put back etcd-1, etcd-2")
	if !third.Exists(member.HoldFile) {
		t.Errorf("etcd-3 was started on the data of the replaced cluster:\n%s", said)
	}
	c.Expect(0, "member reset FILE etcd-3 --yes")
	c.awaitStatus(allVote)
}

func TestCancelLeavesAnAbandonedMemberThatTheNextRestoreHasReached(t *testing.T) {
	t.Parallel()
	c := startHeldByRestore(t)
	first, second, third := c.three()
	c.powerOff(third)
	c.Expect(0, "restore FILE --from saved.db --yes --abandon etcd-3", "restored")
	c.powerOnAgain(third)
	c.killRestoreOnceHeld("saved.db", first, second, third)
	said := c.Expect(0, "restore FILE --cancel", "put back etcd-1, etcd-2")
	if !third.Exists(member.HoldFile) {
		t.Fatalf("etcd-3 was started on the data of the replaced cluster:\n%s", said)
	}
	c.Expect(0, "member reset FILE etcd-3 --yes")
	c.awaitStatus(allVote)
}

// startWithMovedMemberAbandoned gives a cluster that was restored from saved.db without etcd-3. That is back,
// and still held as if its data had moved.
func startWithMovedMemberAbandoned(t *testing.T) cluster {
	c := startHeldByRestore(t)
	first, second, third := c.three()
	for _, m := range []*testbed.Machine{first, second, third} {
		m.WriteFile(member.HoldFile, member.HeldForRestoredData.Text(), 0o644)
	}
	c.powerOff(third)
	c.Expect(0, "restore FILE --resume --yes --abandon etcd-3")
	c.Expect(0, "backup FILE --to later.db")
	c.powerOnAgain(third)
	return c
}

func TestCancelIsNotRefusedForDataThatAnEarlierRestoreHasMoved(t *testing.T) {
	t.Parallel()
	c := startWithMovedMemberAbandoned(t)
	first, second, _ := c.three()
	c.killRestoreOnceHeld("later.db", first, second)
	c.Expect(0, "restore FILE --cancel", "put back etcd-1, etcd-2", "etcd-3 stays on hold")
	c.Expect(0, "member reset FILE etcd-3 --yes")
	c.awaitStatus(allVote)
}

func TestNorIsItRefusedIfTheRestoreBeganWithoutAQuorum(t *testing.T) {
	t.Parallel()
	c := startWithMovedMemberAbandoned(t)
	first, second, third := c.three()
	c.Eventually("a write", func() error { return put(first, "acknowledged", "x") })
	second.MustRun("systemctl", "stop", "etcd-member")
	c.killRestoreOnceHeld("later.db", first, second, third)
	c.Expect(0, "restore FILE --cancel", "put back etcd-1, etcd-2", "etcd-3 stays on hold")
	second.MustRun("systemctl", "start", "etcd-member")
	c.wantKey(first, "acknowledged")
}

func TestAResetMemberDoesNotMakeAFinishedRestoreLookCutOff(t *testing.T) {
	t.Parallel()
	c := startWithMovedMemberAbandoned(t)
	c.Expect(0, "member reset FILE etcd-3 --yes")
	c.awaitStatus(allVote)
	c.Expect(0, "restore FILE --from saved.db --dry-run", "unpack saved.db")
}

func TestARestoreThatIsInterruptedWhileItUnpacksLeavesNoCopy(t *testing.T) {
	t.Parallel()
	c := start(t, withoutAgents(1))
	m := c.Machine("etcd-1")
	c.Expect(0, "backup FILE --to saved.db")
	m.Hook("podman", `[[ $* = *"snapshot restore"* ]] && touch /run/paused && until [[ -e /run/resume ]]; do sleep .1; done
real "$@"`)
	run := c.From.Command("etcdgen", testbed.Words("restore FILE --yes --from saved.db")...)
	must.Succeed(t, run.Start())
	c.awaitFile(m, "/run/paused")
	must.Succeed(t, run.Process.Signal(os.Interrupt))
	_ = run.Wait() // it was interrupted
	m.WriteFile("/run/resume", "", 0o644)
	c.Eventually("the copy to go", func() error {
		if m.Exists(member.StateDir + "/restore") {
			return errors.New("it is still there")
		}
		return nil
	})
}

func TestStatusAdvisesCancelAlthoughAnEarlierRestoreHasMovedData(t *testing.T) {
	t.Parallel()
	c := startWithMovedMemberAbandoned(t)
	first, second, third := c.three()
	c.powerOff(third)
	c.killRestoreOnceHeld("later.db --abandon etcd-3", first, second)
	c.powerOnAgain(third)
	c.Expect(0, "restore FILE --cancel --dry-run", "put back etcd-1, etcd-2", "etcd-3 stays on hold")
	if said := c.Run("status FILE").Stdout; !strings.Contains(said, "to go on with the present data") {
		t.Errorf("status does not advise --cancel:\n%s", said)
	}
}

func TestStatusAdvisesResumeIfAnEarlierRestoreHasNeverStarted(t *testing.T) {
	t.Parallel()
	c := start(t, withoutAgents(3))
	first, second, third := c.three()
	c.Expect(0, "backup FILE --to saved.db")
	c.Eventually("a write", func() error { return put(first, "later", "x") })
	c.Expect(0, "backup FILE --to later.db")
	first.Hook("mv", `[[ $* != */restore/data/member* ]] && real "$@"`)
	c.Expect(1, "restore FILE --from saved.db --yes", "not finished")
	testbed.Wipe(third)
	testbed.PowerOn(third)

	// The second restore leaves its note only on the new machine.
	for _, m := range []*testbed.Machine{first, second} {
		m.Hook("mv", `[[ $* != *restore.json* ]] && real "$@"`)
	}
	c.Expect(1, "restore FILE --from later.db --yes", "not finished")
	first.Hook("mv", "")
	second.Hook("mv", "")
	c.Expect(1, "restore FILE --cancel", "cannot be cancelled")
	c.followAdvice("has moved the members' data", "restore FILE --resume")
	c.wantKey(third, "later")
}
