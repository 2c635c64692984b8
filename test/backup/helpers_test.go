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

// A cluster is a testbed whose agents upload to a store.
type cluster struct {
	*testbed.Bed
	t     testing.TB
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
	c := newCluster(t, members, more...)
	c.Render(c.base + c.store.Config())
	testbed.PowerOn(c.Members()...)
	c.expect(0, applyAndWait)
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
	base := testbed.Config(members, more...)
	bed := testbed.New(t, base)
	return cluster{bed, t, bed.StartStore(), base}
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
	c.t.Helper()
	c.Render(c.base + strings.NewReplacer(oldAndNew...).Replace(c.store.Config()))
	return c.expect(0, apply)
}

// expand takes a command line in which FILE is the cluster file, and KEY gives the identity.
var expand = strings.NewReplacer("FILE", "cluster.yaml", "KEY", "--identity key.txt").Replace

func (c cluster) run(line string) testbed.Result {
	c.t.Helper()
	result := c.Operator.Run("etcdgen", strings.Fields(expand(line))...)
	c.checkNoSecret("etcdgen "+line, result.Stdout+result.Stderr)
	return result
}

func (c cluster) checkNoSecret(where, text string) {
	c.t.Helper()
	for _, secret := range []string{teststore.Keys.SecretKey[:6], "AGE-SECRET-KEY", "PRIVATE KEY"} {
		if strings.Contains(text, secret) {
			c.t.Fatalf("%s shows a secret", where)
		}
	}
}

// expect checks a command's exit status and that it says all of the texts, and returns all that it said.
func (c cluster) expect(status int, line string, texts ...string) string {
	c.t.Helper()
	result := c.run(line)
	said := result.Stdout + result.Stderr
	if err := lacks(said, texts...); err != nil || result.Status != status {
		c.t.Fatalf("etcdgen %s: exit status %d, want %d; %v\n%s", line, result.Status, status, err, said)
	}
	c.t.Logf("etcdgen %s\n%s", line, said)
	return said
}

func lacks(said string, texts ...string) error {
	for _, text := range texts {
		if !strings.Contains(said, text) {
			return fmt.Errorf("%q is missing from:\n%s", text, said)
		}
	}
	return nil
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
	c.t.Helper()
	result := c.run("status FILE --json --timeout 6s")
	if err := json.Unmarshal([]byte(result.Stdout), &r); err != nil {
		c.t.Fatalf("%v\n%s", err, result.Stderr)
	}
	return r
}

// awaitSafe waits until status says that every write before the call is in the store.
func (c cluster) awaitSafe() (r report) {
	c.t.Helper()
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
	c.t.Helper()
	c.Eventually("a warning", func() error { return lacks(strings.Join(c.status().Warnings, "\n"), texts...) })
}

// A history is one of `backup list --json`.
type history struct {
	ClusterID, RestoredFrom string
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
	c.t.Helper()
	var list struct{ Histories []history }
	must.Succeed(c.t, json.Unmarshal([]byte(c.expect(0, "backup list FILE --json")), &list))
	return list.Histories
}

func (c cluster) agents(action string) {
	c.t.Helper()
	for _, m := range c.Members() {
		m.MustRun("systemctl", action, "etcd-agent")
	}
}

// ask repeats a request until it succeeds, so it must be one that may be carried out twice.
func ask[Reply any](c cluster, request func(context.Context) (Reply, error)) (reply Reply) {
	c.t.Helper()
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
	c.t.Helper()
	return ask(c, func(ctx context.Context) (*clientv3.TxnResponse, error) { return client.Txn(ctx).Then(op).Commit() }).
		Header.Revision
}

func (c cluster) get(client *clientv3.Client, prefix string) *clientv3.GetResponse {
	c.t.Helper()
	return ask(c, func(ctx context.Context) (*clientv3.GetResponse, error) {
		return client.Get(ctx, prefix, clientv3.WithPrefix())
	})
}

// requireKeys takes "key=value" for all that are under the prefix, in order.
func (c cluster) requireKeys(client *clientv3.Client, prefix string, want ...string) {
	c.t.Helper()
	var got []string
	for _, pair := range c.get(client, prefix).Kvs {
		got = append(got, string(pair.Key)+"="+string(pair.Value))
	}
	if !slices.Equal(got, want) {
		c.t.Fatalf("etcd has %q, want %q", got, want)
	}
}

func (c cluster) grant(client *clientv3.Client, ttl int64) clientv3.LeaseID {
	c.t.Helper()
	return ask(c, func(ctx context.Context) (*clientv3.LeaseGrantResponse, error) { return client.Grant(ctx, ttl) }).ID
}

// compact passes over the error of a second attempt.
func (c cluster) compact(client *clientv3.Client, revision int64) {
	c.t.Helper()
	ask(c, func(ctx context.Context) (*clientv3.CompactResponse, error) {
		reply, err := client.Compact(ctx, revision, clientv3.WithCompactPhysical())
		if errors.Is(err, rpctypes.ErrCompacted) {
			return reply, nil
		}
		return reply, err
	})
}
