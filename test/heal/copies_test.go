//go:build linux

package heal

import (
	"context"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

const withShortLog = "etcd: {version: 3.6.17, options: {snapshot-count: 20, snapshot-catchup-entries: 10}}"

// copyLeader has a follower miss so many writes that it is sent the leader's database. The
// compaction leaves nothing to compare with the hash of an earlier agreement.
func (c cluster) copyLeader(leader, behind *testbed.Machine, meanwhile func()) {
	c.T.Helper()
	behind.MustRun("systemctl", "stop", "etcd-member")
	meanwhile()
	c.ask(leader, "writes and a compaction", func(ctx context.Context, client *clientv3.Client) error {
		for range 100 {
			if _, err := client.Put(ctx, "counter", ""); err != nil {
				return err
			}
		}
		_, err := client.Compact(ctx, c.status(leader).Header.Revision-1)
		return err
	})
	behind.MustRun("systemctl", "start", "etcd-member")
	c.WaitForVoters(c.Members()...)
}

func TestWithRepairOffARottenLeaderAndItsCopyAreNotBackedUp(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := boot(testbed.New(t, testbed.Config(3, withShortLog)))
	c.awaitWitnesses()
	leader, behind, sound := c.roles()
	c.copyLeader(leader, behind, func() { c.rot(leader, canaryValue, rotten) })
	c.ask(behind, "the leader's value", servesCanary(rotten))

	const doubt = "may have copied damaged data"
	c.Await(3, "status FILE", doubt, "--from-member "+sound.Name)
	c.Expect(1, "backup FILE --to saved.db", "no snapshot was saved", doubt)
	// Its check "etcd" repeats what status says, but not for a large database.
	netlab.Need(t, "ping")
	c.Expect(3, "doctor FILE", "differs from that of most members, but the majority includes")
}

func TestWithoutAgentsAnEarlierCopyDoesNotStopABackup(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := boot(testbed.New(t, testbed.Config(3, withShortLog, testbed.Embedded)))
	leader, behind, corrupt := c.roles()
	c.copyLeader(leader, behind, func() {})
	c.rot(corrupt, canaryValue, rotten)

	c.Await(3, "status FILE", "may have copied damaged data")
	c.Expect(0, "backup FILE --to saved.db", "the data of "+corrupt.Name+" differs", "the others may have the damage")
}
