//go:build linux

package backup

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/backup/pitr"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/testutil/teststore"
)

var (
	seeds = flag.Int("seeds", 3, "how many histories TestRandomHistories plays; they take turns at etcd's series and at the stores")
	first = flag.Int("first", 0, "the seed of the first history")
)

const (
	modelPrefix = "/model/"
	stepKey     = "/step"
	steps       = 150
)

// A version is one key in the model.
type version struct {
	value                          string
	lease                          clientv3.LeaseID
	created, modified, countOfPuts int64
}

type state map[string]version

func (s state) add(pair *mvccpb.KeyValue) {
	s[string(pair.Key)] = version{
		string(pair.Value), clientv3.LeaseID(pair.Lease), pair.CreateRevision, pair.ModRevision, pair.Version,
	}
}

// A game plays random requests on a cluster, and on a model that learns nothing from etcd but revisions.
type game struct {
	cluster
	dice   *rand.Rand
	client *clientv3.Client
	// strict is nil unless the store is behind that proxy.
	strict *teststore.Proxy
	// id and release are the cluster's.
	id, release string

	now state
	// past has the state at the revision of each transaction.
	past map[int64]state
	// ttls has every lease that was granted, and open those that have not ended.
	ttls map[clientv3.LeaseID]int64
	open []clientv3.LeaseID
	// revision is that of the last transaction, and safe the last that is known to be in the store.
	revision, safe int64
	// needed are revisions that must be restorable, whatever gaps there are.
	needed []int64
}

func TestRandomHistories(t *testing.T) {
	t.Parallel()
	for seed := *first; seed < *first+*seeds; seed++ {
		release := []string{"3.5.36", "3.6.17", "3.7.4"}[seed%3]
		store := []string{"MinIO", "SeaweedFS", "a strict proxy"}[(seed+seed/3)%3]
		t.Run(fmt.Sprint("seed ", seed, " on ", release, " and ", store), func(t *testing.T) {
			t.Parallel()
			g := &game{
				dice: rand.New(rand.NewPCG(uint64(seed), 0)), release: "etcd: {version: " + release + "}",
				now: state{}, past: map[int64]state{}, ttls: map[clientv3.LeaseID]int64{},
			}
			program := teststore.MinIO
			if store == "SeaweedFS" {
				program = teststore.SeaweedFS
			}
			g.cluster = newClusterAt(t, testbed.NewStore(t, program), testbed.Config(3, g.release))
			if store == "a strict proxy" {
				g.strict = g.store.Strict()
			}
			g.id, g.client = g.start().status().ClusterID, g.Client()
			g.check(g.play())
		})
	}
}

// play returns a revision that was compacted while no agent ran.
func (g *game) play() (inGap int64) {
	events := []func(){
		g.killUploader, g.killUploader, g.moveLeader, g.moveLeader, g.restartUploadersEtcd, g.letLeaseExpire,
		g.writeLargeRevision, g.compactAll, func() { inGap = g.leaveGap() },
		g.deleteMany, g.writeLargeValues, g.leaseEachKey, g.failStore, g.startNeighbour,
	}
	due := g.dice.Perm(steps)
	for step := range steps {
		if i := slices.Index(due[:len(events)], step); i >= 0 {
			events[i]()
		}
		switch roll := g.dice.IntN(20); {
		case roll == 0:
			// Later ones would leave few revisions to restore, with agents that die so often.
			g.compact(g.client, max(g.safe-g.dice.Int64N(10), 1))
		case roll <= 2:
			g.openLease(3600 + g.dice.Int64N(3600))
		case roll == 3 && len(g.open) > 0:
			g.revoke(g.open[g.dice.IntN(len(g.open))])
		}
		g.commit(g.randomOps()...)
	}
	g.catchUp()
	g.commit(g.randomOps()...)
	g.catchUp()
	return inGap
}

func (g *game) catchUp() { g.safe = g.awaitSafe().Backups.SafeRevision }

// compactAll leaves etcd no history, under an agent that is watching.
func (g *game) compactAll() {
	g.catchUp()
	g.commit(g.randomOps()...)
	g.compact(g.client, g.revision)
	g.catchUp()
}

