//go:build linux

package backup

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestEveryDiskIsLost(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	client := c.Client()
	lease := c.grant(client, 3600)
	c.do(client, clientv3.OpPut("/lease/kept", "x", clientv3.WithLease(lease)))
	writer := c.StartWriter()
	before := c.awaitSafe()
	lost := before.ClusterID
	c.Expect(0, apply, "nothing to do")
	c.Expect(0, "status FILE --via ssh", "backups: every write until")
	must.Succeed(t, os.Link(c.Dir+"/cluster.lock", c.Dir+"/stale.lock"))

	t.Log("the uploader's machine dies")
	dead := c.Machine(before.Backups.Uploader)
	metrics := c.Operator.MustRun("curl", "-s", "http://"+dead.IP.String()+":2382/metrics")
	if !regexp.MustCompile(`(?s)etcdgen_backup_safe_timestamp_seconds 1\.\d+e\+09.*etcdgen_backup_uploading 1`).MatchString(metrics) {
		t.Errorf("the uploader's metrics are:\n%s", metrics)
	}
	if info := must.Get(os.Stat(dead.Path(member.AgentCredentials))); info.Mode() != 0o600 {
		t.Errorf("the credentials have the mode %v", info.Mode())
	}
	c.CheckNoSecret("the journal", dead.AllJournals()+dead.ReadFile(member.AgentSettings))
	testbed.PowerOff(dead)
	c.WaitForWrite(writer)
	writer.Stop()
	c.awaitSafe()
	if spans := c.histories()[0].Restorable; len(spans) != 1 {
		t.Errorf("the takeover left a gap: %+v", spans)
	}

	t.Log("all machines are replaced, and on request found an empty cluster that uploads too")
	testbed.Wipe(c.Members()...)
	c.Expect(0, verify, "it has the live cluster's hash")
	bootBlank(c.Members()...)
	c.Expect(1, applyAndWait, "nothing was changed", "--from "+testbed.StoreURL, "--new-cluster")
	c.Expect(0, applyAndWait+" --new-cluster")
	empty := c.awaitSafe().ClusterID
	c.Expect(1, restore, "several clusters", lost, empty, "--history ID")

	c.Expect(0, restore+" --history "+lost, "(cluster "+lost+")", "restored")
	c.CheckWrites(writer, c.Members()...)
	left := ask(c, func(ctx context.Context) (*clientv3.LeaseTimeToLiveResponse, error) {
		return c.Client().TimeToLive(ctx, lease, clientv3.WithAttachedKeys())
	})
	if left.GrantedTTL != 3600 || len(left.Keys) != 1 {
		t.Errorf("the lease came back as %+v", left)
	}

	t.Log("the restored cluster has a history of its own, which a stale lock file leads to as well")
	restored := c.awaitSafe().ClusterID
	if !slices.ContainsFunc(c.histories(), func(h history) bool { return h.ClusterID == restored && h.RestoredFrom == lost }) {
		t.Error("the new history does not say where it came from")
	}
	c.Expect(0, verify, "(cluster "+restored+")", "it has the live cluster's hash")
	must.Succeed(t, os.Rename(c.Dir+"/stale.lock", c.Dir+"/cluster.lock"))
	c.Expect(0, verify, "(cluster "+restored+")")
}

func TestRestoreToATime(t *testing.T) {
	t.Parallel()
	netlab.Need(t, "age", "zstd")
	c := start(t, 1)
	client := c.Client()
	c.do(client, clientv3.OpPut("/a", "first"))
	first := must.Get(time.Parse(time.RFC3339Nano, c.moment()))
	c.do(client, clientv3.OpPut("/a", "second"))
	c.awaitSafe()
	second := time.Now()
	c.do(client, clientv3.OpDelete("/a"))
	// A range ends at a whole second.
	c.awaitSafe()
	at := func(t time.Time) string { return restore + " --at " + t.Format(time.RFC3339Nano) }
	c.Expect(1, at(first.Add(-time.Hour)), "no backup of the cluster", "the first after it is revision")
	c.Expect(1, at(first.Add(time.Hour)), "no backup of the cluster", "the last point before it is revision")

	testbed.Wipe(c.Members()...)
	bootBlank(c.Members()...)
	c.Expect(0, at(second), "no agent is on etcd-1 yet")
	c.Expect(0, apply, "as the agent")
	c.requireKeys(c.Client(), "/a", "/a=second")
	t.Log("a point before that restore is found through the cluster that it replaced")
	c.awaitSafe()
	c.Expect(0, restore+" --dry-run", "every write after revision")
	c.Expect(0, at(first))
	c.requireKeys(c.Client(), "/a", "/a=first")
	c.awaitSafe()

	t.Log("age and zstd give a snapshot that etcd's own tool reads")
	c.agents("stop")
	object := strings.Fields(c.Expect(0, "backup FILE --to "+testbed.StoreURL, "saved s3://"))[1]
	must.Succeed(t, os.WriteFile(c.Dir+"/object", c.store.Get(strings.TrimSuffix(strings.SplitN(object, "/", 4)[3], ":")), 0o600))
	etcdutl := testbed.Program("etcdutl", "3.6")
	c.Operator.MustRun("bash", "-euo", "pipefail", "-c", fmt.Sprintf(`
		age -d -i key.txt object | zstd -d >plain.db
		%[1]s snapshot restore plain.db --data-dir from-store
		etcdgen backup cluster.yaml --to - | cat >piped.db
		%[1]s snapshot restore piped.db --data-dir from-pipe`, etcdutl))
	c.Expect(0, verify, "keys at revision")
}
