//go:build linux

package ops

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func put(m *testbed.Machine, key, value string) error {
	return m.Ask(func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.Put(ctx, key, value)
		return err
	})
}

func TestDefragEndsNoSpace(t *testing.T) {
	t.Parallel()
	quota := func(bytes int) string {
		return withoutAgents(3, fmt.Sprintf("etcd: {options: {quota-backend-bytes: %d}}", bytes))
	}
	c := start(t, quota(8<<20))
	writer := c.StartWriter()
	first := c.Machine("etcd-1")
	c.Eventually("one key's history to fill the quota", func() error {
		if err := put(first, "history", strings.Repeat("x", 1<<20)); !errors.Is(err, rpctypes.ErrNoSpace) {
			return fmt.Errorf("a write gives %w", err)
		}
		return nil
	})
	c.awaitStatus(allVote, "the alarm NOSPACE is raised", "etcdgen defrag")
	if said := c.Expect(0, "defrag FILE --compact --yes", "transferred leadership",
		"cleared the alarm NOSPACE"); strings.Count(said, "MiB -> 1.") != 3 {
		t.Error("not every member has shrunk to the one value")
	}
	c.WaitForWrite(writer)
	c.awaitStatus(allVote)

	t.Log("the keys alone fill the quota, which is then raised")
	c.Render(quota(1 << 19))
	c.Expect(1, apply, "a quota of 512 KiB would stop all writes")
	first.MustRun("sh", "-c", "sed -i s/=8388608/=524288/ "+etcdEnv+" && systemctl restart etcd-member")
	c.awaitStatus(allVote, "NOSPACE")
	c.Expect(1, "defrag FILE --yes", "its quota is 512 KiB", "raise etcd.options.quota-backend-bytes")
	c.Render(quota(1 << 30))
	c.Expect(0, apply)
	c.Expect(0, "defrag FILE --yes", "cleared the alarm NOSPACE")
	c.WaitForWrite(writer)
	c.CheckWrites(writer, c.Members()...)
}

func TestRestore(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, withoutAgents(3, jump, "dataDisk: /dev/vdb"))
	c := cluster{bed.ConsoleOn(bed.Outsider())}
	first, second, third := c.three()
	testbed.PowerOn(first, second, third)
	c.Expect(0, apply)
	writer := c.StartWriter()
	c.Eventually("a large value", func() error { return put(first, "large", strings.Repeat("x", 1<<20)) })
	writer.Stop()

	c.Expect(1, "backup FILE --to cluster.yaml", "exists, and is no snapshot")
	c.Expect(0, "backup FILE --to saved.db", "saved saved.db")
	saved := filepath.Join(c.Dir, "saved.db")
	if stat, err := os.Stat(saved); err != nil || stat.Mode() != 0o600 {
		t.Fatal(stat, err)
	}
	revision := func() (revision int64) {
		c.Eventually("the revision", func() error {
			return second.Ask(func(ctx context.Context, client *clientv3.Client) error {
				reply, err := client.Get(ctx, "later")
				if err == nil && reply.Count > 0 {
					t.Fatal("a key from after the backup is there")
				} else if err == nil {
					revision = reply.Header.Revision
				}
				return err
			})
		})
		return revision
	}
	before := revision()

	t.Log("a truncated snapshot")
	restarted := c.restarts(first, second, third)
	c.Operator.MustRun("sh", "-c", "head -c -4096 saved.db >short.db")
	c.Expect(1, "restore FILE --from short.db --yes", "short.db: is truncated")
	c.Expect(1, "restore FILE --from saved.db", "not confirmed")
	c.Expect(0, "restore FILE --from saved.db --dry-run", "will be lost")
	c.Expect(1, "restore FILE --from-member etcd-1 --yes", "has a quorum")
	restarted()

	t.Log("every disk is destroyed")
	testbed.Wipe(first, second, third)
	testbed.PowerOn(first, second, third)
	c.Expect(0, "restore FILE --from saved.db --yes", "restored")
	c.awaitStatus(allVote)
	c.CheckWrites(writer, first, second, third)
	c.Expect(0, apply, nothingToDo)
	restored := revision()
	if restored < before+1e9 {
		t.Errorf("the revision went from %d to %d", before, restored)
	}

	t.Log("onto the old machines, of which the first is gone; cut off, and run again")
	c.Eventually("a later write", func() error { return put(second, "later", "x") })
	c.powerOff(first)
	c.Expect(1, "restore FILE --from saved.db --yes", "--abandon etcd-1")
	const again = "restore FILE --from saved.db --yes --abandon etcd-1"
	third.Hook("systemctl", `[[ $1 = stop ]] && exit 1; real "$@"`)
	c.Expect(1, again, "loses revisions", "put back as they were")
	third.Hook("systemctl", "")
	if second.Exists(member.HoldFile) || third.Exists(member.HoldFile) {
		t.Fatal("a restore that could not stop a member has left a hold")
	}
	c.Eventually("the old cluster to serve", func() error { return put(second, "later", "y") })
	second.Hook("mv", `[[ $* = *restore/data* ]] && exit 1; real "$@"`)
	c.Expect(1, again, "the restore is not finished")
	second.Hook("mv", "")
	c.Expect(1, apply, "held by a restore")
	c.Expect(1, "restore FILE --cancel", "has moved the data of etcd-2, etcd-3")
	third.Hook("rm", `[[ "$* " = *"etcdgen/hold "* ]] && exit 1; real "$@"`)
	c.Expect(1, "restore FILE --resume --yes --abandon etcd-1", "the restored cluster serves")
	third.Hook("rm", "")
	c.Eventually("a write since", func() error { return put(second, "since", "x") })
	c.Expect(0, again, "finished the earlier restore")
	c.wantKey(third, "since")
	c.awaitStatus("unjoined voter voter", "has not joined")
	c.CheckWrites(writer, second, third)
	if next := revision(); next <= restored {
		t.Errorf("the revision went back from %d to %d", restored, next)
	}
	if aside, _ := filepath.Glob(third.Path("/var/lib/etcd/etcdgen/aside-*/member/snap/db")); len(aside) != 1 {
		t.Errorf("the data that was set aside is %v", aside)
	}
}

func TestAMembersOwnBackupRestores(t *testing.T) {
	t.Parallel()
	for version, system := range map[string]string{"3.5.36": "flatcar", "3.7.4": "fcos"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			c := start(t, testbed.Config(1, "os: "+system, "etcd: {version: "+version+"}", "backups: {}"))
			m := c.Machine("etcd-1")
			writer := c.StartWriter()
			writer.Stop()
			m.MustRun("systemctl", "start", "etcd-backup.service")
			m.MustRun("sh", "-c", "cp /var/lib/etcd/backups/*.db saved.db")
			c.Expect(0, "restore FILE --from saved.db --yes", "its data is now in")
			c.awaitStatus("voter")
			c.CheckWrites(writer, m)
		})
	}
}
