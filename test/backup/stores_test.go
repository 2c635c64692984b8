//go:build linux

package backup

import (
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/backup/pitr"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/testutil/teststore"
)

func TestAStoreBehindAProxyThatWantsTheBucketInTheHostName(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	strict := c.store.Strict()
	strict.Set(teststore.Faults{OnlyVirtualHost: true})
	// Only the proxy knows the store's name.
	way := fmt.Sprintf(`endpoint: "https://%s", proxy: %q`, teststore.Domain, c.StoreProxy(c.store))
	_, endpoint, _ := strings.Cut(c.store.Config(), "s3: {")
	endpoint, _, _ = strings.Cut(endpoint, ",")
	c.Render(c.base + strings.Replace(c.store.Config(), endpoint, way, 1))
	c.Expect(1, "backup list FILE", "set backups.s3.addressing to virtual-host")

	c.start(endpoint, way+", addressing: virtual-host")
	c.Expect(0, "backup FILE --to "+testbed.StoreURL)
	strict.Set(teststore.Faults{OnlyVirtualHost: true, BusyUntil: time.Now().Add(4 * time.Second)})
	c.Expect(0, verify+" --all")
}

func TestVerifyRefusesWhatRestoreRefuses(t *testing.T) {
	t.Parallel()
	c := start(t, 1, "etcd: {version: 3.5.36}")
	client := c.Client()
	for i := range 9 {
		c.do(client, clientv3.OpPut(fmt.Sprint("/", i), strings.Repeat("x", 1<<20)))
	}
	c.awaitSafe()
	c.Expect(0, verify)
	for etcd, refusal := range map[string]string{
		"version: 3.7.4": "cannot take over a snapshot of 3.5",
		"version: 3.5.36, options: {quota-backend-bytes: 8388608}": "so writes would fail",
	} {
		c.Render(testbed.Config(1, "etcd: {"+etcd+"}") + c.store.Config())
		c.Expect(1, restore+" --dry-run", refusal)
		c.Expect(3, verify, refusal)
	}
}

// BenchmarkRestoreFromAFarStore times a whole restore, with 100 ms added to each request to the store.
func BenchmarkRestoreFromAFarStore(b *testing.B) {
	for _, objects := range []int64{200, 2000} {
		b.Run(fmt.Sprint(objects), func(b *testing.B) {
			c := newCluster(b, 1)
			strict := c.store.Strict()
			// The added changes must follow the last uploaded one, which can be behind the first snapshot.
			c.start().do(c.Client(), clientv3.OpPut("/after-the-snapshot", ""))
			c.awaitSafe()
			c.agents("stop")
			c.addChanges(objects)
			strict.Set(teststore.Faults{Latency: 100 * time.Millisecond})
			began := time.Now()
			c.Expect(0, verify)
			verified := time.Since(began)
			id := c.status().ClusterID
			for b.Loop() {
				c.Expect(0, restore+" --history "+id)
			}
			b.ReportMetric(verified.Seconds(), "s-to-verify")
			if got := c.get(c.Client(), "/added/").Count; got != 10*objects {
				b.Errorf("%d keys were restored", got)
			}
		})
	}
}

// addChanges continues the newest series with objects of ten writes each, which an agent would take an hour for.
func (c cluster) addChanges(objects int64) {
	ctx := c.T.Context()
	point := must.Get(c.catalog().Choose(ctx, pitr.Choice{}))
	series, revision := point.History.Newest(), point.Revision
	store := must.Get(s3store.Open(c.storePlace(), teststore.Keys))
	must.Get(store.Heads(ctx, series.Cluster, series.ClusterID))
	writer, batch := must.Get(store.Begin(series.SeriesID, series.Head, []string{c.store.Identity.Recipient().String()})), s3store.NewBatch()
	for range objects {
		for range 10 {
			revision++
			batch.Add(&mvccpb.Event{Kv: &mvccpb.KeyValue{
				Key: fmt.Append(nil, "/added/", revision), Value: must.Get(io.ReadAll(io.LimitReader(rand.Reader, 1000))),
				CreateRevision: revision, ModRevision: revision, Version: 1,
			}}, time.Now())
		}
		must.Succeed(c.T, writer.PutChanges(ctx, batch, s3store.Hash{}, time.Now()))
	}
}

func (c cluster) storePlace() target.Store {
	return target.Store{URL: testbed.StoreURL, Endpoint: c.store.Endpoint(), CA: c.store.CA}
}
