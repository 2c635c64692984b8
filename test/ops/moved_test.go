//go:build linux

package ops

import (
	"fmt"
	"testing"
)

// The member serves, through the leader. Restarting that would leave two voters that cannot reach each other.
func TestAMoveThatReachesOnlyTheLeaderIsRolledBack(t *testing.T) {
	t.Parallel()
	const network = "static: {}, hostsFile: true"
	c := start(t, metal(network, 11, 12, 13))
	leader, cutOff, moved := c.three()
	if c.awaitStatus(allVote).Leader == cutOff.Name {
		cutOff = leader
	}
	moved.Hook("nmcli", nmcli+fmt.Sprintf(`
ip route flush type blackhole
[[ $address != 10.20.0.23/* ]] || ip route add blackhole %s`, cutOff.IP))
	// A member that is cut off goes back by itself after a third of the timeout. Here it waits for apply's login.
	moved.Hook("sleep", `while [[ $1 = 1 && -e /run/etcdgen/unconfirmed ]]; do real 0.2; done; real "$@"`)
	c.publishDeclared()
	c.Render(metal(network, 11, 12, 23))
	c.Expect(1, apply+" --timeout 20s", "has no connection with "+cutOff.Name, "it has its earlier files again")
	c.Render(metal(network, 11, 12, 13))
	c.awaitStatus(allVote)
}

// moveWith renders a move of the third member, which alone gets that Butane.
func (c cluster) moveWith(butane string) {
	c.Operator.MustRun("sh", "-c", `printf 'variant: fcos\nversion: 1.5.0\n%s\n' "$1" >own.bu`, "-", butane)
	c.Render(metal("static: {}, hostsFile: true", 11, 12) + "  - {name: etcd-3, ip: 10.20.0.23, butane: [own.bu]}\n")
}

func TestTheNamesGoBackWithAMoveThatAnEarlierRunMade(t *testing.T) {
	t.Parallel()
	const network = "static: {}, hostsFile: true"
	c := start(t, metal(network, 11, 12, 13))
	moved := c.Machine("etcd-3")
	moved.Hook("nmcli", nmcli)
	c.Render(metal(network, 11, 12, 23))
	c.killAt(moment{program: "rm", argument: "undo/index", sudden: true, leader: true}, moved.Name, func() {})

	c.moveWith(sleeper("false", "multi-user.target"))
	c.Expect(1, apply+" --timeout 20s", "has its earlier files again")
	c.wantOutput(moved, "ip -o addr show to 10.20.0.13 | wc -l", "1")
	for _, m := range c.Members() {
		c.wantOutput(m, "grep etcd-3 /etc/hosts | cut -d ' ' -f 1", "10.20.0.13")
	}
	c.Render(metal(network, 11, 12, 13))
	c.awaitStatus(allVote)
}

func TestAMoveIsRolledBackThoughAPeerCannotFollow(t *testing.T) {
	t.Parallel()
	const network = "static: {}, hostsFile: true"
	c := start(t, metal(network, 11, 12, 13))
	leader, peer, moved := c.three()
	if c.awaitStatus(allVote).Leader == peer.Name {
		peer = leader
	}
	moved.Hook("nmcli", nmcli)
	peer.Hook("dd", `[[ $1 = *.hosts.new ]] && grep -q 10.20.0.23 /etc/hosts && exit 1; real "$@"`)
	c.moveWith(`systemd: {units: [{name: etcd-member.service, dropins: [{name: site.conf, contents: "[Service]\nExecStartPre=false"}]}]}`)
	c.Expect(1, apply+" --timeout 20s", "rolling back failed too", peer.Name+": cannot write /etc/hosts")
	c.wantOutput(moved, "ip -o addr show to 10.20.0.13 | wc -l", "1")

	peer.Hook("dd", `real "$@"`)
	c.Render(metal(network, 11, 12, 13))
	c.Expect(0, apply)
	c.awaitStatus(allVote)
}

func TestAResumedMoveThatCutsTheMemberOffEndsAtItsFirstAddress(t *testing.T) {
	t.Parallel()
	const network = "static: {}, hostsFile: true"
	c := start(t, metal(network, 11, 12, 13))
	moved := c.Machine("etcd-3")
	moved.Hook("nmcli", nmcli)
	c.Render(metal(network, 11, 12, 23))
	c.killAt(moment{program: "rm", argument: "undo/index", sudden: true, leader: true}, moved.Name, func() {})

	c.Render(metal(network, 11, 12, 99))
	c.Expect(1, apply+" --timeout 20s", "cut it off", "has its earlier files again")
	for _, m := range c.Members() {
		c.wantOutput(m, "grep etcd-3 /etc/hosts | cut -d ' ' -f 1", "10.20.0.13")
	}
	c.Render(metal(network, 11, 12, 13))
	c.awaitStatus(allVote)
}

// takeBackAMove cuts a move of the third member off, and renders its first address again, along with a unit that fails.
func takeBackAMove(t *testing.T, network string) cluster {
	c := start(t, metal(network, 11, 12, 13))
	c.Machine("etcd-3").Hook("nmcli", nmcli)
	c.Render(metal(network, 11, 12) + "  - {name: etcd-3, ip: 10.20.0.23, sshHost: 10.20.0.13}\n")
	c.publishDeclared()
	c.killAt(moment{program: "rm", argument: "undo/index", sudden: true, leader: true}, "etcd-3", func() {})

	c.saveButane(sleeper("false", "multi-user.target"))
	c.Render(metal(network, 11, 12) + "  - {name: etcd-3, ip: 10.20.0.13, sshHost: 10.20.0.23, butane: [site.bu]}\n")
	return c
}

func TestThePeerURLGoesBackThoughTheFileHasGoneBackToo(t *testing.T) {
	t.Parallel()
	const network = "static: {}, advertise: ip"
	c := takeBackAMove(t, network)
	c.Expect(1, apply+" --timeout 20s", "has its earlier files again", "etcd-3: is now at https://10.20.0.13:2380")
	c.Render(metal(network, 11, 12, 13))
	c.awaitStatus(allVote)
}

func TestARollbackAsksForTheRecordThoughTheFileHasGoneBackToo(t *testing.T) {
	t.Parallel()
	c := takeBackAMove(t, "static: {}, advertise: dns")
	c.Expect(1, apply+" --timeout 10s", "point that record at 10.20.0.13 now")
}
