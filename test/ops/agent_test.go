//go:build linux

package ops

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

func agentMetrics(m *testbed.Machine) string { return "http://" + m.IP.String() + ":2382/metrics" }

func (c cluster) awaitMetric(line string, machines ...*testbed.Machine) {
	c.T.Helper()
	for _, m := range machines {
		c.Eventually(line+" on "+m.Name, func() error { return testbed.Lacks(c.From.Run("curl", "-s", agentMetrics(m)).Stdout, line) })
	}
}

func TestApplyInstallsAndUpgradesTheAgent(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(1))
	m := c.Members()[0]
	restarted := c.restarts(m)
	c.Render(testbed.Config(1, "agent: {}"))

	t.Log("there is no build for the member's architecture")
	m.Hook("uname", "echo aarch64")
	c.Expect(1, apply, "no build of this etcdgen for linux/arm64", "put go in your PATH")
	m.Hook("uname", "")

	t.Log("an upload is cut off")
	m.Hook("head", "real -c 1000; exit 1")
	c.Expect(1, apply, "cannot install the agent")
	m.Hook("head", "")
	c.Expect(0, "status FILE", "etcd-1 has no agent")

	c.Expect(0, apply, "as the agent")
	c.awaitMetric("etcdgen_member_serving 1", m)
	status := string(must.Get(os.ReadFile(fmt.Sprintf("/proc/%d/status", m.AgentProcess().Pid))))
	if !layout.OnlyRoot() {
		must.Succeed(t, testbed.Lacks(status, "Uid:\t232\t232", "CapEff:\t0000000000000000"))
	}
	outsider := c.Outsider()
	outsider.Net.IP("route add " + m.IP.String() + " via " + m.PublicIP.String())
	if outsider.Run("curl", "-sm", "2", agentMetrics(m)).Status == 0 {
		t.Error("the metrics can be read from the public network")
	}
	m.MustRun("nft", "flush", "ruleset")
	outsider.MustRun("curl", "-sS", agentMetrics(m))

	t.Log("another build takes its place, and a stopped agent is started")
	m.MustRun("systemctl", "stop", "etcd-agent")
	c.Expect(0, "status FILE", "the agent of etcd-1 does not run")
	m.WriteFile(member.AgentProgram, "an earlier release", 0o755)
	c.Expect(0, apply, "as the agent")
	c.Expect(0, apply, nothingToDo)

	t.Log("a program that is replaced under a running agent is noticed")
	m.MustRun("sh", "-ec", `cp -p "$1" "$1.other"; echo >>"$1.other"; mv "$1.other" "$1"`, "-", member.AgentProgram)
	c.Expect(0, apply, "as the agent")
	restarted()
	if keys := must.Get(c.Client().Get(t.Context(), "/etcdgen/", clientv3.WithPrefix())); keys.Header.Revision != 1 {
		t.Errorf("an agent that only serves metrics has written to etcd: revision %d", keys.Header.Revision)
	}
}

func databaseSize(m *testbed.Machine) int64 {
	return must.Get(os.Stat(m.Path(member.EtcdData + "/snap/db"))).Size()
}

// wasteSpace leaves 120 MiB of each database unused, and returns the revision that it has compacted to.
func (c cluster) wasteSpace() int64 {
	client, value := c.Client(), strings.Repeat("x", 1<<20)
	for i := range 120 {
		c.Eventually("a large write", func() error {
			_, err := client.Put(c.T.Context(), fmt.Sprint("burst/", i), value)
			return err
		})
	}
	revision := must.Get(client.Delete(c.T.Context(), "burst/", clientv3.WithPrefix())).Header.Revision + 1
	must.Get(client.Put(c.T.Context(), "after", "the burst"))
	must.Get(client.Compact(c.T.Context(), revision, clientv3.WithCompactPhysical()))
	return revision
}

var defragEvent = regexp.MustCompile(`\S+ etcd-agent.service: defragment(ing|ed)`)

