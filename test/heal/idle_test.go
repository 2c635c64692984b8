//go:build linux

package heal

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// outrunLog adds more entries than etcd keeps for a member that is behind.
func (c cluster) outrunLog(leader *testbed.Machine) {
	c.T.Helper()
	for end := c.status(leader).RaftIndex + 5400; c.status(leader).RaftIndex < end; {
		c.ask(leader, "more entries", func(ctx context.Context, client *clientv3.Client) error {
			var requests errgroup.Group
			for range 500 {
				requests.Go(func() error {
					_, err := client.Delete(ctx, "missing")
					return err
				})
			}
			return requests.Wait()
		})
	}
}

// startWithLateSnapshot holds the snapshot back until the start has added its entries, which is otherwise a race.
func (c cluster) startWithLateSnapshot(leader, m *testbed.Machine, entries uint64) {
	c.T.Helper()
	rule := func(action string) {
		leader.MustRun("ip", "rule", action, "to", m.IP.String(), "dport", "2380", "prohibit")
	}
	rule("add")
	end := c.status(leader).RaftIndex + entries
	m.MustRun("systemctl", "start", "etcd-member")
	c.Eventually("the entries of the start", func() error {
		if c.status(leader).RaftAppliedIndex < end {
			return errors.New("some are missing")
		}
		return nil
	})
	rule("delete")
	// An etcd that is stuck floods its journal, so this is less patient than usual.
	for began := time.Now(); m.Ask(hasKey(canary)) != nil; time.Sleep(200 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			testbed.PowerOff(m)
			c.T.Fatal(m.Name + " does not serve")
		}
	}
}

func TestAMemberServesAfterASnapshotOnAnIdleClusterWithoutAgents(t *testing.T) {
	onSeries(t, "3.6", func(t *testing.T, version string) {
		// etcd 3.5 shortens its log only when it takes a snapshot.
		settings := []string{"updates: {strategy: staggered}", "etcd: {version: " + version + ", options: {snapshot-count: 100}}"}
		// Under authentication the script cannot use etcd's gateway.
		if !strings.HasPrefix(version, "3.6") {
			settings = append(settings, "clients: [{name: app, write: [app/]}]")
		}
		c := boot(testbed.New(t, testbed.Config(3, settings...)))
		leader, m, _ := c.roles()
		if m.Exists(member.AgentProgram) {
			t.Fatal("it has an agent")
		}
		m.MustRun("systemctl", "stop", "etcd-member")
		c.outrunLog(leader)
		t.Log("as a voter that was stopped")
		c.startWithLateSnapshot(leader, m, 1)

		t.Log("as a new member")
		m.MustRun("systemctl", "stop", "etcd-member")
		m.MustRun("rm", "-r", member.EtcdData)
		c.startWithLateSnapshot(leader, m, 3) // with its removal and its addition
	})
}

func TestARunningMemberTakesWritesAfterASnapshotOnAnIdleCluster(t *testing.T) {
	onlyInSoak(t)
	onSeries(t, "3.6", func(t *testing.T, version string) {
		settings := []string{"etcd: {version: " + version + ", options: {snapshot-count: 100}}"}
		if !strings.HasPrefix(version, "3.6") {
			settings = append(settings, "clients: [{name: app, write: [app/]}]")
		}
		c := boot(testbed.New(t, testbed.Config(3, settings...)))
		leader, m, _ := c.roles()
		c.Partition(m)
		// The leader queues some entries for it, and drops them only as its attempts to connect time out.
		time.Sleep(8 * time.Second)
		for range 3 {
			c.outrunLog(leader)
		}
		time.Sleep(10 * time.Second)
		c.Heal()
		c.ask(m, "a read", hasKey(canary))
		c.ask(m, "a write", func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.Put(ctx, "after", "the snapshot")
			return err
		})
	})
}
