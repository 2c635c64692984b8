//go:build linux

package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/testutil/teststore"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// A cluster is a console of a testbed whose agents upload to a store.
type cluster struct {
	testbed.Console
	store testbed.Store
	// base is cluster.yaml without its backups.
	base string
}

const (
	apply   = "apply FILE --yes"
	verify  = "backup verify FILE KEY"
	restore = "restore FILE KEY --yes --from " + testbed.StoreURL
)

var applyAndWait = apply + " --wait " + testbed.Patience.String()

// start returns once the first snapshot is in the store.
func start(t testing.TB, members int, more ...string) cluster {
	return newCluster(t, members, more...).start()
}

// start takes changes to the store's settings, as [cluster.configure] does.
func (c cluster) start(oldAndNew ...string) cluster {
	c.T.Helper()
	c.Render(c.base + strings.NewReplacer(oldAndNew...).Replace(c.store.Config()))
	testbed.PowerOn(c.Members()...)
	c.Expect(0, applyAndWait)
	c.awaitSafe()
	return c
}

// boot gives a cluster that does not use its store yet.
func boot(t testing.TB, members int, more ...string) cluster {
	c := newCluster(t, members, more...)
	c.Boot()
	return c
}

func newCluster(t testing.TB, members int, more ...string) cluster {
	return newClusterAt(t, testbed.NewStore(t, teststore.MinIO), testbed.Config(members, more...))
}

func newClusterAt(t testing.TB, store testbed.Store, base string) cluster {
	bed := testbed.New(t, base)
	return cluster{bed.Console(), bed.UseStore(store), base}
}

// neighbour is another cluster of one member, from a directory of its own, with the same store and prefix.
func (c cluster) neighbour(name string, more ...string) cluster {
	return newClusterAt(c.T, c.store, strings.Replace(testbed.Config(1, more...), "name: test", "name: "+name, 1))
}

// copyOf fills a neighbour from a history, as the manual does, and lets it upload.
func (c cluster) copyOf(history string) cluster {
	c.T.Helper()
	c.Render(c.base + c.store.Config())
	bootBlank(c.Members()...)
	c.Expect(1, restore, "has no backup of", history, "--history ID")
	c.Expect(0, restore+" --history "+history, "this makes a copy")
	c.Expect(0, apply)
	c.awaitSafe()
	return c
}

// moment is a time after all that was written so far, and before all that follows.
func (c cluster) moment() string {
	c.awaitSafe()
	// A snapshot's time is rounded up to the second.
	time.Sleep(time.Second)
	return time.Now().Format(time.RFC3339Nano)
}

// bootBlank powers wiped machines on, and returns once they wait for their keys.
func bootBlank(machines ...*testbed.Machine) {
	testbed.PowerOn(machines...)
	for _, m := range machines {
		m.WaitForJournal("waiting: no certificates")
	}
}

// configure applies the store's settings, with each old text replaced by the new one after it.
func (c cluster) configure(oldAndNew ...string) string {
	c.T.Helper()
	c.Render(c.base + strings.NewReplacer(oldAndNew...).Replace(c.store.Config()))
	return c.Expect(0, apply)
}

// report is `status --json` as a script would read it.
type report struct {
	ClusterID, Leader string
	Warnings          []string
	Backups           struct {
		Uploader     string
		SafeTime     time.Time
		SafeRevision int64
	}
}

func (c cluster) status() (r report) {
	c.T.Helper()
	result := c.Run("status FILE --json --timeout 6s")
	if err := json.Unmarshal([]byte(result.Stdout), &r); err != nil {
		c.T.Fatalf("%v\n%s", err, result.Stderr)
	}
	return r
}

// awaitSafe waits until status says that every write before the call is in the store.
func (c cluster) awaitSafe() (r report) {
	c.T.Helper()
	began := time.Now()
	c.Eventually("the writes to be in the store", func() error {
		if r = c.status(); r.Backups.SafeTime.Before(began) || r.Backups.Uploader == "" {
			return fmt.Errorf("status says %+v", r)
		}
		return nil
	})
	return r
}

func (c cluster) awaitWarning(texts ...string) {
	c.T.Helper()
	c.Eventually("a warning", func() error { return testbed.Lacks(strings.Join(c.status().Warnings, "\n"), texts...) })
}

// A history is one of `backup list --json`.
type history struct {
	ClusterID, RestoredFrom string
	Copy                    bool
	Restorable              []span
	Damage                  []string
}

type span struct {
	From, To struct {
		Revision int64
		Time     time.Time
	}
}

func (h history) covers(revision int64) bool {
	return slices.ContainsFunc(h.Restorable, func(s span) bool {
		return s.From.Revision <= revision && revision <= s.To.Revision
	})
}

func (c cluster) histories() []history {
	c.T.Helper()
	var list struct{ Histories []history }
	must.Succeed(c.T, json.Unmarshal([]byte(c.Expect(0, "backup list FILE --json")), &list))
	return list.Histories
}

func (c cluster) history(id string) history {
	c.T.Helper()
	histories := c.histories()
	i := slices.IndexFunc(histories, func(h history) bool { return h.ClusterID == id })
	if i < 0 {
		c.T.Fatalf("the store has no history of %s: %+v", id, histories)
	}
	return histories[i]
}

func (c cluster) agents(action string) {
	c.T.Helper()
	for _, m := range c.Members() {
		m.MustRun("systemctl", action, "etcd-agent")
	}
}

// ask repeats a request until it succeeds, so it must be one that may be carried out twice.
func ask[Reply any](c cluster, request func(context.Context) (Reply, error)) (reply Reply) {
	c.T.Helper()
	c.Eventually("a request", func() (err error) {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		reply, err = request(ctx)
		return err
	})
	return reply
}

// do gives the revision after an operation.
func (c cluster) do(client *clientv3.Client, op clientv3.Op) int64 {
	c.T.Helper()
	return ask(c, func(ctx context.Context) (*clientv3.TxnResponse, error) { return client.Txn(ctx).Then(op).Commit() }).
		Header.Revision
}

func (c cluster) get(client *clientv3.Client, prefix string) *clientv3.GetResponse {
	c.T.Helper()
	return ask(c, func(ctx context.Context) (*clientv3.GetResponse, error) {
		return client.Get(ctx, prefix, clientv3.WithPrefix())
	})
}

// requireKeys takes "key=value" for all that are under the prefix, in order.
func (c cluster) requireKeys(client *clientv3.Client, prefix string, want ...string) {
	c.T.Helper()
	var got []string
	for _, pair := range c.get(client, prefix).Kvs {
		got = append(got, string(pair.Key)+"="+string(pair.Value))
	}
	if !slices.Equal(got, want) {
		c.T.Fatalf("etcd has %q, want %q", got, want)
	}
}

func (c cluster) grant(client *clientv3.Client, ttl int64) clientv3.LeaseID {
	c.T.Helper()
	return ask(c, func(ctx context.Context) (*clientv3.LeaseGrantResponse, error) { return client.Grant(ctx, ttl) }).ID
}

// compact passes over the error of a second attempt.
func (c cluster) compact(client *clientv3.Client, revision int64) {
	c.T.Helper()
	ask(c, func(ctx context.Context) (*clientv3.CompactResponse, error) {
		reply, err := client.Compact(ctx, revision, clientv3.WithCompactPhysical())
		if errors.Is(err, rpctypes.ErrCompacted) {
			return reply, nil
		}
		return reply, err
	})
}
