//go:build linux

package ops

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/writecheck"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// cluster adds the steps of this suite to a console.
type cluster struct{ testbed.Console }

func start(t testing.TB, config string) cluster { return cluster{testbed.Start(t, config).Console()} }

const staggered = "updates: {strategy: staggered}"

// withoutAgents is [testbed.Config] for tests in which agents would only cost time.
func withoutAgents(n int, more ...string) string {
	return testbed.Config(n, append(more, staggered)...)
}

// embedded is [testbed.Config] for members that start with nobody present.
func embedded(n int, more ...string) string {
	return testbed.Config(n, append(more, testbed.Embedded)...)
}

func (c cluster) on(host *testbed.Machine) cluster { return cluster{c.ConsoleOn(host)} }

func (c cluster) three() (first, second, third *testbed.Machine) {
	return c.Machine("etcd-1"), c.Machine("etcd-2"), c.Machine("etcd-3")
}

// report is `status --json` as a script would read it.
type report struct {
	Via, Leader, ClusterID string
	Healthy, Quorum        bool
	Tolerance              int
	Members                []struct {
		Name, State, Version, ID, PeerURL, CertExpires string
		InFile                                         bool
		DBSize, Quota                                  int64
	}
}

// awaitStatus polls until the members' states are these, with these texts among
// the faults. Without texts the cluster must be healthy.
func (c cluster) awaitStatus(states string, faults ...string) report {
	c.T.Helper()
	var r report
	c.Eventually("the status "+states, func() error {
		result := c.Run("status FILE --json")
		r = report{}
		if err := json.Unmarshal([]byte(result.Stdout), &r); err != nil {
			c.T.Fatalf("%v\n%s%s", err, result.Stdout, result.Stderr)
		}
		if want := map[bool]int{true: 0, false: 3}[r.Healthy]; result.Status != want {
			c.T.Fatalf("exit status %d, want %d\n%s", result.Status, want, result.Stdout)
		}
		var got []string
		for _, m := range r.Members {
			got = append(got, m.State)
		}
		if err := testbed.Lacks(result.Stdout, faults...); err != nil || strings.Join(got, " ") != states ||
			r.Healthy != (len(faults) == 0) {
			return fmt.Errorf("it is %s", result.Stdout)
		}
		return nil
	})
	return r
}

const (
	allVote     = "voter voter voter"
	apply       = "apply FILE --yes"
	nothingToDo = "nothing to do"
	etcdEnv     = "/etc/etcd/etcd.env"
)

// invocations tells apart the runs of etcd on each machine.
func invocations(machines ...*testbed.Machine) []string {
	ids := make([]string, len(machines))
	for i, m := range machines {
		ids[i] = m.MustRun("systemctl", "show", "-p", "InvocationID", "etcd-member")
	}
	return ids
}

// restarts returns a check of which members have restarted since the call.
func (c cluster) restarts(machines ...*testbed.Machine) func(want ...*testbed.Machine) {
	before := invocations(machines...)
	return func(want ...*testbed.Machine) {
		c.T.Helper()
		for i, id := range invocations(machines...) {
			if restarted := id != before[i]; restarted != slices.Contains(want, machines[i]) {
				c.T.Fatalf("%s restarted: %t", machines[i].Name, restarted)
			}
		}
	}
}

// startWriterAt is for a change during which members are at old and at new URLs.
func (c cluster) startWriterAt(endpoints []string) *writecheck.Writer {
	client := c.Client()
	client.SetEndpoints(endpoints...)
	writer := writecheck.Start(client, 25*time.Millisecond)
	c.T.Cleanup(writer.Stop)
	c.WaitForWrite(writer)
	return writer
}

func (c cluster) awaitFile(m *testbed.Machine, path string) {
	c.T.Helper()
	c.Eventually(path+" on "+m.Name, func() error {
		_, err := os.Stat(m.Path(path))
		return err
	})
}

// powerOff also tells the others that the machine is gone, which spares each attempt a time-out.
func (c cluster) powerOff(m *testbed.Machine) {
	testbed.PowerOff(m)
	for _, other := range append(c.Members(), c.Operator) {
		other.Net.IP("route replace unreachable " + m.IP.String())
	}
}

func (c cluster) powerOnAgain(m *testbed.Machine) {
	for _, other := range append(c.Members(), c.Operator) {
		other.Net.IP("route flush type unreachable")
	}
	testbed.PowerOn(m)
}

// checkHostKeys has the user's ssh know the testbed's host key for these hosts alone.
func (c cluster) checkHostKeys(hosts string) {
	c.From.WriteFile("/root/.ssh/config", "StrictHostKeyChecking ask\nUserKnownHostsFile /root/.ssh/known_hosts\n", 0o600)
	c.From.WriteFile("/root/.ssh/known_hosts", hosts+" "+c.Cluster.SSHKeys[0]+"\n", 0o600)
}
