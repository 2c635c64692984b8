//go:build linux

package boot

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

const threeMembers = common + "  - {name: c, ip: 10.20.0.13, mac: 52-54-00-aa-00-13}\nbutane: [large.bu]\n"

// withLargeButane has a cluster file whose Butane brings in size bytes that cannot be compressed, in so many files.
func withLargeButane(t testing.TB, config string, size, files int) directory {
	t.Helper()
	f := newDirectory(t)
	f.write("cluster.yaml", config)
	f.write("large.bu", "storage: {trees: [{local: tree, path: /var/large}]}")
	must.Succeed(t, os.Mkdir(f.path("tree"), 0o700))
	random := rand.NewChaCha8([32]byte{})
	for i := range files {
		file := must.Get(os.Create(f.path(fmt.Sprint("tree/", i))))
		must.Get(io.CopyN(file, random, int64(size/files)))
		must.Succeed(t, file.Close())
	}
	return f
}

// peakMemory renders, and returns the most bytes that etcdgen had resident. GNU time starts it,
// because Linux counts the memory of a process's parent up to the exec.
func (f directory) peakMemory() (bytes int, report string) {
	f.t.Helper()
	netlab.Need(f.t, "time")
	report = f.run("time", "-f", "%M", "-o", "peak", etcdgen, "render", "cluster.yaml", "--json")
	must.Get(fmt.Sscan(f.read("peak"), &bytes))
	return bytes << 10, report
}

func TestLargeButaneTakesAtMostTenTimesItsSize(t *testing.T) {
	t.Parallel()
	const size = 12_000_000
	// With an installer each member has four files that hold it.
	f := withLargeButane(t, threeMembers+install, size, 60)
	first, _ := f.peakMemory()
	f.write("cluster.yaml", threeMembers+install+"etcd: {metricsPort: 2381}\n")
	second, report := f.peakMemory()
	if max(first, second) > 10*size {
		t.Errorf("the first render took %d bytes, and the one after an edit %d", first, second)
	}
	if !strings.Contains(report, "/etc/etcd/metadata.env") || strings.Contains(report, "your Butane") {
		t.Errorf("the report does not name what changed:\n%s", report)
	}
	installer := unpack(t, f.read("out/prod/matchbox/ignition/prod.a.install.ign"))
	if installer["/etc/etcd/member.ign"] != f.read("out/prod/members/a.ign") {
		t.Error("the installer does not hold the member's config")
	}
	f.run(etcdgen, "render", "cluster.yaml", "--check")
}

func TestButaneThatIsFarOverThePlatformsLimitIsRefused(t *testing.T) {
	t.Parallel()
	f := withLargeButane(t, threeMembers+"platform: gcp\n", 1_000_000, 1)
	result := finish(f.command(etcdgen, "validate", "cluster.yaml"))
	wantText(t, "the error", result.stderr, "cluster.yaml:5:5: ", "over the user-data limit of 262144", "pointer config")
}

func BenchmarkLargeButane(b *testing.B) {
	const size = 30_000_000
	for _, c := range []struct {
		name, config string
		files        int
	}{{"one file", threeMembers, 1}, {"1000 files", threeMembers, 1000}, {"installer", threeMembers + install, 1}} {
		b.Run(c.name, func(b *testing.B) {
			f, peak := withLargeButane(b, c.config, size, c.files), 0
			for b.Loop() {
				must.Succeed(b, os.RemoveAll(f.path("out")))
				bytes, _ := f.peakMemory()
				peak = max(peak, bytes)
			}
			b.ReportMetric(float64(peak)/1e6, "peak-MB")
			b.ReportMetric(float64(peak)/size, "times-its-size")
		})
	}
}
