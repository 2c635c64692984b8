//go:build linux

package ops

import (
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestAStaleCheckoutUndoesNothing(t *testing.T) {
	t.Parallel()
	const timer, stale = member.UnitDir + "etcd-backup.timer", " stale/cluster.yaml"
	c := start(t, testbed.Config(1))
	m := c.Members()[0]
	c.Expect(0, "backup FILE --to saved.db")
	c.copyCheckout("stale")
	c.Render(testbed.Config(1, "backups: {every: 1h}"))
	c.Expect(0, apply, "recorded generation 2")

	restarted := c.restarts(m)
	refusal := []string{"this checkout is behind", "generation 2, which root@operator applied", "backups", "--overwrite 2"}
	c.Expect(1, "apply --yes"+stale, refusal...)
	c.Expect(1, "apply --yes --overwrite 1"+stale, refusal...)
	c.Expect(1, "restore --from saved.db --yes"+stale, refusal...)
	if restarted(); !m.Exists(timer) {
		t.Fatal("a refused run has undone the change")
	}
	// Here an up-to-date checkout is told to apply.
	m.WriteFile(member.HoldFile, "", 0o644)
	c.awaitAdvice("would not start again", "apply FILE")
	if said := c.Expect(3, "status"+stale, "this checkout is behind", "git pull"); strings.Contains(said, "etcdgen apply") {
		t.Error("status advises an apply")
	}

	t.Log("it overwrites on purpose, and then the other checkout is behind")
	c.Expect(0, "apply --yes --overwrite 2"+stale, "this overwrites generation 2")
	if m.Exists(timer) {
		t.Error("the change is not undone")
	}
	c.Expect(1, apply+" --overwrite 2", "--overwrite 3")

	table := c.Expect(0, "history FILE", "GENERATION", "root@operator", "backups")
	c.Expect(0, "history FILE --diff 2", "generation 2", "backups.every: (not set) -> 1h")
	c.Expect(1, "history FILE --diff 4", "no generation 4")
	var log struct {
		Generations []struct {
			Number     int
			By, Digest string
		}
	}
	c.decode(0, "history FILE --json", &log)
	if all := log.Generations; len(all) != 3 || all[2].Number != 3 || all[2].By != "root@operator" ||
		all[2].Digest != all[0].Digest || all[2].Digest == all[1].Digest {
		t.Errorf("the history is %+v\n%s", all, table)
	}

	t.Log("after a total loss, only --new-cluster founds an empty cluster")
	c.From.MustRun("cp", "stale/cluster.yaml", "stale/cluster.lock", ".")
	id := c.awaitStatus("voter").ClusterID
	c.Expect(1, apply+" --new-cluster", "some member has data")
	testbed.Wipe(m)
	testbed.PowerOn(m)
	c.Expect(1, apply+" --wait 3m", "has the data of the cluster "+id, "--new-cluster")
	c.Expect(0, apply+" --wait 3m --new-cluster", "a new, empty cluster")
	must.Succeed(t, testbed.Lacks(c.From.MustRun("cat", "cluster.lock"), c.awaitStatus("voter").ClusterID),
		testbed.Lacks(m.ReadFile(member.ClusterEnv), "BOOTSTRAP=false"))
	c.Expect(0, apply, nothingToDo)
}

func TestHistoryTakesAGenerationFromTheMemberThatHasItWhole(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(3))
	first, second, third := c.three()
	for _, every := range []string{"1h", "2h"} {
		c.Render(testbed.Config(3, "backups: {every: "+every+"}"))
		c.Expect(0, apply)
	}
	const file = member.GenerationDir + "/000000002-*"

	t.Log("the first member gets only its ID, since the one whole copy is out of reach")
	first.MustRun("sh", "-c", "rm "+file)
	second.MustRun("sh", "-c", "truncate -s 20 "+file)
	c.From.Hook("ssh", `[[ $* = *`+third.Name+`.* ]] && exit 255; real "$@"`)
	c.Expect(1, apply)
	without := c.Expect(0, "history FILE --diff 2")
	c.From.Hook("ssh", "")

	c.Expect(0, "history FILE --diff 2", "root@operator", "backups.every: (not set) -> 1h")
	c.Expect(0, "history FILE --diff 3", "backups.every: 1h0m0s -> 2h0m0s")
	if !strings.Contains(without, "what generation 2 changed is not known") {
		t.Errorf("without a whole copy, history says:\n%s", without)
	}
}

func TestAClusterIsFoundedOnceAndRestoredWhole(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Config(3))
	c := cluster{bed.Console()}
	first, second, third := c.three()

	t.Log("the first apply waits for machines that are off, and is cut off")
	third.Hook("mv", `if [[ $* = *etcd/tls* ]] && mkdir /run/paused 2>/dev/null; then
until [[ -e /run/resume ]]; do sleep .1; done; exit 1
fi
real "$@"`)
	c.From.Hook("ssh", `touch /run/tried; real "$@"`)
	run := c.From.Command("etcdgen", testbed.Words(apply+" --wait 3m")...)
	must.Succeed(t, run.Start())
	c.awaitFile(c.From, "/run/tried")
	c.From.Hook("ssh", "")
	testbed.PowerOn(first, second, third)
	c.awaitFile(third, "/run/paused")
	must.Succeed(t, run.Process.Kill())
	_ = run.Wait() // it was killed
	third.WriteFile("/run/resume", "", 0o644)
	c.Apply()
	third.Hook("mv", "")
	c.Expect(0, "status FILE --json", `"agent": "running"`)
	c.Expect(0, apply, nothingToDo)
	c.mustAsk(first, putKey("acknowledged"))
	c.Expect(0, "backup FILE --to saved.db")

	t.Log("one machine's records are not enough to change the cluster")
	c.From.Hook("ssh", `[[ $* = *etcd-3.* ]] || exit 255; real "$@"`)
	c.Expect(1, apply, "most members cannot be logged in to", "nothing was changed")
	c.From.Hook("ssh", "")

	t.Log("after a total loss apply founds nothing, and restore brings the data back")
	testbed.Wipe(first, second, third)
	testbed.PowerOn(first, second, third)
	c.Expect(1, apply+" --wait 3m", "no machine in reach has the data", "etcdgen restore")
	if first.Exists(member.PeerKey) {
		t.Fatal("a refused run has delivered keys")
	}
	c.Expect(0, "restore FILE --from saved.db --yes", "restored")
	c.awaitStatus(allVote)
	c.wantKey(third, "acknowledged")

	t.Log("a restore from a file with one member leaves no other serving the old data")
	first.MustRun("systemctl", "stop", "etcd-member")
	c.Render(testbed.Config(1))
	c.Expect(0, "restore FILE --from saved.db --yes", "etcd-2 is not in the file", "etcd-3 is not in the file")
	for _, m := range []*testbed.Machine{second, third} {
		if m.Run("systemctl", "is-active", "etcd-member").Status == 0 {
			t.Errorf("%s still runs", m.Name)
		}
	}
	c.WaitForVoters(first)
	c.wantKey(first, "acknowledged")
}
