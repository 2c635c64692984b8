//go:build linux

package backup

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/etcdgen/etcdgen/internal/backup/pitr"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// agentMiB is the most memory that an agent may take.
const agentMiB = 128

func noise(size int) string {
	value := make([]byte, size)
	_, _ = rand.Read(value) // it cannot fail
	return string(value)
}

// inParallel calls do for each number below count.
func (c cluster) inParallel(count, atOnce int, do func(ctx context.Context, i int) error) {
	c.T.Helper()
	group, ctx := errgroup.WithContext(context.Background())
	group.SetLimit(atOnce)
	for i := range count {
		group.Go(func() error { return do(ctx, i) })
	}
	must.Succeed(c.T, group.Wait())
}

// fill writes small keys under /q/, a hundred to a revision.
func (c cluster) fill(client *clientv3.Client, count int) {
	c.T.Helper()
	c.inParallel(count/100, 8, func(ctx context.Context, i int) error {
		var ops []clientv3.Op
		for j := range 100 {
			ops = append(ops, clientv3.OpPut(fmt.Sprintf("/q/%07d", 100*i+j), "1"))
		}
		_, err := client.Txn(ctx).Then(ops...).Commit()
		return err
	})
}

// deleteAll gives the revision of the deletion, also if the first request took so long that it was repeated.
func (c cluster) deleteAll(client *clientv3.Client, prefix string) int64 {
	c.T.Helper()
	mark := "/deleted/" + rand.Text()
	c.do(client, clientv3.OpTxn([]clientv3.Cmp{clientv3.Compare(clientv3.ModRevision(mark), "=", 0)},
		[]clientv3.Op{clientv3.OpDelete(prefix, clientv3.WithPrefix()), clientv3.OpPut(mark, "")}, nil))
	return c.get(client, mark).Kvs[0].ModRevision
}

// keysAt counts the keys under a prefix that the store has at a revision.
func (c cluster) keysAt(revision int64, prefix string) (count int) {
	c.T.Helper()
	catalog, ctx := c.catalog(), context.Background()
	point, err := catalog.Choose(ctx, pitr.Choice{At: s3store.At{Revision: revision}})
	must.Succeed(c.T, err)
	database, err := catalog.Rebuild(ctx, point)
	must.Succeed(c.T, err)
	defer database.Close()
	must.Succeed(c.T, database.Keys(prefix, func(*mvccpb.KeyValue) { count++ }))
	return count
}

// requireDeletion checks that the store has all keys under a prefix before a revision, and none at it.
func (c cluster) requireDeletion(revision int64, prefix string, keys int) {
	c.T.Helper()
	c.awaitSafe()
	if before, after := c.keysAt(revision-1, prefix), c.keysAt(revision, prefix); before != keys || after != 0 {
		c.T.Errorf("the backups have %d of %d keys before the deletion, and %d after it", before, keys, after)
	}
}

func (c cluster) requireRanges(want int) {
	c.T.Helper()
	if h := c.histories()[0]; len(h.Restorable) != want || len(h.Damage) > 0 {
		c.T.Fatalf("the store has %+v, want %d ranges", h, want)
	}
}

func (c cluster) requireSmallAgent(m *testbed.Machine) {
	c.T.Helper()
	if peak := memoryMiB(m.AgentProcess(), "VmHWM"); peak > agentMiB {
		c.T.Errorf("the agent has taken %.0f MiB", peak)
	}
}