// randomOps touches each directory once at most, since etcd refuses a transaction that writes a key twice.
func (g *game) randomOps() (ops []clientv3.Op) {
	for _, dir := range g.dice.Perm(4)[:1+g.dice.IntN(3)] {
		prefix := fmt.Sprintf("%s%d/", modelPrefix, dir)
		key := prefix + []string{"a", "b", "c", "\x00\xff", "d/e"}[g.dice.IntN(5)]
		value := strings.Repeat(fmt.Sprint(g.dice.Uint32()), g.dice.IntN(4))
		switch roll := g.dice.IntN(12); {
		case roll == 0:
			ops = append(ops, clientv3.OpDelete(prefix, clientv3.WithPrefix()))
		case roll <= 2:
			ops = append(ops, clientv3.OpDelete(key))
		case roll <= 5 && len(g.open) > 0:
			ops = append(ops, g.put(key, value, g.open[g.dice.IntN(len(g.open))]))
		default:
			ops = append(ops, g.put(key, value, clientv3.NoLease))
		}
	}
	return ops
}

// put names the lease in the value too, since an Op does not tell it.
func (g *game) put(key, value string, lease clientv3.LeaseID) clientv3.Op {
	if lease != clientv3.NoLease {
		value = fmt.Sprintf("lease %d %s", lease, value)
	}
	return clientv3.OpPut(key, value, clientv3.WithLease(lease))
}

// commit carries a transaction out exactly once, whatever fails meanwhile.
func (g *game) commit(ops ...clientv3.Op) {
	reply := ask(g.cluster, func(ctx context.Context) (*clientv3.TxnResponse, error) {
		return g.client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(stepKey), "=", g.revision)).
			Then(append(ops, clientv3.OpPut(stepKey, ""))...).Else(clientv3.OpGet(stepKey)).Commit()
	})
	if g.revision = reply.Header.Revision; !reply.Succeeded {
		g.revision = reply.Responses[0].GetResponseRange().Kvs[0].ModRevision
	}
	for _, op := range ops {
		key := string(op.KeyBytes())
		if op.IsDelete() {
			maps.DeleteFunc(g.now, func(k string, _ version) bool {
				return k == key || k > key && k < string(op.RangeBytes())
			})
			continue
		}
		v, exists := g.now[key]
		if !exists {
			v.created = g.revision
		}
		v.value, v.lease, v.modified, v.countOfPuts = string(op.ValueBytes()), clientv3.NoLease, g.revision, v.countOfPuts+1
		_, _ = fmt.Sscanf(v.value, "lease %d", &v.lease) // most have none
		g.now[key] = v
	}
	g.past[g.revision] = maps.Clone(g.now)
}

func (g *game) openLease(ttl int64) clientv3.LeaseID {
	lease := g.grant(g.client, ttl)
	g.ttls[lease], g.open = ttl, append(g.open, lease)
	return lease
}

func (g *game) endLease(lease clientv3.LeaseID) {
	g.open = slices.DeleteFunc(g.open, func(other clientv3.LeaseID) bool { return other == lease })
	maps.DeleteFunc(g.now, func(_ string, v version) bool { return v.lease == lease })
}

func (g *game) revoke(lease clientv3.LeaseID) {
	ask(g.cluster, func(ctx context.Context) (*clientv3.LeaseRevokeResponse, error) {
		reply, err := g.client.Revoke(ctx, lease)
		if errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return reply, nil
		}
		return reply, err
	})
	g.endLease(lease)
}

func (g *game) letLeaseExpire() {
	const key = modelPrefix + "expiring"
	lease := g.openLease(3600)
	g.commit(g.put(key, "", lease))
	// Moved to the short lease in a request that may fail, so that a slow machine cannot spoil the model.
	short := g.grant(g.client, 2)
	g.Eventually("the lease to expire", func() error {
		ctx, cancel := context.WithTimeout(context.Background(), testbed.Patience)
		defer cancel()
		_, err := g.client.Txn(ctx).If(clientv3.Compare(clientv3.LeaseValue(key), "=", lease)).
			Then(clientv3.OpPut(key, "", clientv3.WithLease(short))).Commit()
		if errors.Is(err, rpctypes.ErrLeaseNotFound) {
			short = g.grant(g.client, 2)
		}
		if g.get(g.client, key).Count > 0 {
			return errors.New("its key is still there")
		}
		return nil
	})
	delete(g.now, key)
}

