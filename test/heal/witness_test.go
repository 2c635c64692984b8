//go:build linux

package heal

import (
	"context"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestWithRepairOffStatusTrustsOnlyAMajorityThatHasNotChanged(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := boot(testbed.New(t, testbed.Config(3, "etcd: {version: 3.6.17}")))
	c.compareNow()
	c.awaitAgreement()
	first, second, sound := c.roles()
	c.rot(first, canaryValue, rotten)
	c.Await(3, "status FILE", "hint: run `etcdgen member reset cluster.yaml "+first.Name)
	c.Expect(0, "backup FILE --to first.db", "the data of "+first.Name+" differs")

	c.rot(second, canaryValue, rotten)
	c.compareNow()
	const doubt = "has changed since all members had the same"
	c.Await(3, "status FILE", doubt, "--from-member "+sound.Name)
	c.Expect(1, "backup FILE --to second.db", "no snapshot was saved", doubt)

	t.Log("that stays known once the agreed hash is compacted away")
	c.Eventually("the change to be on record", func() error {
		return testbed.Lacks(c.agent(sound, member.AgentStatusPath), `"changed":true`)
	})
	c.put("later", "")
	c.put("later", "")
	c.ask(sound, "a compaction", func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.Compact(ctx, c.status(sound).Header.Revision-1)
		return err
	})
	c.Await(3, "status FILE", doubt)
	c.wantSetAside()
}

// compareNow restarts the agents. With repair off, the next comparison may otherwise be minutes away.
func (c cluster) compareNow() {
	for _, m := range c.Members() {
		m.MustRun("systemctl", "restart", "etcd-agent")
	}
}

// The agents refuse at first by the agreed hash, which etcd cannot give again after a compaction.
func TestASoundMemberThatIsOutvotedIsNotRepairedAfterACompaction(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := start(t, 3, "3.6.17")
	c.awaitAgreement()
	sound, first, second := c.roles()
	c.Expect(0, "maintenance pause FILE")
	c.rot(first, canaryValue, rotten)
	c.rot(second, canaryValue, rotten)
	c.Expect(0, "maintenance resume FILE")
	const doubt = "has changed since all members had the same"
	c.awaitRefusal(sound, doubt)

	c.put("later", "")
	c.put("later", "")
	c.ask(sound, "a compaction", func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.Compact(ctx, c.status(sound).Header.Revision-1)
		return err
	})
	// So that the refusal is a new one.
	sound.MustRun("systemctl", "restart", "etcd-agent")
	c.awaitRefusal(sound, doubt)
}
