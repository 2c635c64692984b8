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