// writeLargeRevision ends in one whose events take more than a watch sends at once.
func (g *game) writeLargeRevision() {
	const prefix = modelPrefix + "large/"
	for i := range 3 {
		g.commit(g.put(fmt.Sprint(prefix, i, strings.Repeat("k", 900_000)), "", clientv3.NoLease))
	}
	g.commit(clientv3.OpDelete(prefix, clientv3.WithPrefix()))
}

// deleteMany is the mistake that backups are for.
func (g *game) deleteMany() {
	const prefix = modelPrefix + "many/"
	for batch := range 20 + g.dice.IntN(20) {
		var ops []clientv3.Op
		for i := range 127 {
			ops = append(ops, g.put(fmt.Sprint(prefix, batch, "/", i), "", clientv3.NoLease))
		}
		g.commit(ops...)
	}
	g.needed = append(g.needed, g.revision)
	g.commit(clientv3.OpDelete(prefix, clientv3.WithPrefix()))
}

// writeLargeValues leaves one of them. They do not compress.
func (g *game) writeLargeValues() {
	value := make([]byte, 1_400_000)
	for range 4 {
		for i := range value {
			value[i] = byte(g.dice.Uint32())
		}
		g.commit(g.put(modelPrefix+"value", string(value), clientv3.NoLease))
	}
	g.needed = append(g.needed, g.revision)
}

func (g *game) leaseEachKey() {
	var ops []clientv3.Op
	for i := range 100 {
		ops = append(ops, g.put(fmt.Sprint(modelPrefix, "leased/", i), "", g.openLease(3600+int64(i))))
	}
	g.commit(ops...)
	g.needed = append(g.needed, g.revision)
}

// failStore lets the writes go on while the store cannot be reached, or refuses every request.
func (g *game) failStore() {
	const outage = 3 * time.Second
	g.catchUp()
	if g.strict != nil {
		g.strict.Set(teststore.Faults{BusyUntil: time.Now().Add(outage), CutAfter: 100_000})
	} else {
		g.store.SetDown(true)
		defer g.store.SetDown(false)
	}
	for range 10 {
		g.commit(g.randomOps()...)
		time.Sleep(outage / 10)
	}
	g.needed = append(g.needed, g.revision)
}

// startNeighbour adds a second cluster to the prefix: a copy of this one, or one with its name and a short retention.
func (g *game) startNeighbour() {
	g.catchUp()
	var other cluster
	if g.dice.IntN(2) == 0 {
		other = g.neighbour("staging", g.release).copyOf(g.id)
	} else {
		other = g.neighbour("test", g.release).start("changes: 1s", "changes: 1s\n  every: 1m\n  retain: 1m")
	}
	other.do(other.Client(), clientv3.OpPut(modelPrefix+"0/a", "the neighbour's"))
	other.awaitSafe()
	testbed.PowerOff(other.Members()...)
}

func (g *game) uploader() *testbed.Machine {
	var name string
	g.Eventually("an uploader", func() error {
		if reply := g.get(g.client, "/etcdgen/backups/uploader"); reply.Count > 0 {
			name = string(reply.Kvs[0].Value)
			return nil
		}
		return errors.New("there is none")
	})
	return g.Machine(name)
}

// killUploader lets the writes go on while no agent watches.
func (g *game) killUploader() {
	g.catchUp()
	g.commit(g.randomOps()...)
	if process := g.uploader().AgentProcess(); process != nil {
		_ = process.Kill() // it may have ended by itself
	}
}

func (g *game) restartUploadersEtcd() {
	g.uploader().MustRun("systemctl", "restart", "--no-block", "etcd-member")
}

func (g *game) moveLeader() { g.makeLeader(g.Members()[g.dice.IntN(3)]) }