func TestTheRevisionBeforeAMassDeletionIsRestorable(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	client, m := c.Client(), c.Members()[0]
	c.fill(client, 100_000)
	c.requireDeletion(c.deleteAll(client, "/q/"), "/q/", 100_000)
	c.requireRanges(1)

	t.Log("a deletion that no object takes, while the store is down, and compacted at once")
	c.store.SetDown(true)
	for range 14 {
		c.do(client, clientv3.OpPut("/long/"+noise(1<<20), ""))
	}
	deletion := c.deleteAll(client, "/long/")
	c.awaitWarning("no backups are being uploaded")
	c.compact(client, deletion)
	c.store.SetDown(false)
	c.requireDeletion(deletion, "/long/", 14)
	m.WaitForJournal("one revision has more changes than an object takes")
	c.requireSmallAgent(m)

	t.Log("a deletion within a backlog that would stall etcd")
	c.agents("stop")
	for i := range 40 {
		c.do(client, clientv3.OpPut(fmt.Sprint("/large/", i), strings.Repeat("x", 1_400_000)))
	}
	deletion = c.deleteAll(client, "/large/")
	c.agents("start")
	c.requireDeletion(deletion, "/large/", 40)
	m.WaitForJournal("would stall etcd")
	c.Expect(0, verify)
}

func TestAnOutageOfTheStoreLeavesNoGap(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	client, m := c.Client(), c.Members()[0]
	spooled := func(revision int64) {
		t.Helper()
		c.Eventually("the spool to have the changes", func() error {
			files, _ := filepath.Glob(m.Path(member.AgentSpool) + "/*")
			if len(files) == 0 || filepath.Base(files[len(files)-1]) < fmt.Sprintf("%019d", revision) {
				return fmt.Errorf("it has %v", files)
			}
			return nil
		})
	}
	c.store.SetDown(true)
	var revision int64
	for i := range 100 {
		revision = c.do(client, clientv3.OpPut(fmt.Sprint("/large/", i%5), noise(1_400_000)))
	}
	spooled(revision)
	c.requireSmallAgent(m)
	c.awaitWarning("no backups are being uploaded", "cannot reach the store")

	t.Log("the spool outlasts the agent, and the next one adds to it")
	must.Succeed(t, m.AgentProcess().Kill())
	revision = c.do(client, clientv3.OpPut("/after", "the restart"))
	spooled(revision)

	t.Log("each key has a lease of its own")
	leases := make([]clientv3.LeaseID, 2000)
	c.inParallel(len(leases), 32, func(ctx context.Context, i int) error {
		lease, err := client.Grant(ctx, int64(3600+i))
		if err == nil {
			leases[i] = lease.ID
			_, err = client.Put(ctx, fmt.Sprint("/leased/", i), "", clientv3.WithLease(lease.ID))
		}
		return err
	})
	revision = c.deleteAll(client, "/large/")
	spooled(revision)
	c.compact(client, revision)
	c.store.SetDown(false)
	c.requireDeletion(revision, "/large/", 5)
	c.requireRanges(1)
	c.requireSmallAgent(m)
	if files, _ := filepath.Glob(m.Path(member.AgentSpool) + "/*"); len(files) > 2 {
		t.Errorf("the spool still has %v", files)
	}

	c.Expect(0, restore)
	client = c.Client()
	for i := 0; i < len(leases); i += 97 {
		lease := ask(c, func(ctx context.Context) (*clientv3.LeaseTimeToLiveResponse, error) {
			return client.TimeToLive(ctx, leases[i])
		})
		if lease.GrantedTTL != int64(3600+i) {
			t.Errorf("the lease of %d seconds came back with %d", 3600+i, lease.GrantedTTL)
		}
	}
}

func TestAnUploaderThatIsCutOffFromTheStoreIsRelieved(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	m := c.Machine(c.awaitSafe().Backups.Uploader)
	m.MustRun("nft", "add table inet cut; add chain inet cut out { type filter hook output priority 0; }; "+
		"add rule inet cut out tcp dport 9000 reject with tcp reset")
	c.do(c.Client(), clientv3.OpPut("/while", "cut off"))
	if uploader := c.awaitSafe().Backups.Uploader; uploader == m.Name {
		t.Errorf("%s is said to upload", uploader)
	}
	m.WaitForJournal("another member can reach the store")
	c.requireRanges(1)
}
