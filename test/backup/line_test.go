//go:build linux

package backup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestProductionIsNeverTakenForItsCopy(t *testing.T) {
	t.Parallel()
	prod := start(t, 1)
	prod.do(prod.Client(), clientv3.OpPut("/app/database", "prod"))
	beforeCopy := prod.moment()
	prod.do(prod.Client(), clientv3.OpPut("/later", ""))
	id := prod.awaitSafe().ClusterID
	testbed.PowerOff(prod.Members()...)

	staging := prod.neighbour("staging").copyOf(id)
	staging.requireKeys(staging.Client(), "/app/", "/app/database=prod")
	staging.do(staging.Client(), clientv3.OpPut("/app/database", "staging"))
	copyID := staging.awaitSafe().ClusterID
	if h := prod.history(copyID); !h.Copy || h.RestoredFrom != id {
		t.Errorf("the copy is listed as %+v", h)
	}
	staging.Expect(0, verify, "(cluster "+copyID+")")
	staging.Expect(1, "rewind FILE KEY --prefix /app/ --at "+beforeCopy, "--history ID takes: "+id)

	t.Log("production loses every disk, and then its lock file too")
	testbed.Wipe(prod.Members()...)
	prod.Expect(0, verify, "(cluster "+id+")")
	bootBlank(prod.Members()...)
	prod.Expect(0, restore+" --dry-run", "(cluster "+id+")")
	must.Succeed(t, os.Remove(prod.Dir+"/cluster.lock"))
	prod.Expect(0, restore, "(cluster "+id+")")
	prod.requireKeys(prod.Client(), "/app/", "/app/database=prod")
}

func TestRewindFindsATimeBetweenTwoRestores(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	c.do(c.Client(), clientv3.OpPut("/price", "first"))
	first := c.moment()
	c.do(c.Client(), clientv3.OpPut("/price", "second"))
	c.awaitSafe()
	c.Expect(0, restore)
	c.awaitSafe()
	c.do(c.Client(), clientv3.OpPut("/orders/1", "paid"))
	between := c.moment()
	c.do(c.Client(), clientv3.OpPut("/orders/1", "spoilt"))
	c.awaitSafe()
	c.Expect(0, restore+" --at "+first)
	last := c.awaitSafe().ClusterID

	c.Expect(0, restore+" --dry-run", "(cluster "+last+")")
	c.Expect(0, "rewind FILE KEY --yes --prefix /orders/ --at "+between)
	c.requireKeys(c.Client(), "/orders/", "/orders/1=paid")
	c.requireKeys(c.Client(), "/price", "/price=first")
}

func TestRewindReadsNoRevisionInAnotherPast(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	client, m := c.Client(), c.Members()[0]
	data, copied := m.Path(member.EtcdData), t.TempDir()+"/member"
	testbed.PowerOff(m)
	mustRun(t, "cp", "-a", data, copied)
	testbed.PowerOn(m)
	c.awaitSafe()
	revision := c.do(client, clientv3.OpPut("/app/past", "first"))
	then := c.moment()
	c.do(client, clientv3.OpPut("/app/past", "later"))
	c.awaitSafe()

	t.Log("the disk is rolled back, and the cluster uses those revisions again before any agent notices")
	testbed.PowerOff(m)
	c.store.SetDown(true)
	must.Succeed(t, os.RemoveAll(data))
	mustRun(t, "cp", "-a", copied, data)
	testbed.PowerOn(m)
	last := c.do(client, clientv3.OpPut("/app/past", "second"))
	c.agents("stop")
	c.store.SetDown(false)
	for last < revision+20 {
		last = c.do(client, clientv3.OpPut("/app/past", "second"))
	}
	rewind := "rewind FILE KEY --dry-run --show-values --prefix /app/ --at "
	c.Expect(0, rewind+then, "from the backup of", `+ "first"`)

	c.agents("start")
	c.awaitSafe()
	c.compact(client, last)
	c.Expect(0, rewind+then, "from the backup of", `+ "first"`)
	t.Log("a revision means the present past, if the store has that, and never the abandoned one")
	if result := c.Run(fmt.Sprint(rewind, revision)); strings.Contains(result.Stdout, `"first"`) ||
		!strings.Contains(result.Stdout, "from the backup of") && !strings.Contains(result.Stderr, "rolled back") {
		t.Errorf("the rewind says:\n%s%s", result.Stdout, result.Stderr)
	}
}

