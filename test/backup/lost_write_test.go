//go:build linux

package backup

import (
	"fmt"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestAMemberThatHasLostAWriteLeavesTheUploadsToTheOthers(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	sound, m := c.Members()[0], c.Members()[2]
	client := c.Client(sound)
	m.MustRun("systemctl", "stop", "etcd-agent")
	c.awaitSafe()
	early := c.do(client, clientv3.OpPut("/data/early", "x"))
	c.do(client, clientv3.OpPut("/data/lost", "x"))
	c.awaitSafe()
	m.LoseLastWrite()
	if c.get(c.Client(m), "/data/lost").Count != 0 {
		t.Fatal("it still has the write")
	}

	c.agents("stop")
	m.MustRun("systemctl", "start", "etcd-agent")
	c.awaitWarning("no backups are being uploaded", m.Name, "a lost write")

	sound.MustRun("systemctl", "start", "etcd-agent")
	c.do(client, clientv3.OpPut("/data/later", "x"))
	c.awaitSafe()
	c.Expect(0, fmt.Sprint(verify, " --at ", early))
	c.Expect(0, restore)
	c.requireKeys(c.Client(), "/data/", "/data/early=x", "/data/later=x", "/data/lost=x")
}

func TestAMajorityThatHasLostAWriteReplacesNoBackup(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	sound, damaged := c.Members()[0], c.Members()[1:]
	client := c.Client(sound)
	for _, m := range damaged {
		m.MustRun("systemctl", "stop", "etcd-agent")
	}
	c.awaitSafe()
	c.do(client, clientv3.OpPut("/data/lost", "x"))
	c.awaitSafe()
	for _, m := range damaged {
		if m.LoseLastWrite(); c.get(c.Client(m), "/data/lost").Count != 0 {
			t.Fatal("it still has the write")
		}
	}

	c.agents("stop")
	damaged[0].MustRun("systemctl", "start", "etcd-agent")
	c.awaitWarning("no backups are being uploaded", "a lost write")
	c.requireNoNewSnapshot(0)

	// As for a reboot.
	sound.MustRun("systemctl", "stop", "etcd-member")
	c.requireNoNewSnapshot(25 * time.Second)
}

func (c cluster) requireNoNewSnapshot(after time.Duration) {
	c.T.Helper()
	time.Sleep(after)
	if snapshots := c.objects("snapshots"); len(snapshots) > 1 {
		c.T.Fatalf("it has uploaded a snapshot without the write: %v\n%s", snapshots, c.Run(verify).Stdout)
	}
}

// Its turn would not begin on the sound member, which would then no longer be ahead.
func TestAMajorityThatHasAnotherHolderReplacesNoBackup(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"start", "end"} {
		t.Run("it has lost a turn's "+lost, func(t *testing.T) {
			t.Parallel()
			c := start(t, 3)
			sound, damaged := c.Members()[0], c.Members()[1:]
			for _, m := range damaged {
				m.MustRun("systemctl", "stop", "etcd-agent")
			}
			c.awaitSafe()
			if lost == "start" {
				sound.MustRun("systemctl", "stop", "etcd-agent")
			}
			c.do(c.Client(sound), clientv3.OpPut("/data/lost", "x"))
			sound.MustRun("systemctl", "start", "etcd-agent")
			c.awaitSafe()
			if lost == "end" {
				sound.MustRun("systemctl", "stop", "etcd-agent")
			}
			for _, m := range damaged {
				for c.get(c.Client(m), "/data/lost").Count != 0 {
					m.LoseLastWrite()
				}
			}

			damaged[0].MustRun("systemctl", "start", "etcd-agent")
			c.requireNoNewSnapshot(15 * time.Second)
			damaged[0].WaitForJournal("a lost write")
		})
	}
}

