//go:build linux

package backup

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// BenchmarkRecoveryPoint destroys every disk under a writing client, and reports how
// long before that the oldest write was acknowledged that the restore does not bring back.
func BenchmarkRecoveryPoint(b *testing.B) {
	c := start(b, 3)
	var worst time.Duration
	for round := 0; b.Loop(); round++ {
		client, prefix := c.Client(), fmt.Sprintf("/round-%d/", round)
		var acknowledged []time.Time
		ctx, stop := context.WithCancel(context.Background())
		var writer sync.WaitGroup
		writer.Go(func() {
			for n := 0; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
				if _, err := client.Put(ctx, fmt.Sprint(prefix, n), ""); err == nil {
					acknowledged, n = append(acknowledged, time.Now()), n+1
				}
			}
		})
		// Each round strikes at another moment between two uploads.
		c.awaitSafe()
		time.Sleep(5*time.Second + time.Duration(round)*230*time.Millisecond)
		destroyed := time.Now()
		testbed.Wipe(c.Members()...)
		stop()
		writer.Wait()

		bootBlank(c.Members()...)
		c.Expect(0, restore)
		if restored := int(c.get(c.Client(), prefix).Count); restored < len(acknowledged) {
			worst = max(worst, destroyed.Sub(acknowledged[restored]))
		}
		c.Expect(0, apply)
		c.awaitSafe()
	}
	b.ReportMetric(worst.Seconds(), "s-of-writes-lost")
}

// sizes runs a benchmark at a tenth of its size too, to show how its cost grows.
func sizes(b *testing.B, size int, run func(b *testing.B, size int)) {
	for _, size := range []int{size / 10, size} {
		b.Run(strconv.Itoa(size), func(b *testing.B) { run(b, size) })
	}
}

// BenchmarkMassDeletion deletes so many keys in one request.
func BenchmarkMassDeletion(b *testing.B) {
	sizes(b, 1_000_000, func(b *testing.B, keys int) {
		c := start(b, 1)
		client := c.Client()
		for b.Loop() {
			c.fill(client, keys)
			c.awaitSafe()
			began := time.Now()
			c.deleteAll(client, "/q/")
			b.ReportMetric(time.Since(began).Seconds(), "s-to-delete")
			c.awaitSafe()
			b.ReportMetric(time.Since(began).Seconds(), "s-to-be-current")
		}
		b.ReportMetric(memoryMiB(c.Members()[0].AgentProcess(), "VmHWM"), "agent-MiB")
		c.requireRanges(1)
	})
}

// BenchmarkOutage has so many writes of 3 KB while the store is down.
func BenchmarkOutage(b *testing.B) {
	sizes(b, 180_000, func(b *testing.B, writes int) { outage(b, writes, 3000, 100) })
}

// BenchmarkOutageWithLargeValues has so many of 1.4 MB.
func BenchmarkOutageWithLargeValues(b *testing.B) {
	sizes(b, 400, func(b *testing.B, writes int) { outage(b, writes, 1_400_000, 2) })
}

// outage writes values that do not compress, and then has one client write while the agent catches up.
func outage(b *testing.B, writes, size, clients int) {
	c := start(b, 1)
	client, m := c.Client(), c.Members()[0]
	etcd := m.ProcessWithFile(member.EtcdData + "/snap/db")
	for b.Loop() {
		c.store.SetDown(true)
		c.inParallel(writes, clients, func(ctx context.Context, i int) error {
			_, err := client.Put(ctx, fmt.Sprint("/registry/pods/", i%(10*clients)), noise(size))
			return err
		})
		before, peak, began := memoryMiB(etcd, "VmRSS"), 0.0, time.Now()
		slowestWrite := func(during func()) (worst time.Duration) {
			ctx, stop := context.WithCancel(context.Background())
			var writer sync.WaitGroup
			writer.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
					at := time.Now()
					_, _ = client.Put(ctx, "/probe", "") // one that fails has taken its time too
					worst, peak = max(worst, time.Since(at)), max(peak, memoryMiB(etcd, "VmRSS"))
				}
			})
			during()
			stop()
			writer.Wait()
			return worst
		}
		c.store.SetDown(false)
		b.ReportMetric(slowestWrite(func() { c.awaitSafe() }).Seconds()*1000, "ms-slowest-write")
		took := time.Since(began)
		b.ReportMetric(took.Seconds(), "s-to-be-current")
		// For as long again with no backlog, which shows what is due to the machine.
		b.ReportMetric(slowestWrite(func() {
			for began := time.Now(); time.Since(began) < took; {
				c.awaitSafe()
			}
		}).Seconds()*1000, "ms-slowest-afterwards")
		b.ReportMetric(100*(peak/before-1), "%-more-etcd-memory")
	}
	b.ReportMetric(memoryMiB(m.AgentProcess(), "VmHWM"), "agent-MiB")
	c.requireRanges(1)
}

