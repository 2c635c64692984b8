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

	"github.com/etcdgen/etcdgen/internal/testbed"
)

func put(m *testbed.Machine, key, value string) error {
	return m.Ask(func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.Put(ctx, key, value)
		return err
	})
}

func TestDefragEndsNoSpace(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(3, "etcd: {options: {quota-backend-bytes: 4194304}}"))
	writer := c.StartWriter()
	first := c.Machine("etcd-1")
	c.Eventually("one key's history to fill the quota", func() error {
		if err := put(first, "history", strings.Repeat("x", 1<<20)); !errors.Is(err, rpctypes.ErrNoSpace) {
			return fmt.Errorf("a write gives %w", err)
		}
		return nil
	})
	c.awaitStatus(allVote, "the alarm NOSPACE is raised", "etcdgen defrag")
	c.expect(0, "defrag FILE --yes", "handed the leadership", "cleared the alarm NOSPACE")
	c.WaitForWrite(writer)
	for _, m := range c.awaitStatus(allVote).Members {
		if m.DBSize >= 3<<20 {
			t.Errorf("%s still has %d bytes", m.Name, m.DBSize)
		}
	}
	c.CheckWrites(writer, c.Members()...)
}

func TestRestore(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Config(3, jump, "certs: {delivery: push}", "dataDisk: /dev/vdb"))
	c := cluster{bed, t, bed.Outsider()}
	first, second, third := c.three()
	testbed.PowerOn(first, second, third)
	c.expect(0, apply)
	writer := c.StartWriter()
	c.Eventually("a large value", func() error { return put(first, "large", strings.Repeat("x", 1<<20)) })
	writer.Stop()

	c.expect(1, "backup FILE --to cluster.yaml", "exists, and is no snapshot")
	c.expect(0, "backup FILE --to saved.db", "saved saved.db")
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
	c.expect(1, "restore FILE --from short.db --yes", "short.db: is truncated")
	c.expect(1, "restore FILE --from saved.db", "not confirmed")
	restarted()

	t.Log("every disk is destroyed")
	testbed.Wipe(first, second, third)
	testbed.PowerOn(first, second, third)
	c.expect(0, "restore FILE --from saved.db --yes", "restored")
	c.awaitStatus(allVote)
	c.CheckWrites(writer, first, second, third)
	c.expect(0, apply, nothingToDo)
	restored := revision()
	if restored < before+1e9 {
		t.Errorf("the revision went from %d to %d", before, restored)
	}

	t.Log("onto the old machines, of which the first is gone; cut off, and run again")
	c.Eventually("a later write", func() error { return put(second, "later", "x") })
	c.powerOff(first)
	c.expect(1, "restore FILE --from saved.db --yes", "--abandon etcd-1")
	second.Hook("mv", `[[ $* = *restore/data* ]] && exit 1; real "$@"`)
	c.expect(1, "restore FILE --from saved.db --yes --abandon etcd-1", "the restore is not finished")
	second.Hook("mv", "")
	c.expect(1, apply, "held by a restore")
	c.expect(0, "restore FILE --from saved.db --yes --abandon etcd-1")
	c.awaitStatus("unjoined voter voter", "has not joined")
	c.CheckWrites(writer, second, third)
	if again := revision(); again <= restored {
		t.Errorf("the revision went back from %d to %d", restored, again)
	}
	if aside, _ := filepath.Glob(third.Path("/var/lib/etcd/etcdgen/aside-*/member/snap/db")); len(aside) != 1 {
		t.Errorf("the data that was set aside is %v", aside)
	}
}