func (c cluster) makeLeader(next *testbed.Machine) {
	c.Eventually("a new leader", func() error {
		var id uint64
		err := next.Ask(func(ctx context.Context, client *clientv3.Client) error {
			status, err := client.Status(ctx, next.ClientURL())
			if err == nil {
				id = status.Header.MemberId
			}
			return err
		})
		for _, m := range c.Members() {
			if err == nil && m.Ask(func(ctx context.Context, client *clientv3.Client) error {
				_, err := client.MoveLeader(ctx, id)
				return err
			}) == nil {
				return nil
			}
		}
		return errors.Join(err, errors.New("no member hands over"))
	})
}

func (g *game) leaveGap() int64 {
	g.catchUp()
	g.agents("stop")
	g.commit(g.randomOps()...)
	lost := g.revision
	g.commit(g.randomOps()...)
	g.compact(g.client, g.revision)
	g.agents("start")
	g.catchUp()
	return lost
}

func (g *game) check(inGap int64) {
	t, h := g.T, g.history(g.id)
	g.Expect(0, verify+" --all", "it has the live cluster's hash")
	g.Expect(1, fmt.Sprint(restore, " --at ", inGap), "no backup of the cluster", "the last point before it", "the first after it")
	covered := slices.DeleteFunc(slices.Sorted(maps.Keys(g.past)), func(revision int64) bool { return !h.covers(revision) })
	t.Logf("%d of %d revisions can be restored, in %d ranges", len(covered), len(g.past), len(h.Restorable))
	if !h.covers(g.revision) || len(covered) < steps/2 {
		t.Fatalf("too few revisions can be restored: %+v", h.Restorable)
	}
	catalog := g.catalog()
	for _, i := range g.dice.Perm(len(covered))[:16] {
		g.needed = append(g.needed, covered[i])
	}
	record := must.Get(secrets.Store{Cluster: g.Cluster}.RecordedCluster())
	for _, revision := range g.needed {
		point := must.Get(catalog.Choose(context.Background(), pitr.Choice{At: s3store.At{Revision: revision}, Record: record}))
		database, err := catalog.Rebuild(context.Background(), point)
		must.Succeed(t, err)
		got := state{}
		must.Succeed(t, database.Keys(modelPrefix, got.add))
		database.Close()
		g.compare("the replay", revision, got)
	}

	revision := covered[g.dice.IntN(len(covered))]
	g.Expect(0, fmt.Sprint(restore, " --at ", revision))
	client, got := g.Client(), state{}
	for _, pair := range g.get(client, modelPrefix).Kvs {
		got.add(pair)
	}
	// A lease that was revoked before an agent could ask for its length comes back short, and may be gone by now.
	for key, v := range g.past[revision] {
		if v.lease == clientv3.NoLease {
			continue
		}
		lease := ask(g.cluster, func(ctx context.Context) (*clientv3.LeaseTimeToLiveResponse, error) {
			return client.TimeToLive(ctx, v.lease)
		})
		switch ended := !slices.Contains(g.open, v.lease); {
		case ended && lease.TTL < 0:
			got[key] = v
		case lease.GrantedTTL != g.ttls[v.lease] && (!ended || lease.GrantedTTL > 10):
			t.Errorf("the lease of %.40q has %d seconds, and had %d", key, lease.GrantedTTL, g.ttls[v.lease])
		}
	}
	g.compare("the restored cluster", revision, got)
}

func (g *game) compare(what string, revision int64, got state) {
	g.T.Helper()
	want := g.past[revision]
	for _, key := range slices.Concat(slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(got))) {
		if got[key] != want[key] {
			g.T.Fatalf("at revision %d, %s has %.40q as %+.60v, and the model as %+.60v", revision, what, key, got[key], want[key])
		}
	}
}

// catalog reads the store from the test's own process.
func (c cluster) catalog() *pitr.Catalog {
	c.T.Helper()
	text := strings.Replace(string(must.Get(os.ReadFile(c.Cluster.File))), c.Cluster.Backups.S3.Endpoint, c.store.Endpoint(), 1)
	file := must.Get(spec.Parse(c.Cluster.File, []byte(text)))
	catalog, err := pitr.List(context.Background(), file, testbed.StoreURL, c.store.Identity.String(), io.Discard)
	must.Succeed(c.T, err)
	return catalog
}
