//go:build linux

package backup

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func (c cluster) objects(dir string) []string {
	c.T.Helper()
	return slices.DeleteFunc(c.store.List(), func(key string) bool { return !strings.Contains(key, "/"+dir+"/") })
}

func TestWhatStatusCallsSafeRestores(t *testing.T) {
	t.Parallel()
	c := start(t, 1, "etcd: {version: 3.5.36}")
	client, m := c.Client(), c.Members()[0]
	restores := func() {
		t.Helper()
		c.do(client, clientv3.OpPut("/later", ""))
		c.awaitSafe()
		c.Expect(0, restore+" --dry-run")
	}

	t.Log("the file names another store than the agent uses")
	c.Render(c.base + strings.Replace(c.store.Config(), "some/prefix", "moved", 1))
	c.Expect(0, "status FILE", "is in "+testbed.StoreURL, "uploads to "+testbed.StoreURL+", and the file names s3://backups/moved")
	c.Render(c.base + c.store.Config())

	t.Log("all keys are imported without their leases, or with longer ones")
	for _, lease := range []clientv3.LeaseID{clientv3.NoLease, c.grant(client, 3600)} {
		for _, pair := range c.get(client, "").Kvs {
			c.do(client, clientv3.OpPut(string(pair.Key), string(pair.Value), clientv3.WithLease(lease)))
		}
		restores()
	}

	t.Log("an object is lost, which an agent sees at its start and then once a minute")
	restores()
	changes := c.objects("changes")
	c.store.Remove(changes[len(changes)-2])
	c.Expect(1, restore+" --dry-run", "is missing the changes")
	c.agents("restart")
	restores()
	m.WaitForJournal("a new snapshot follows")

	t.Log("an object is altered, and the operator uploads a snapshot")
	restores()
	changes = c.objects("changes")
	c.store.Put(changes[len(changes)-1], []byte("other"))
	c.Expect(0, "backup FILE --to "+testbed.StoreURL)
	c.do(client, clientv3.OpPut("/later", ""))
	c.awaitSafe()
	snapshots := len(c.objects("snapshots"))
	c.agents("restart")
	c.Eventually("the agent's snapshot", func() error {
		if len(c.objects("snapshots")) == snapshots && c.Run(restore+" --dry-run").Status != 0 {
			return fmt.Errorf("there are still %d", snapshots)
		}
		return nil
	})
	restores()

	t.Log("etcd is upgraded twice")
	for _, version := range []string{"3.6.17", "3.7.4"} {
		c.base = testbed.Config(1, "etcd: {version: "+version+"}")
		c.configure()
		restores()
	}

	t.Log("the key is lost, and replaced")
	key := must.Get(age.GenerateX25519Identity())
	must.Succeed(t, os.WriteFile(c.Dir+"/key.txt", []byte(key.String()), 0o600))
	old := c.store.Identity.Recipient().String()
	c.Render(c.base + strings.Replace(c.store.Config(), old, key.Recipient().String(), 1))
	c.awaitWarning("encrypts to " + old)
	c.Expect(0, apply)
	restores()
}

func TestStatusSaysWhyNoMemberReboots(t *testing.T) {
	t.Parallel()
	const lock = `updates: {strategy: lock, window: "00:00-24:00"}`
	bed := testbed.Start(t, testbed.Config(3, lock))
	c, m := cluster{Console: bed.Console()}, bed.Members()[0]
	c.Expect(0, apply)
	c.Render(testbed.Config(2, lock))
	c.Expect(0, "member remove FILE etcd-3 --yes")
	c.awaitWarning("only while etcd-1, etcd-2, etcd-3 serve", "etcdgen apply")
	c.Eventually("a refusal", func() error {
		_, reply := m.AskFleetLock(testbed.PreReboot)
		return testbed.Lacks(reply, "etcd-3 has not joined")
	})
	c.awaitWarning("the agent of etcd-1 waits: the machine may not reboot yet: etcd-3 has not joined")

	c.Expect(0, apply)
	c.Eventually("a reboot to be allowed", func() error {
		if granted, reply := m.AskFleetLock(testbed.PreReboot); !granted {
			return fmt.Errorf("the agent answers %s", reply)
		}
		return nil
	})
}

func TestLocalSnapshotsLeaveRoomAndDoNotFailUnseen(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "agent: {}")
	c.Render(c.base + "backups: {}")
	m := c.Members()[0]
	m.LimitDataDisk("768m")
	m.Hook("podman", `if [[ -e /run/rebuilt && $* == *etcdutl* ]]; then exit 127; fi; real "$@"`)
	testbed.PowerOn(m)
	c.Expect(0, applyAndWait)
	client, value := c.Client(), noise(1<<20)
	for i := range 40 {
		c.do(client, clientv3.OpPut(fmt.Sprint("/app/", i), value))
	}
	// snapshot gives those that are kept. Each gets a name of its own, though several fall in one second.
	runs := 0
	snapshot := func() []string {
		m.Run("systemctl", "start", "etcd-backup.service")
		runs++
		m.Run("sh", "-c", fmt.Sprintf("cd /var/lib/etcd/backups && mv 2[0-9][2-9]*.db 20100101T0000%02dZ.db", runs))
		return strings.Fields(m.MustRun("ls", "/var/lib/etcd/backups"))
	}
	metrics := func(want string) {
		t.Helper()
		c.Eventually("the metric", func() error {
			return testbed.Lacks(c.Operator.Run("curl", "-s", "http://"+m.IP.String()+":2382/metrics").Stdout,
				want, "etcdgen_data_disk_free_bytes ")
		})
	}

	m.WriteFile("/run/rebuilt", "", 0o644)
	snapshot()
	c.awaitWarning("the last scheduled snapshot on etcd-1 has failed", "etcdutl")
	metrics("etcdgen_local_snapshot_failed 1")
	m.Remove("/run/rebuilt")

	var kept []string
	for range 8 {
		kept = snapshot()
	}
	if len(kept) < 2 || len(kept) > 5 || kept[len(kept)-1] != "20100101T000009Z.db" {
		t.Errorf("the snapshots are %v", kept)
	}
	metrics("etcdgen_local_snapshot_failed 0")
	for i := range 100 {
		c.compact(client, c.do(client, clientv3.OpPut(fmt.Sprint("/app/", i%40), value)))
	}

	t.Log("something else takes the room")
	m.MustRun("sh", "-c", "head -c 200M /dev/zero >/var/lib/etcd/other")
	if kept := snapshot(); len(kept) > 0 {
		t.Errorf("%v take room that etcd needs", kept)
	}
	c.awaitWarning("has failed: the data disk has no room")

	t.Log("with a store alone, and no room for a spool either")
	c.Render(c.base + c.store.Config() + "\n  keep: 0")
	c.Expect(0, apply, "remove "+member.SnapshotTimer)
	c.do(client, clientv3.OpPut("/app/last", value))
	if warnings := strings.Join(c.awaitSafe().Warnings, "\n"); strings.Contains(warnings, "snapshot") {
		t.Errorf("status warns: %s", warnings)
	}
	if files, _ := filepath.Glob(m.Path(member.AgentSpool) + "/*"); len(files) > 0 {
		t.Errorf("the spool has %v", files)
	}
}
