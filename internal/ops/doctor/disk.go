package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// etcd's FAQ wants the 99th percentiles below these.
const (
	fsyncLimit  = 10 * time.Millisecond
	commitLimit = 25 * time.Millisecond
)

const fasterDisk = "give etcd a local SSD of its own with dataDisk, and move other work off that disk"

// latencies are a number of timed operations.
type latencies struct {
	what  string
	total int
	// slowerThan counts those that are known to have taken longer.
	slowerThan func(time.Duration) int
}

// judge fails a disk that is mostly too slow, or that repeatedly makes a leader miss its heartbeat.
func (l latencies) judge(limit, heartbeat time.Duration) Check {
	const telling = 3
	describe := func(count int, than time.Duration) string {
		return fmt.Sprintf("the disk is slow: %d of %d %s took over %s", count, l.total, l.what, than)
	}
	slow, stalled := l.slowerThan(limit), l.slowerThan(max(heartbeat, limit))
	switch {
	case stalled >= telling && stalled*100 > l.total:
		return fail(describe(stalled, max(heartbeat, limit))+", the heartbeat interval", fasterDisk)
	case slow >= telling && slow*2 > l.total:
		return fail(describe(slow, limit), fasterDisk)
	case slow*100 > l.total:
		return warn(describe(slow, limit), fasterDisk)
	}
	return pass("")
}

func checkFsync(c *spec.Cluster, m *machine) Check {
	if m.fsyncErr != nil {
		return fail("cannot write to "+member.DataDir+": "+m.fsyncErr.Error(),
			"see `systemctl status etcd-disk` and `df "+member.DataDir+"` on it")
	}
	if len(m.fsyncs) == 0 {
		return skip("dd did not report its times")
	}
	times := slices.Sorted(slices.Values(m.fsyncs))
	probe := latencies{"test writes", len(times), func(limit time.Duration) int {
		faster, _ := slices.BinarySearch(times, limit+1)
		return len(times) - faster
	}}
	const log, database = "etcd_disk_wal_fsync_duration_seconds", "etcd_disk_backend_commit_duration_seconds"
	earlier, later := parseHistograms(m.earlier), parseHistograms(m.later)
	p99 := milliseconds(times[(len(times)-1)*99/100])
	result := worst(
		probe.judge(fsyncLimit, heartbeat(c)),
		between("of etcd's log syncs during this check", earlier[log], later[log]).judge(fsyncLimit, heartbeat(c)),
		between("of etcd's log syncs since its start", nil, later[log]).judge(fsyncLimit, heartbeat(c)),
		between("of etcd's commits since its start", nil, later[database]).judge(commitLimit, heartbeat(c)),
	)
	result.Detail = strings.TrimPrefix(result.Detail+"; the 99th percentile of the test writes is "+p99, "; ")
	return result
}

func parseHistograms(text string) map[string]*dto.Histogram {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, _ := parser.TextToMetricFamilies(strings.NewReader(text)) // none, if etcd does not run
	histograms := map[string]*dto.Histogram{}
	for name, family := range families {
		for _, metric := range family.Metric {
			histograms[name] = metric.Histogram
		}
	}
	return histograms
}

// between is what a histogram has gained. Either may be nil.
func between(what string, earlier, later *dto.Histogram) latencies {
	if earlier.GetSampleCount() > later.GetSampleCount() {
		earlier = nil // etcd has restarted
	}
	// A limit may lie inside a bucket, and only the buckets above that one count.
	above := func(h *dto.Histogram, limit time.Duration) int {
		for _, bucket := range h.GetBucket() {
			if bucket.GetUpperBound() >= limit.Seconds() {
				return int(h.GetSampleCount() - bucket.GetCumulativeCount())
			}
		}
		return 0
	}
	return latencies{what, int(later.GetSampleCount() - earlier.GetSampleCount()),
		func(limit time.Duration) int { return above(later, limit) - above(earlier, limit) }}
}

func checkSpace(m *machine, status *health.Report) Check {
	if m.space == nil {
		return skip("the file system does not tell its size")
	}
	const remedy = "free space in " + member.DataDir + ", such as old backups and " + member.StateDir +
		"/aside-*, or enlarge the disk and then its file system"
	seen := status.Member(m.Name)
	quota, free := cmp.Or(seen.Quota, etcdconfig.DefaultQuota), health.Size(m.space.Free)
	// Defragmenting a database that has reached its quota takes a second copy.
	switch wanted := 2*quota - seen.DBSize + 2*health.LogSegment; {
	case m.space.Free < 2*health.LogSegment:
		return fail("only "+free+" is free, which is too little for etcd's next log file", remedy)
	case m.space.Free < wanted:
		return warn(fmt.Sprintf("%s is free, and a database at its quota of %s needs %s to be defragmented",
			free, health.Size(quota), health.Size(wanted)), remedy)
	}
	return pass("%s is free", free)
}
