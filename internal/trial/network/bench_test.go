package network

import (
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// timeRoundTrips includes the time of the guests' own stacks, so the network adds less than it reports.
func timeRoundTrips(b *testing.B, conn net.Conn) {
	var times []time.Duration
	for b.Loop() {
		start := time.Now()
		roundTrip(b, conn)
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)*99/100].Microseconds()), "p99-µs")
}

func BenchmarkRoundTrip(b *testing.B) {
	b.Run("switched", func(b *testing.B) {
		s := newSite(b, flat)
		s.boot("b", 0, "")
		timeRoundTrips(b, reach(b, s.boot("a", 0, ""), "10.20.0.12"))
	})
	b.Run("routed", func(b *testing.B) {
		s := newSite(b, racks)
		s.boot("b", 0, "10.20.2.254")
		timeRoundTrips(b, reach(b, s.boot("a", 0, "10.20.1.1"), "10.20.2.11"))
	})
	b.Run("from the host", func(b *testing.B) {
		s := newSite(b, flat)
		s.boot("b", 0, "")
		timeRoundTrips(b, reach(b, s, "10.20.0.12"))
	})
	b.Run("beside a paused guest", func(b *testing.B) {
		s := newSite(b, flat)
		s.connect("c", 0)
		s.flood("c")
		s.boot("b", 0, "")
		conn := reach(b, s.boot("a", 0, ""), "10.20.0.12")
		timeRoundTrips(b, noisyConn{conn, func() { s.inject("a", 0, note("\x02\x00\x00\x00\x00\x01", "\x02\x00\x00\x00\x00\x02", "x")) }})
	})
}

// A noisyConn does something else before each write.
type noisyConn struct {
	net.Conn
	noise func()
}

func (c noisyConn) Write(data []byte) (int, error) {
	c.noise()
	return c.Conn.Write(data)
}

// reportMemory gives all that the process has ever had from the system, which includes the guests' stacks.
func reportMemory(b *testing.B) {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	b.ReportMetric(float64(stats.Sys)/(1<<20), "peak-MiB")
}

// BenchmarkTransfer has three guests echo 8 MiB each at once.
func BenchmarkTransfer(b *testing.B) {
	s := newSite(b, flat)
	var conns []net.Conn
	for _, name := range []string{"a", "b", "c"} {
		conns = append(conns, reach(b, s, s.boot(name, 0, "").address.String()))
	}
	const chunks = 8
	chunk := make([]byte, 1<<20)
	b.SetBytes(int64(len(conns) * chunks * len(chunk)))
	for b.Loop() {
		var running sync.WaitGroup
		for _, conn := range conns {
			must.Succeed(b, conn.SetDeadline(time.Now().Add(patience)))
			running.Go(func() {
				for range chunks {
					must.Get(conn.Write(chunk))
				}
			})
			running.Go(func() { must.Get(io.CopyN(io.Discard, conn, int64(chunks*len(chunk)))) })
		}
		running.Wait()
	}
	b.ReportMetric(float64(s.router.stack.Stats().TCP.Retransmits.Value())/float64(b.N), "retransmits/op")
	reportMemory(b)
}

// BenchmarkPausedGuests fills the queue of each guest of the largest cluster. Run it alone, for its memory.
func BenchmarkPausedGuests(b *testing.B) {
	var members []string
	for i := range spec.MaxMembers {
		members = append(members, fmt.Sprintf("{name: m%d}", i))
	}
	s := newSite(b, "platform: aws\nmembers: ["+strings.Join(members, ", ")+"]")
	guests := s.plan.Load().Guests
	for _, g := range guests {
		s.connect(g.Name, 0)
	}
	for b.Loop() {
		for _, g := range guests {
			s.flood(g.Name)
		}
	}
	reportMemory(b)
}
