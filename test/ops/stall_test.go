//go:build linux

package ops

import (
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// BenchmarkWriteStall reports the longest time between two acknowledged writes
// of one client that knows all three members, over all rounds of a rolling change.
func BenchmarkWriteStall(b *testing.B) {
	const static = "static: {}, hostsFile: true"
	for _, bench := range []struct {
		name, config string
		round        func(c cluster)
	}{
		{"undisturbed", testbed.Config(3), func(cluster) { time.Sleep(5 * time.Second) }},
		{"plain restarts", testbed.Config(3), func(c cluster) {
			for _, m := range c.Members() {
				m.MustRun("systemctl", "restart", "etcd-member")
				c.WaitForVoters(c.Members()...)
			}
		}},
		{"an option", testbed.Config(3), func(c cluster) {
			c.Render(testbed.Config(3, "etcd: {options: {snapshot-count: 5000}}"))
			c.From.MustRun("etcdgen", testbed.Words(apply)...)
		}},
		{"an upgrade", testbed.Config(3), func(c cluster) {
			c.Render(testbed.Config(3, "etcd: {version: 3.7.4}"))
			c.From.MustRun("etcdgen", testbed.Words(apply)...)
		}},
		{"a round of reboots", testbed.Config(3, withLock), func(c cluster) {
			c.From.MustRun("etcdgen", testbed.Words(apply)...)
			c.rebootAll(func() {})
		}},
		{"a renumbering", metal(static, 11, 12, 13), func(c cluster) {
			for _, m := range c.Members() {
				m.Hook("nmcli", nmcli)
			}
			c.publishDeclared()
			c.Render(metal(static, 21, 22, 23))
			c.From.MustRun("etcdgen", testbed.Words(apply)...)
			c.publishDeclared()
		}},
	} {
		b.Run(bench.name, func(b *testing.B) {
			var longest time.Duration
			for b.Loop() {
				c := start(b, bench.config)
				endpoints := c.Cluster.Endpoints()
				if c.Cluster.Network.Static != nil {
					endpoints = urlsAt(11, 12, 13, 21, 22, 23)
				}
				writer := c.startWriterAt(endpoints)
				bench.round(c)
				c.WaitForWrite(writer)
				writer.Stop()
				c.CheckWrites(writer, c.Members()...)
				longest = max(longest, writer.LongestStall())
				testbed.PowerOff(c.Members()...)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(longest.Milliseconds()), "ms-longest-stall")
		})
	}
}
