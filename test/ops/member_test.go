//go:build linux

package ops

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestGrowingAndShrinking(t *testing.T) {
	t.Parallel()
	config := func(addresses ...int) string { return metal("hostsFile: true", addresses...) + testbed.Embedded }
	c := start(t, config(11, 12, 13))
	c.SetDNS(false)
	writer := c.StartWriter()
	first, second, third := c.three()
	restarted := c.restarts(first, second, third)

	t.Log("a new member, which stays a learner for a while")
	c.Render(config(11, 12, 13, 14))
	c.Expect(0, apply, "write /etc/hosts", "etcd-4 is not up yet")
	fourth := c.Machine("etcd-4")
	fourth.Hook("curl", `[[ $* = *member/promote* && ! -e /run/promote ]] && exit 7; real "$@"`)
	testbed.PowerOn(fourth)
	if r := c.awaitStatus(allVote+" learner", "is still a learner"); r.Tolerance != 1 {
		t.Errorf("%+v", r)
	}
	fourth.WriteFile("/run/promote", "", 0o644)
	c.awaitStatus(allVote + " voter")

	t.Log("a running unlisted member")
	c.Render(config(11, 12, 13))
	c.Expect(1, apply, "etcd-4 is in the cluster but not in the file")
	if !strings.Contains(first.ReadFile("/etc/hosts"), fourth.Host) {
		t.Error("an unlisted member lost its name while it was in the cluster")
	}
	restarted()
	c.Expect(0, apply+" --prune", "etcd is disabled on its machine")
	c.awaitStatus(allVote)
	if strings.Contains(first.ReadFile("/etc/hosts"), fourth.Host) {
		t.Error("a removed member kept its name")
	}
	if fourth.Run("systemctl", "is-enabled", "etcd-member").Status == 0 ||
		fourth.Run("systemctl", "is-active", "etcd-member").Status == 0 || !fourth.Exists("/var/lib/etcd/member/wal") {
		t.Error("the removed member still runs, or has lost its data")
	}
	// That ends any connection which its revoked certificates have open.
	restarted(first, second, third)

	t.Log("a machine that is gone")
	c.powerOff(third)
	c.Expect(1, "member remove FILE etcd-2 --yes", "removing etcd-2 would cost the quorum")
	c.Expect(1, "member remove FILE etcd-9 --yes", "there are etcd-1, etcd-2, etcd-3")
	c.Expect(0, "member remove FILE etcd-3 --yes", "removed etcd-3", "its machine was not reached")
	c.awaitStatus("voter voter unjoined", "has not joined")
	c.CheckWrites(writer, first, second)
}

func TestResettingAMember(t *testing.T) {
	t.Parallel()
	c := start(t, withoutAgents(3))
	first, second, third := c.three()
	// Not to the first, which will take writes for another cluster.
	writer := c.startWriterAt([]string{second.ClientURL(), third.ClientURL()})

	t.Log("a corrupt database")
	second.MustRun("systemctl", "stop", "etcd-member")
	second.MustRun("sh", "-c", "head -c 65536 /dev/urandom >/var/lib/etcd/member/snap/db")
	second.MustRun("systemctl", "start", "etcd-member")
	c.awaitAdvice("its data is corrupt", "member reset FILE etcd-2")
	c.Expect(1, "member reset FILE etcd-1 --yes", "would cost the quorum")
	c.Expect(1, "member reset FILE etcd-2", "not confirmed")
	c.Expect(0, "member reset FILE etcd-2 --yes", "has joined again")
	c.awaitStatus(allVote)
	if aside, _ := filepath.Glob(second.Path("/var/lib/etcd/etcdgen/aside-*/member/snap/db")); len(aside) != 1 {
		t.Errorf("the data that was set aside is %v", aside)
	}

	t.Log("a member in a cluster of its own")
	first.MustRun("sh", "-ec",
		`systemctl stop etcd-member; rm -r /var/lib/etcd/member; cp /etc/etcd/cluster.env /run/cluster.env
		sed -i 's/,.*//; s/^BOOTSTRAP=.*/BOOTSTRAP=true/' /etc/etcd/cluster.env; nft 'table ip apart { chain in { type filter hook input priority 0; iifname eth1 tcp dport 2380 drop; }; }'
		systemctl start etcd-member`)
	c.awaitStatus("unhealthy voter voter", "is in another cluster")
	first.MustRun("sh", "-ec", "cp /run/cluster.env /etc/etcd/cluster.env; nft delete table ip apart")
	c.Expect(1, apply, "more than one cluster")
	c.Expect(0, "member reset FILE etcd-1 --yes")
	c.awaitStatus(allVote)

	t.Log("the leader is removed, and comes back")
	leader := c.awaitStatus(allVote).Leader
	c.Expect(0, "member remove FILE "+leader+" --yes", "transferred leadership", "it is still in cluster.yaml")
	c.Expect(0, apply, nothingToDo, "this member was removed")
	c.Expect(0, "member reset FILE "+leader+" --yes")
	c.awaitStatus(allVote)
	c.CheckWrites(writer, first, second, third)
}