// A head's fingerprint leaves the value out.
func TestARollbackIsNoticedThoughAKeyIsRewrittenAlike(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	client, m := c.Client(), c.Members()[0]
	data, spool, copied := m.Path(member.EtcdData), m.Path(member.AgentSpool), t.TempDir()
	c.agents("stop")
	testbed.PowerOff(m)
	mustRun(t, "cp", "-a", data, spool, copied)
	// Each past takes the turn once, and then has these writes.
	write := func(value string) (last int64) {
		for range 5 {
			last = c.do(client, clientv3.OpPut("/past", value))
		}
		return last
	}
	testbed.PowerOn(m)
	c.awaitSafe()
	undone := write("old")
	c.awaitSafe()

	c.store.SetDown(true)
	testbed.PowerOff(m)
	for _, dir := range []string{data, spool} {
		must.Succeed(t, os.RemoveAll(dir))
		mustRun(t, "cp", "-a", filepath.Join(copied, filepath.Base(dir)), dir)
	}
	testbed.PowerOn(m)
	c.Eventually("the agent to take the turn", func() error {
		if reply, err := client.Get(t.Context(), member.AgentKeys+"backups/uploader"); err != nil || reply.Count == 0 {
			return errors.New("nobody has it")
		}
		return nil
	})
	if again := write("new"); again != undone {
		t.Fatalf("the pasts end at revisions %d and %d", undone, again)
	}
	c.store.SetDown(false)
	c.awaitSafe()
	c.Expect(0, restore)
	c.requireKeys(c.Client(), "/past", "/past=new")
}

// rolledBack gives a cluster that is behind its store, and whose agent is stopped and has not noticed.
func rolledBack(t *testing.T) cluster {
	c := start(t, 1)
	client, m := c.Client(), c.Members()[0]
	data, copied := m.Path(member.EtcdData), t.TempDir()+"/member"
	testbed.PowerOff(m)
	mustRun(t, "cp", "-a", data, copied)
	testbed.PowerOn(m)
	c.awaitSafe()
	for range 50 {
		c.do(client, clientv3.OpPut("/past", "first"))
	}
	c.awaitSafe()

	testbed.PowerOff(m)
	c.store.SetDown(true)
	must.Succeed(t, os.RemoveAll(data))
	mustRun(t, "cp", "-a", copied, data)
	testbed.PowerOn(m)
	c.do(client, clientv3.OpPut("/past", "second"))
	c.agents("stop")
	c.store.SetDown(false)
	return c
}

func TestABackupAfterARollbackIsTheNewest(t *testing.T) {
	t.Parallel()
	c := rolledBack(t)
	c.Expect(0, restore+" --dry-run", "if it was rolled back, it loses every write since")
	abandoned := c.history(c.status().ClusterID).Restorable[0].From.Time.Format(time.RFC3339Nano)
	c.Expect(0, "backup FILE --to "+testbed.StoreURL)
	c.Expect(0, restore+" --dry-run --at "+abandoned, "was rolled back, and loses every write since")
	c.Expect(0, restore)
	c.requireKeys(c.Client(), "/past", "/past=second")
}

func TestABackupJoinsAnAgentThatHasNoticedTheRollback(t *testing.T) {
	t.Parallel()
	c := rolledBack(t)
	c.agents("start")
	c.awaitSafe()
	revision := c.do(c.Client(), clientv3.OpPut("/past", "third"))
	c.awaitSafe()
	c.agents("stop")
	c.do(c.Client(), clientv3.OpPut("/past", "fourth"))

	t.Log("the agent's series has only its first head while the command runs")
	underWay := map[string][]byte{}
	for _, key := range c.store.List() {
		if strings.Contains(key, "/000002-") && !strings.HasSuffix(key, "/head.json.zst") {
			underWay[key] = c.store.Get(key)
			c.store.Remove(key)
		}
	}
	c.Expect(0, "backup FILE --to "+testbed.StoreURL)
	for key, content := range underWay {
		c.store.Put(key, content)
	}
	c.Expect(0, fmt.Sprint(restore, " --dry-run --at ", revision))
}

// The agent's series ends before the point that the disk goes back to, and so shows no other past.
func TestASnapshotFromBeforeARollbackHidesNoLaterWrite(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	client, m := c.Client(), c.Members()[0]
	data, copied := m.Path(member.EtcdData), t.TempDir()+"/member"
	c.awaitSafe()
	c.agents("stop")
	c.do(client, clientv3.OpPut("/past", "shared"))
	c.store.SetDown(true)
	testbed.PowerOff(m)
	mustRun(t, "cp", "-a", data, copied)
	testbed.PowerOn(m)
	for range 50 {
		c.do(client, clientv3.OpPut("/past", "first"))
	}
	c.agents("stop")
	c.store.SetDown(false)
	c.Expect(0, "backup FILE --to "+testbed.StoreURL)

	testbed.PowerOff(m)
	must.Succeed(t, os.RemoveAll(data))
	must.Succeed(t, os.RemoveAll(m.Path(member.AgentSpool)))
	mustRun(t, "cp", "-a", copied, data)
	testbed.PowerOn(m)
	c.do(client, clientv3.OpPut("/past", "second"))
	c.awaitSafe()
	c.Expect(0, restore)
	c.requireKeys(c.Client(), "/past", "/past=second")
}
