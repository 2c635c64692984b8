//go:build linux

package ops

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/etcdgen/etcdgen/internal/testutil/butaneedit"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

var editSeeds = flag.Uint64("edit-seeds", 1, "how many sequences of Butane edits to play")

// shippedFile is one of the system's that nothing on a member reads.
const shippedFile = "/etc/ssh/ssh_config"

func TestAfterAnyButaneEditsAMemberEqualsOneThatWasInstalled(t *testing.T) {
	t.Parallel()
	for seed := range *editSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { playEdits(t, rand.New(rand.NewPCG(seed, 1))) })
	}
}

func playEdits(t *testing.T, random *rand.Rand) {
	// The testbed's systems keep no copy of /etc, so only apply can know what the shipped file was.
	first := butaneedit.Site{RootOnly: layout.OnlyRoot()}.Edited(random).Edited(random)
	c := startWithButane(t, 1, first.String())
	first.Shipped = shippedFile
	m, versions := c.Machine("etcd-1"), []butaneedit.Site{first}
	for step := range 12 {
		next := versions[len(versions)-1].Edited(random)
		if random.IntN(4) == 0 {
			next = versions[random.IntN(len(versions))]
		}
		versions = append(versions, next)
		t.Log(next)
		c.editButane(1, next.String())
		if step%3 == 1 && c.losePowerDuringApply(m, 1+random.IntN(12)) {
			continue
		}
		c.Expect(0, apply)
		installed := c.AddMachine(fmt.Sprint("installed-", step), "etcd-1")
		installed.Provision()
		if got, want := describeSite(t, m), describeSite(t, installed); string(got) != string(want) {
			t.Fatalf("%s", diff.Diff("the member", got, "one that was installed", want))
		}
		for unit, runs := range next.Units() {
			if (m.Run("systemctl", "is-active", unit).Status == 0) != runs {
				t.Fatalf("whether %s runs is not as after a boot", unit)
			}
		}
		c.Expect(0, check, nothingToDo)
	}
}

func describeSite(t *testing.T, m *testbed.Machine) []byte {
	describe := exec.Command("sh", "-c", butaneedit.Describe(shippedFile))
	describe.Dir = m.Path("/")
	output, err := describe.Output()
	if err != nil || !strings.Contains(string(output), shippedFile[1:]) {
		t.Fatalf("%v: %s", err, output)
	}
	return output
}

// losePowerDuringApply strikes at the nth sync after the member has begun to change its files. It is false if there is none.
func (c cluster) losePowerDuringApply(m *testbed.Machine, n int) (struck bool) {
	m.WriteFile("/tmp/left", fmt.Sprintln(n), 0o666)
	m.Hook("sync", `[[ -e /etc/etcd/undo ]] || exit 0
		read -r left </tmp/left; echo $((left - 1)) >/tmp/left; ((left != 1)) || sleep 60`)
	defer m.Hook("sync", "")
	run := c.Operator.Command("etcdgen", testbed.Words(apply)...)
	must.Succeed(c.T, run.Start())
	ended := make(chan error)
	go func() { ended <- run.Wait() }()
	for m.ReadFile("/tmp/left") != "0\n" {
		select {
		case <-ended:
			return false
		case <-time.After(20 * time.Millisecond):
		}
	}
	testbed.PowerOff(m)
	_ = run.Process.Kill() // it may have seen the end of its login first
	<-ended
	testbed.PowerOn(m)
	c.WaitForVoters(m)
	return true
}
