//go:build linux

package ops

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

const jump = "ssh: {jump: " + testbed.JumpHost + "}"

func TestStatusNamesEachFault(t *testing.T) {
	t.Parallel()
	config := withoutAgents(3, jump, "network: {cidr: "+testbed.Private4+"}")
	c := start(t, config)
	first, second, third := c.three()
	outside := c.on(c.Outsider())

	t.Log("each route")
	for via, from := range map[string]cluster{"direct": c, "ssh": outside, "local": c.on(second)} {
		if r := from.awaitStatus(allVote); r.Via != via || r.Tolerance != 1 || r.Leader == "" ||
			r.Members[2].CertExpires == "" || r.Members[2].Quota != 2<<30 {
			t.Errorf("from %s: %+v", from.From.Name, r)
		}
	}
	outside.Expect(0, "status FILE --via ssh --timeout 2m", "via ssh", "test is healthy; fault tolerance: 1")
	c.Expect(1, "status FILE --via local", "this machine is not a member of test")
	c.Expect(2, "status FILE --via pigeon", "choose one of auto, direct")

	t.Log("wrong DNS")
	c.SetRecord(third.Host)
	c.awaitStatus("voter voter unhealthy", "etcd-3.etcd.test does not resolve")
	outside.awaitStatus("voter voter unhealthy", "etcd-3.etcd.test does not resolve")
	c.SetRecord(third.Host, third.PublicIP)
	c.awaitStatus("voter voter unhealthy", "resolves to "+third.PublicIP.String())
	c.SetRecord(third.Host, first.IP)
	c.awaitStatus("voter voter unhealthy", "etcd-3.etcd.test leads to etcd-1")
	c.SetRecord(third.Host, third.IP)

	t.Log("an unlisted member, and one that has not joined")
	c.Render(withoutAgents(2, "  - name: etcd-4", jump))
	if r := c.awaitStatus("voter voter unjoined voter", "has not joined", "but not in the file"); r.Members[3].InFile ||
		r.Tolerance != 1 {
		t.Errorf("%+v", r)
	}
	c.Render(config)

	t.Log("a stopped member")
	third.MustRun("systemctl", "stop", "etcd-member")
	// Only the outsider can resolve the jump host, and so log in.
	for from, cause := range map[cluster]string{c: "refuses the connection", outside: "etcd-member.service is stopped"} {
		if r := from.awaitStatus("voter voter unhealthy", cause); r.Tolerance != 0 || !r.Quorum {
			t.Errorf("%+v", r)
		}
	}
	third.MustRun("systemctl", "start", "etcd-member")
	c.awaitStatus(allVote)

	t.Log("a partition, from both sides")
	c.Partition(first)
	c.awaitStatus("unhealthy voter voter", "does not answer")
	if r := c.on(first).awaitStatus("unhealthy unhealthy unhealthy", "cut off from a majority",
		"the cluster has no quorum"); r.Quorum || r.Leader != "" {
		t.Errorf("%+v", r)
	}
}

func TestStatusDoesNotTakeAnElectionForALostQuorum(t *testing.T) {
	t.Parallel()
	c := start(t, withoutAgents(3))
	testbed.PowerOff(c.Machine(c.awaitStatus(allVote).Leader))
	c.Expect(3, "status FILE --json", `"quorum": true`)
}
