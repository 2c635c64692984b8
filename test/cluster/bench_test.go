//go:build linux

package cluster

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// These two benchmarks read their times from the journals. "s-ours" is what remains
// of the whole after taking out the time that belongs to etcd.

func BenchmarkFoundingThree(b *testing.B) {
	var quorum, whole, etcds time.Duration
	for b.Loop() {
		bed := testbed.New(b, testbed.Config(3, testbed.Embedded))
		start := time.Now()
		testbed.PowerOn(bed.Members()...)
		var last time.Time
		for _, m := range bed.Members() {
			if at := loggedAt(b, m, voter); at.After(last) {
				last = at
			}
		}
		quorum += loggedAt(b, bed.Members()[0], serving).Sub(start)
		whole += last.Sub(start)
		etcds += etcdsOwnTime(b, bed.Members()...)
		testbed.PowerOff(bed.Members()...)
	}
	report(b, quorum, "s-to-quorum")
	report(b, whole, "s-to-3-voters")
	report(b, whole-etcds, "s-ours")
}

func BenchmarkReinstall(b *testing.B) {
	bed := testbed.Start(b, testbed.Config(3, testbed.Embedded))
	m := bed.Machine("etcd-1")
	var whole, etcds time.Duration
	for b.Loop() {
		testbed.Wipe(m)
		// A real reinstall takes longer than etcd needs to settle.
		time.Sleep(settling + time.Second)
		start := time.Now()
		testbed.PowerOn(m)
		whole += loggedAt(b, m, voter).Sub(start)
		etcds += etcdsOwnTime(b, m)
	}
	report(b, whole, "s-to-voter")
	report(b, whole-etcds, "s-ours")
}

// BenchmarkFoundingWithApply is the ordinary path, from power-on until `apply --wait` has ended, agents included.
func BenchmarkFoundingWithApply(b *testing.B) {
	var whole time.Duration
	for b.Loop() {
		bed := testbed.New(b, testbed.Config(3))
		start := time.Now()
		testbed.PowerOn(bed.Members()...)
		bed.Apply()
		whole += time.Since(start)
		testbed.PowerOff(bed.Members()...)
	}
	report(b, whole, "s-to-healthy")
}

const (
	serving = "published local member to cluster"
	// settling is how long etcd must have been connected to its voters before it
	// will add a member.
	settling = 5 * time.Second
)

// etcdsOwnTime adds up the time from each start of etcd until it serves, and the
// time between its first and last refusal of a member for want of settling.
func etcdsOwnTime(b *testing.B, machines ...*testbed.Machine) (sum time.Duration) {
	var refusals []time.Time
	for _, m := range machines {
		begin := joining
		if strings.Contains(m.Journal(), founding) {
			begin = founding
		}
		sum += loggedAt(b, m, serving).Sub(loggedAt(b, m, begin))
		refusals = append(refusals, times(b, m, "rejecting member add request")...)
	}
	if slices.SortFunc(refusals, time.Time.Compare); len(refusals) > 0 {
		sum += refusals[len(refusals)-1].Sub(refusals[0])
	}
	return sum
}

func report(b *testing.B, sum time.Duration, unit string) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(sum.Seconds()/float64(b.N), unit)
}
