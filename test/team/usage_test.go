//go:build linux

package team

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/ops/usage"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// BenchmarkUsage reads 1 GiB from a cluster's only member, which is also the one that a client writes to.
func BenchmarkUsage(b *testing.B) {
	for _, size := range []int{1 << 10, 1 << 20} {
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
			var stall time.Duration
			var peak int64
			for b.Loop() {
				writer := bed.StartWriter()
				cmd := bed.Operator.Command("etcdgen", "usage", "--json")
				var report usage.Report
				must.Succeed(b, json.Unmarshal(must.Get(cmd.Output()), &report))
				bed.WaitForWrite(writer)
				writer.Stop()
				if report.Keys < int64(keys) || report.Bytes < 1<<30 {
					b.Fatalf("%+v", report)
				}
				stall, peak = max(stall, writer.LongestStall()), max(peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
			}
			b.ReportMetric(float64(stall.Milliseconds()), "ms-longest-stall")
			b.ReportMetric(float64(peak>>10), "MiB-peak")
		})
	}
}
