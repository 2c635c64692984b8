//go:build linux

package team

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/ops/usage"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// BenchmarkUsage reads 1 GiB from a cluster's only member, which is also the one that a client writes to.
func BenchmarkUsage(b *testing.B) {
	for _, size := range []int{1 << 20, 8 << 10, 1 << 10} {
		b.Run(fmt.Sprint("values of ", size, " bytes"), func(b *testing.B) {
			bed := testbed.Start(b, testbed.Config(1, staggered, "etcd: {options: {quota-backend-bytes: 4294967296}}"))
			client, value, keys := bed.Client(), strings.Repeat("x", size), 1<<30/size
			var batch []clientv3.Op
			for i := range keys {
				key := fmt.Sprintf("/registry/%s/team-%d/web-%d", []string{"pods", "events", "secrets"}[i%3], i%50, i)
				if batch = append(batch, clientv3.OpPut(key, value)); len(batch) == 128 || len(batch)*size >= 1<<20 {
					must.Get(client.Txn(b.Context()).Then(batch...).Commit())
					batch = nil
				}
			}
			quiet := bed.StartWriter()
			time.Sleep(10 * time.Second)
			quiet.Stop()
			began := time.Now()
			must.Get(client.Get(b.Context(), "/", clientv3.WithPrefix(), clientv3.WithCountOnly(), clientv3.WithSerializable()))
			count := time.Since(began)

			var stall time.Duration
			var peak int64
			for b.Loop() {
				writer := bed.StartWriter()
				output, memory := runWatched(b, bed.Operator.Command("etcdgen", "usage", "--json"))
				var report usage.Report
				must.Succeed(b, json.Unmarshal(output, &report))
				bed.WaitForWrite(writer)
				writer.Stop()
				if report.Keys < int64(keys) || report.Bytes < 1<<30 {
					b.Fatalf("%+v", report)
				}
				stall, peak = max(stall, writer.LongestStall()), max(peak, memory)
			}
			b.ReportMetric(float64(stall.Milliseconds()), "ms-longest-stall")
			b.ReportMetric(float64(quiet.LongestStall().Milliseconds()), "ms-stall-without")
			b.ReportMetric(float64(count.Milliseconds()), "ms-to-count-all")
			b.ReportMetric(float64(peak>>10), "MiB-peak")
		})
	}
}

// runWatched gives the output, and the peak memory in KiB. The one that wait reports is at least that of this process.
func runWatched(b *testing.B, cmd *exec.Cmd) (output []byte, peak int64) {
	var stdout bytes.Buffer
	cmd.Stdout = &stdout
	must.Succeed(b, cmd.Start())
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			if err != nil || peak == 0 {
				b.Fatalf("%v, with a peak of %d", err, peak)
			}
			return stdout.Bytes(), peak
		case <-time.After(20 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)) // it may have ended
			if _, rest, found := strings.Cut(string(status), "VmHWM:"); found {
				peak = must.Get(strconv.ParseInt(strings.Fields(rest)[0], 10, 64))
			}
		}
	}
}
