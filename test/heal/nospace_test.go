//go:build linux

package heal

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// startSmall leaves maintenance.defrag at its default.
func startSmall(t testing.TB, members int, version string, more ...string) cluster {
	const options = "{quota-backend-bytes: 16777216, auto-compaction-retention: 5s}"
	more = append(more, "agent: {}", "etcd: {version: "+version+", options: "+options+"}")
	return cluster{testbed.Start(t, testbed.Config(members, more...)).Console()}
}

const keysFill = "the keys and their history take"

// burst writes keys until they alone fill the quota. The first alarms still find slack in the files.
func (c cluster) burst() {
	value, n := strings.Repeat("x", 512<<10), 0
	c.ask(c.Members()[0], "the keys to fill the quota", func(ctx context.Context, client *clientv3.Client) error {
		for ; ; n++ {
			if _, err := client.Put(ctx, fmt.Sprint("burst/", n), value); errors.Is(err, rpctypes.ErrNoSpace) {
				break
			} else if err != nil {
				return err
			}
		}
		time.Sleep(time.Second)
		// With fewer, the agent may say the same until etcd has counted its free pages, and then find room.
		const enough = 28 // 14 MiB
		keys, err := client.Get(ctx, "burst/", clientv3.WithPrefix(), clientv3.WithCountOnly())
		if err != nil {
			return err
		} else if keys.Count < enough {
			return fmt.Errorf("there are only %d", keys.Count)
		}
		said := ""
		for _, m := range c.Members() {
			said += c.agent(m, member.AgentStatusPath)
		}
		return testbed.Lacks(said, keysFill)
	})
}

func (c cluster) defragmentations() (count int) {
	for _, m := range c.Members() {
		count += strings.Count(m.Journal(), "etcd-agent.service: defragmenting")
	}
	return count
}

// endBurst deletes its keys, which etcd allows under the alarm, and returns once etcd itself has compacted them away.
func (c cluster) endBurst() {
	var revision int64
	c.ask(c.Members()[0], "the deletion", func(ctx context.Context, client *clientv3.Client) error {
		reply, err := client.Delete(ctx, "burst/", clientv3.WithPrefix())
		if err == nil {
			revision = reply.Header.Revision
		}
		return err
	})
	c.ask(c.Members()[0], "etcd's own compaction", func(ctx context.Context, client *clientv3.Client) error {
		if _, err := client.Get(ctx, "any", clientv3.WithRev(revision-1)); !errors.Is(err, rpctypes.ErrCompacted) {
			return fmt.Errorf("a read gives %w", err)
		}
		return nil
	})
}

func TestAFullQuotaEndsWithNobodyPresent(t *testing.T) {
	onSeries(t, "3.6", func(t *testing.T, version string) {
		c := startSmall(t, 3, version)
		writer := c.StartWriter()
		c.burst()

		t.Log("the keys themselves fill the quota")
		before := c.defragmentations()
		c.Await(3, "status FILE", "the alarm NOSPACE is not cleared: "+keysFill)

		t.Log("a pause holds under the alarm, and so does a command's lock")
		c.Expect(0, "maintenance pause FILE")
		c.endBurst()
		c.Await(3, "status FILE", "the alarm NOSPACE is not cleared: automatic maintenance is paused", "maintenance resume")
		for _, m := range c.Members() {
			m.MustRun("sh", "-c", `echo a command >/run/etcdgen/holder; touch /run/held
				flock /run/etcdgen/lock sh -c 'touch /run/taken; while test -e /run/held; do sleep 0.2; done' >/dev/null 2>&1 &
				until test -e /run/taken; do sleep 0.1; done`)
		}
		c.Expect(0, "maintenance resume FILE", "resumed")
		c.Await(3, "status FILE", "the alarm NOSPACE is not cleared: this machine is locked by a command")
		if c.defragmentations() != before {
			t.Fatal("an agent has defragmented a member meanwhile")
		}
		for _, m := range c.Members() {
			m.Remove("/run/held")
		}

		c.WaitForWrite(writer)
		c.CheckWrites(writer, c.Members()...)
		c.Await(0, "status FILE")
		c.Await(0, "history FILE", "\ndefrag ", "NOSPACE: every member that serves has room")
		if count := c.defragmentations() - before; count < 3 {
			t.Errorf("only %d members were defragmented", count)
		}
	})
}

