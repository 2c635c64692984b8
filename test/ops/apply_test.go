//go:build linux

package ops

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testbed"
)

const (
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
		c.t.Helper()
		for i, id := range invocations(machines...) {
			if restarted := id != before[i]; restarted != slices.Contains(want, machines[i]) {
				c.t.Fatalf("%s restarted: %t", machines[i].Name, restarted)
			}
		}
	}
}

func TestPushDeliveryFoundsACluster(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Config(3, jump, "certs: {delivery: push}", "dataDisk: /dev/vdb"))
	c := cluster{bed, t, bed.Outsider()}
	first, second, third := c.three()
	third.Provision()
	if err := os.Symlink("/var/lib/etcd/etcdgen/tls", third.Path("/etc/etcd/tls")); err != nil {
		t.Fatal(err)
	}
	testbed.PowerOn(first, second, third)

	c.expect(1, "apply FILE", "peer.key", "not confirmed")
	c.expect(0, "apply FILE --dry-run", "via ssh", "peer.key")
	if first.Exists("/etc/etcd/tls/ca.crt") {
		t.Fatal("a run that was not confirmed wrote a file")
	}
	c.expect(0, apply, "applied")
	c.awaitStatus(allVote)
	if got := third.MustRun("stat", "-c", "%a", "/var/lib/etcd/etcdgen/tls/peer.key"); got != "600\n" {
		t.Errorf("the key behind the link has mode %s", got)
	}
	c.expect(0, apply, nothingToDo)

	writer := c.StartWriter()
	restarted := c.restarts(c.Members()...)
	c.Render(testbed.Config(3, jump, "certs: {delivery: push}", "dataDisk: /dev/vdb", "etcd: {options: {snapshot-count: 5000}}"))
	said := c.expect(0, apply, "ETCD_SNAPSHOT_COUNT: (not set) -> 5000", "3. "+c.awaitStatus(allVote).Leader+": hand over the leadership")
	if strings.Count(said, "restarting") != 3 {
		t.Error("want three restarts")
	}
	restarted(c.Members()...)
	c.CheckWrites(writer, c.Members()...)
	c.expect(0, apply, nothingToDo)
}