// BenchmarkWriteThroughput alternates short rounds with the agents and without. A virtual machine's
// speed drifts by more than the uploads cost, so it compares each round with the next, and needs many.
func BenchmarkWriteThroughput(b *testing.B) {
	const warmUp, length = time.Second, 3 * time.Second
	c := start(b, 3)
	client := c.Client()
	round := func() float64 {
		writesPerSecond(client, warmUp)
		return writesPerSecond(client, length)
	}
	var without, losses []float64
	for b.Loop() {
		with := round()
		c.agents("stop")
		without = append(without, round())
		losses = append(losses, math.Log(without[len(without)-1]/with))
		// The agents start with a snapshot, which should not grow from round to round.
		revision := c.do(client, clientv3.OpGet("/"))
		ask(c, func(ctx context.Context) (*clientv3.CompactResponse, error) {
			return client.Compact(ctx, revision, clientv3.WithCompactPhysical())
		})
		c.agents("start")
		c.awaitSafe()
	}
	mean, standardError := meanOf(losses)
	b.ReportMetric(median(without), "writes/s-without")
	b.ReportMetric(100*(1-math.Exp(-mean)), "%-slower")
	b.ReportMetric(100*standardError, "%-standard-error")
}

func meanOf(values []float64) (mean, standardError float64) {
	count, squares := float64(len(values)), 0.0
	for _, value := range values {
		mean += value / count
	}
	for _, value := range values {
		squares += (value - mean) * (value - mean)
	}
	return mean, math.Sqrt(squares / (count - 1) / count)
}

// BenchmarkLargeDatabase has three members with 1 GiB that does not compress.
func BenchmarkLargeDatabase(b *testing.B) {
	c := boot(b, 3, "etcd: {options: {quota-backend-bytes: 4294967296}}")
	client := c.Client()
	for batch := 0; c.databaseSize(client) < 1<<30; batch++ {
		var ops []clientv3.Op
		for i := range 100 {
			value := make([]byte, 8000)
			_, _ = rand.Read(value) // it cannot fail
			ops = append(ops, clientv3.OpPut(fmt.Sprintf("/fill/%d/%d", batch, i), string(value)))
		}
		c.do(client, clientv3.OpTxn(nil, ops, nil))
	}
	c.configure("changes: 1s", "changes: 10s")
	began := time.Now()
	c.awaitSafe()
	b.ReportMetric(time.Since(began).Seconds(), "s-to-the-first-snapshot")

	// Rounds alternate, since the database grows and the machine's speed drifts.
	var with, without []float64
	var peak float64
	for b.Loop() {
		with = append(with, writesPerSecond(client, 20*time.Second))
		for _, m := range c.Members() {
			peak = max(peak, memoryMiB(m.AgentProcess(), "VmHWM"))
		}
		c.awaitSafe()
		c.agents("stop")
		without = append(without, writesPerSecond(client, 20*time.Second))
		c.agents("start")
		c.awaitSafe()
	}
	b.Logf("writes a second with agents: %.0f; without: %.0f", with, without)
	b.ReportMetric(median(without), "writes/s-without")
	b.ReportMetric(100*(1-median(with)/median(without)), "%-slower")
	b.ReportMetric(peak, "peak-MiB")

	began = time.Now()
	c.Expect(0, verify)
	b.ReportMetric(time.Since(began).Seconds(), "s-to-verify")
}

func (c cluster) databaseSize(client *clientv3.Client) int64 {
	return ask(c, func(ctx context.Context) (*clientv3.StatusResponse, error) {
		return client.Status(ctx, client.Endpoints()[0])
	}).DbSize
}

// writesPerSecond has 64 clients put 256 bytes as fast as they can.
func writesPerSecond(client *clientv3.Client, length time.Duration) float64 {
	ctx, cancel := context.WithTimeout(context.Background(), length)
	defer cancel()
	var count atomic.Int64
	var writers sync.WaitGroup
	for i := range 64 {
		writers.Go(func() {
			for value := make([]byte, 256); ctx.Err() == nil; {
				_, _ = rand.Read(value) // it cannot fail
				if _, err := client.Put(ctx, fmt.Sprint("/load/", i), string(value)); err == nil {
					count.Add(1)
				}
			}
		})
	}
	writers.Wait()
	return float64(count.Load()) / length.Seconds()
}

// memoryMiB reads a field of the process's status, such as VmHWM for the most that it has had resident.
func memoryMiB(p *os.Process, field string) float64 {
	status := must.Get(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid)))
	return must.Get(strconv.ParseFloat(string(regexp.MustCompile(field + `:\s+(\d+)`).FindSubmatch(status)[1]), 64)) / 1024
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