func TestAgentsDefragmentOneMemberAtATime(t *testing.T) {
	t.Parallel()
	const large = 100 << 20
	c := startWithAgents(t, testbed.Config(3, withLock, "maintenance: {defrag: off}"))
	all := c.Members()
	writer := c.StartWriter()
	compacted := c.wasteSpace()
	wantLarge := func(when string) {
		t.Helper()
		if slices.ContainsFunc(all, func(m *testbed.Machine) bool { return databaseSize(m) < large }) {
			t.Fatal("a member was defragmented " + when)
		}
	}
	// Each change of the metric takes a round, so a whole one runs with no pause.
	for _, step := range []struct{ command, paused string }{{"pause", "1"}, {"resume", "0"}, {"pause", "1"}} {
		c.Expect(0, "maintenance "+step.command+" FILE")
		c.awaitMetric("etcdgen_maintenance_paused "+step.paused, all...)
	}
	wantLarge("with defrag off")

	c.Render(testbed.Config(3, staggered, "maintenance: {defrag: auto}"))
	c.Expect(0, apply, "staggered reboots ignore that")
	for _, m := range all {
		m.WaitForJournal("the database is not defragmented yet: automatic maintenance is paused")
	}
	wantLarge("during a pause")

	c.Expect(0, "maintenance resume FILE")
	var events []string
	for _, m := range all {
		m.WaitForJournal("released the maintenance lock: it serves again")
		if size := databaseSize(m); size > large/2 {
			t.Errorf("%s still has %d bytes", m.Name, size)
		}
		events = append(events, defragEvent.FindAllString(m.Journal(), -1)...)
	}
	slices.Sort(events)
	for i, event := range events {
		if len(events) != 6 || strings.HasSuffix(event, "ing") != (i%2 == 0) {
			t.Fatalf("they did not take turns:\n%s", strings.Join(events, "\n"))
		}
	}
	c.CheckWrites(writer, all...)

	t.Log("neither they nor defrag --no-compact have dropped any history")
	c.Expect(0, "defrag FILE --no-compact --yes", "defragmented")
	must.Succeed(t, all[0].Ask(func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.Get(ctx, "after", clientv3.WithRev(compacted))
		return err
	}))
}

// The defragmentation itself may be what brings the machine down.
func TestADefragmentationThatWasCutOffIsNotRepeatedAtOnce(t *testing.T) {
	t.Parallel()
	c := startWithAgents(t, testbed.Config(1, "maintenance: {defrag: auto}"))
	m := c.Members()[0]
	m.MustRun("systemctl", "stop", "etcd-agent")
	c.wasteSpace()
	cutOff := member.AgentAction{At: time.Now(), Kind: member.Defragmented, Member: m.Name, By: m.Name, Error: member.Unfinished}
	m.WriteFile(member.ActionsFile, member.ActionLog{}.With(cutOff).Text(), 0o644)
	m.MustRun("systemctl", "start", "etcd-agent")
	c.Eventually("the agent to decide", func() error {
		if defragEvent.MatchString(m.Journal()) {
			t.Fatal("it is repeated at once")
		}
		return testbed.Lacks(m.Journal(), "tried again an hour later: "+member.Unfinished)
	})
}

// BenchmarkIdleAgent watches one of three agents for a minute, with all of its features on.
func BenchmarkIdleAgent(b *testing.B) {
	c := startWithAgents(b, testbed.Config(3, withLock, "maintenance: {repair: auto}"))
	// The first member has founded the cluster and leads it, and the leader's agent has the most to do.
	m := c.Members()[0]
	read := func(file, pattern string) (number float64) {
		text := must.Get(os.ReadFile(fmt.Sprintf("/proc/%d/%s", m.AgentProcess().Pid, file)))
		for _, field := range regexp.MustCompile(pattern).FindSubmatch(text)[1:] {
			var part float64
			must.Get(fmt.Sscan(string(field), &part))
			number += part
		}
		return number
	}
	// User and system time, in hundredths of a second.
	const ticks = `^(?:\S+ ){13}(\d+) (\d+)`
	before := read("stat", ticks)
	for b.Loop() {
		for range 4 {
			time.Sleep(15 * time.Second)
			c.From.MustRun("curl", "-sS", agentMetrics(m))
		}
	}
	b.ReportMetric((read("stat", ticks)-before)/b.Elapsed().Seconds(), "%-of-a-core")
	b.ReportMetric(read("status", `VmHWM:\s+(\d+)`)/1024, "peak-MiB")
}

func BenchmarkApplyWithNothingToDo(b *testing.B) {
	c := start(b, testbed.Config(3))
	for b.Loop() {
		if result := c.Run(apply); !strings.Contains(result.Stdout, "nothing to do") {
			b.Fatalf("%+v", result)
		}
	}
}
