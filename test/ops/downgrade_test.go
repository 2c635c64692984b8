//go:build linux

package ops

import (
	"slices"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func (c cluster) wantVersion(version string) {
	c.T.Helper()
	for _, m := range c.awaitStatus(allVote).Members {
		if m.Version != version {
			c.T.Fatalf("%s runs %s, and not %s", m.Name, m.Version, version)
		}
	}
}

func TestADowngradeIsFinishedOrCancelled(t *testing.T) {
	t.Parallel()
	at := func(version string) string {
		return withoutAgents(3, "clients: [{name: app, write: [app/]}]", "etcd: {version: "+version+"}")
	}
	c := start(t, at("3.6.17"))
	writer := c.StartWriter()
	// The leader comes last, and the others in the file's order.
	leader := c.Machine(c.awaitStatus(allVote).Leader)
	followers := slices.DeleteFunc(c.Members(), func(m *testbed.Machine) bool { return m == leader })
	failsOn := func(m *testbed.Machine) {
		t.Helper()
		m.Hook("podman", `[[ $* = *v3.5.36*/etcd ]] && exit 1; real "$@"`)
		c.Expect(1, apply, "save a snapshot", "has its earlier files again", "a downgrade to 3.5 is under way")
		m.Hook("podman", "")
		c.Expect(3, "status FILE --json", `"to": "3.5"`, "no member can join")
	}

	c.Render(at("3.5.36"))
	failsOn(followers[0])
	c.Expect(1, "member reset FILE etcd-1 --yes", "no member can join")
	c.Expect(0, "backup FILE --to midway.db")

	t.Log("a member loses its disk meanwhile, and can join only once that is cancelled")
	testbed.Wipe(followers[0])
	followers[0].UserData = nil
	testbed.PowerOn(followers[0])
	followers[0].WaitForJournal("waiting: no certificates")
	c.Expect(1, apply, "the downgrade is cancelled", "the downgrade to 3.5.36 takes every member")
	c.wantVersion("3.6.17")

	t.Log("it is cut off halfway, and finished")
	failsOn(followers[1])
	c.Expect(0, "history FILE --diff 2 --json", `"etcdSeries": 6`)
	c.Expect(0, apply, "the cluster is downgraded to 3.5.36")
	// Or this file would pass for current once a boot server has brought 3.6 again.
	c.Expect(0, "history FILE --diff 2 --json", `"etcdSeries": 5`)
	c.wantVersion("3.5.36")
	c.Expect(0, "member reset FILE etcd-1 --yes")
	c.Expect(0, apply, nothingToDo)
	c.CheckWrites(writer, c.Members()...)

	t.Log("a snapshot from meanwhile does not bring the downgrade back")
	c.Render(at("3.6.17"))
	c.Expect(0, "restore FILE --from midway.db --yes", "a downgrade is under way in the snapshot")
	c.wantVersion("3.6.17")
}

// BenchmarkDowngrade is [BenchmarkWriteStall] for 3.7 to 3.6, and on to 3.5.
func BenchmarkDowngrade(b *testing.B) {
	at := func(version string) string { return testbed.Config(3, "etcd: {version: "+version+"}") }
	var longest, took time.Duration
	for b.Loop() {
		c := start(b, at("3.7.4"))
		writer := c.StartWriter()
		for _, version := range []string{"3.6.17", "3.5.36"} {
			c.Render(at(version))
			began := time.Now()
			c.From.MustRun("etcdgen", testbed.Words(apply)...)
			took += time.Since(began)
			c.wantVersion(version)
		}
		c.WaitForWrite(writer)
		writer.Stop()
		c.CheckWrites(writer, c.Members()...)
		longest = max(longest, writer.LongestStall())
		testbed.PowerOff(c.Members()...)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(longest.Milliseconds()), "ms-longest-stall")
	b.ReportMetric(took.Seconds()/float64(2*b.N), "s/downgrade")
}