// writeGaps leaves a compaction no page to free, since old revisions and live keys take turns in each.
func (c cluster) writeGaps(batches int) {
	for batch := range batches {
		var puts []clientv3.Op
		for i := range 64 {
			puts = append(puts, clientv3.OpPut(fmt.Sprint("live/", batch, "/", i), strings.Repeat("x", 400)),
				clientv3.OpPut(fmt.Sprint("updated/", i), strings.Repeat("x", 250)))
		}
		c.ask(c.Members()[0], "a write", func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.Txn(ctx).Then(puts...).Commit()
			return err
		})
	}
}

func TestAQuotaThatIsFullOfGapsEndsToo(t *testing.T) {
	onlyInSoak(t)
	onSeries(t, "3.6", func(t *testing.T, version string) {
		c := startSmall(t, 3, version)
		c.writeGaps(360)
		c.Await(0, "history FILE", "NOSPACE: every member that serves has room")
	})
}

// BenchmarkFullQuota gives the time from etcd's own compaction to the next acknowledged write.
func BenchmarkFullQuota(b *testing.B) {
	for _, version := range versions {
		b.Run(version, func(b *testing.B) {
			c := startSmall(b, 3, version)
			writer, longest := c.StartWriter(), time.Duration(0)
			for b.Loop() {
				c.burst()
				c.endBurst()
				compacted := time.Now()
				c.WaitForWrite(writer)
				longest = max(longest, time.Since(compacted))
			}
			c.CheckWrites(writer, c.Members()...)
			b.ReportMetric(longest.Seconds(), "s-until-a-write")
		})
	}
}

// etcd's count of compacted entries starts anew with it, and the gaps stay.
func TestGapsFromBeforeARestartAreFoundToo(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := startSmall(t, 1, "3.6.17")
	m := c.Members()[0]
	c.writeGaps(200)
	c.ask(m, "a compaction", func(ctx context.Context, client *clientv3.Client) error {
		if _, err := client.Compact(ctx, c.status(m).Header.Revision, clientv3.WithCompactPhysical()); !errors.Is(err, rpctypes.ErrCompacted) {
			return err
		}
		return nil
	})
	m.MustRun("systemctl", "restart", "etcd-member")
	// No more of these is ever compacted. They fit once the gaps are closed.
	for i := range 44 {
		c.put(fmt.Sprint("later/", i), strings.Repeat("x", 128<<10))
	}
	c.Await(0, "history FILE", "NOSPACE: every member that serves has room")
}

// The disk has room for a copy only of what the compaction leaves, and etcd does not count that under the alarm.
func TestACompactionMakesRoomOnADiskThatHasLittle(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	const options = "{quota-backend-bytes: 16777216, auto-compaction-retention: 5s}"
	bed := testbed.New(t, testbed.Config(1, "agent: {}", "etcd: {version: 3.6.17, options: "+options+"}"))
	m := bed.Machine("etcd-1")
	m.LimitDataDisk("500m")
	c := boot(bed)
	m.MustRun("systemctl", "stop", "etcd-agent")
	n := 0
	c.ask(m, "the alarm", func(ctx context.Context, client *clientv3.Client) (err error) {
		for ; err == nil; n++ {
			_, err = client.Put(ctx, fmt.Sprint("burst/", n), strings.Repeat("x", 512<<10))
		}
		return testbed.Lacks(err.Error(), rpctypes.ErrNoSpace.Error())
	})
	// Only now, since the file grows by 16 MiB and by as much of the burst as one commit holds.
	c.Eventually("the burst's commit", func() error {
		if used := c.status(m).DbSizeInUse; used < 12<<20 {
			return fmt.Errorf("%d bytes are in use", used)
		}
		return nil
	})
	leave := fmt.Sprint(health.RoomToDefrag(8 << 20))
	m.MustRun("sh", "-c", `head -c $(($(df -B1 --output=avail $0 | tail -n 1) - $1)) /dev/zero >$0/filler`, member.DataDir, leave)
	m.MustRun("systemctl", "start", "etcd-agent")
	m.WaitForJournal("has no room for a copy")
	c.endBurst()
	c.put("after", "the burst")
}
