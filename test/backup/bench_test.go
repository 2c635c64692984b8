//go:build linux

package backup

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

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
			peak = max(peak, peakMiB(m))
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

func peakMiB(m *testbed.Machine) float64 {
	status := must.Get(os.ReadFile(fmt.Sprintf("/proc/%d/status", m.AgentProcess().Pid)))
	return must.Get(strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1]), 64)) / 1024
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
