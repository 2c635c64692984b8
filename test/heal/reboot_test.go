//go:build linux

package heal

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// etcd's check at its start would keep the sound member down, and the corrupt one is not repaired without it.
func TestNoMemberRebootsBesideOneThatIsKnownToDiffer(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := start(t, 3, "3.6.17", "updates: {strategy: lock}")
	_, corrupt, sound := c.roles()
	c.rotUntilKnown(corrupt)
	granted, reply := sound.AskFleetLock(testbed.PreReboot)
	if granted {
		c.restartUntilTheCheckFails(sound)
		t.Fatal("it may reboot, and does not start again")
	}
	must.Succeed(t, testbed.Lacks(reply, "the data of "+corrupt.Name+" differs"))
}