// A turn that began and ended on that member alone would make up for two lost revisions.
func TestAnAgentsOwnWritesDoNotHideALostOne(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	sound, m := c.Members()[0], c.Members()[2]
	m.MustRun("systemctl", "stop", "etcd-agent")
	c.Members()[1].MustRun("systemctl", "stop", "etcd-agent")
	c.awaitSafe()
	c.do(c.Client(sound), clientv3.OpPut("/data/lost", "x"))
	c.awaitSafe()
	sound.MustRun("systemctl", "stop", "etcd-agent")
	// The end of the turn goes first.
	for c.get(c.Client(m), "/data/lost").Count != 0 {
		m.LoseLastWrite()
	}
	revision := func() int64 { return c.get(c.Client(m), "/data/").Header.Revision }
	before := revision()

	m.MustRun("systemctl", "start", "etcd-agent")
	// Time for three attempts.
	c.requireNoNewSnapshot(12 * time.Second)
	c.awaitWarning("no backups are being uploaded", m.Name, "a lost write")
	if after := revision(); after != before {
		t.Errorf("its revision has gone from %d to %d", before, after)
	}

	sound.MustRun("systemctl", "start", "etcd-agent")
	c.awaitSafe()
	c.Expect(0, restore)
	c.requireKeys(c.Client(), "/data/", "/data/lost=x")
}

// The turn's lease then never expires, and the sound members look as if they had lost its end.
func TestALeaderThatHasLostATurnsStartDoesNotStopTheUploads(t *testing.T) {
	t.Parallel()
	const key = "/etcdgen/backups/uploader"
	c := start(t, 3)
	uploader, other, damaged := c.Members()[0], c.Members()[1], c.Members()[2]
	c.makeLeader(other)
	c.agents("stop")
	uploader.MustRun("systemctl", "start", "etcd-agent")
	c.awaitSafe()
	lease := c.get(c.Client(uploader), key).Kvs[0].Lease
	for c.get(c.Client(damaged), key).Count != 0 {
		damaged.LoseLastWrite()
	}
	damaged.LoseLease(lease)

	must.Succeed(t, uploader.AgentProcess().Kill())
	c.makeLeader(damaged)
	c.agents("start")
	c.do(c.Client(other), clientv3.OpPut("/data/later", "x"))
	c.awaitSafe()
	c.Expect(0, verify)
}

// The two that are left then disagree about the turn, and neither has a majority.
func TestALeaderThatHasLostATurnsStartOutlivesTheUploader(t *testing.T) {
	t.Parallel()
	const key = "/etcdgen/backups/uploader"
	for _, first := range []string{"sound", "damaged"} {
		t.Run("the "+first+" member's agent is first", func(t *testing.T) {
			t.Parallel()
			c := start(t, 3)
			sound, damaged, uploader := c.Members()[0], c.Members()[1], c.Members()[2]
			client := c.Client(sound)
			c.makeLeader(sound)
			c.agents("stop")
			uploader.MustRun("systemctl", "start", "etcd-agent")
			c.awaitSafe()
			c.do(client, clientv3.OpPut("/data/lost", "x"))
			lease := c.get(client, key).Kvs[0].Lease
			for c.get(c.Client(damaged), key).Count != 0 {
				damaged.LoseLastWrite()
			}
			damaged.LoseLease(lease)
			for range 5 {
				c.do(client, clientv3.OpPut("/other", "x"))
			}
			if first == "sound" {
				sound.MustRun("systemctl", "start", "etcd-agent")
				time.Sleep(3 * time.Second)
			}
			c.awaitSafe()

			testbed.PowerOff(uploader)
			c.makeLeader(damaged)
			if first == "damaged" {
				damaged.MustRun("systemctl", "start", "etcd-agent")
				c.requireNoNewSnapshot(12 * time.Second)
				sound.MustRun("systemctl", "start", "etcd-agent")
			}
			c.do(client, clientv3.OpPut("/data/later", "x"))
			c.awaitSafe()
			c.Expect(0, verify)
		})
	}
}
