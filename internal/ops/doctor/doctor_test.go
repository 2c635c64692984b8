package doctor

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// syncs is etcd's histogram with so many fast ones, and so many of about 400 ms.
func syncs(fast, slow int) string {
	const name = "etcd_disk_wal_fsync_duration_seconds"
	text := "# TYPE " + name + " histogram\n"
	for bound := 0.001; bound < 9; bound *= 2 {
		count := fast
		if bound > 0.4 {
			count += slow
		}
		text += fmt.Sprintf("%s_bucket{le=\"%g\"} %d\n", name, bound, count)
	}
	return text + fmt.Sprintf("%s_count %d\n", name, fast+slow)
}

func TestEtcdsOwnMeasurementsCountAgainstADisk(t *testing.T) {
	for name, test := range map[string]struct {
		earlier, later string
		want           Verdict
	}{
		"etcd does not run":       {"", "", Pass},
		"a rare stall":            {syncs(1000, 5), syncs(1100, 5), Pass},
		"one stall at the start":  {syncs(20, 1), syncs(20, 1), Warn},
		"slow since the start":    {syncs(0, 30), syncs(0, 30), Fail},
		"slow after a long while": {syncs(1000000, 0), syncs(1000000, 10), Fail},
		"etcd has restarted":      {syncs(1000, 0), syncs(10, 0), Pass},
	} {
		m := &machine{fsyncs: []time.Duration{time.Millisecond}, earlier: test.earlier, later: test.later}
		if got := checkFsync(&spec.Cluster{}, m); got.Verdict != test.want {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestRoundTripsAreHeldToTheClustersTimeouts(t *testing.T) {
	tuned := etcdconfig.Options{"heartbeat-interval": "300", "election-timeout": "3000"}
	for name, test := range map[string]struct {
		path    remote.Path
		options etcdconfig.Options
		want    Verdict
	}{
		"near":          {remote.Path{Reaches: true, Pings: 5, RoundTrip: time.Millisecond}, nil, Pass},
		"far":           {remote.Path{Reaches: true, Pings: 5, RoundTrip: 150 * time.Millisecond}, nil, Fail},
		"far and tuned": {remote.Path{Reaches: true, Pings: 5, RoundTrip: 150 * time.Millisecond}, tuned, Pass},
		"lossy":         {remote.Path{Reaches: true, Pings: 3, RoundTrip: time.Millisecond}, nil, Warn},
		"no ICMP":       {remote.Path{Reaches: true}, nil, Skip},
		"port filtered": {remote.Path{Pings: 5}, nil, Fail},
	} {
		m := &machine{paths: []path{{test.path, &machine{Machine: &fleet.Machine{}}}}}
		if got := checkRoundTrips(&spec.Cluster{Etcd: spec.Etcd{Options: test.options}}, m); got.Verdict != test.want {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestFreeSpaceMustHoldALogFileAndShouldHoldADefragmentation(t *testing.T) {
	for free, want := range map[int64]Verdict{100 << 20: Fail, 3 << 30: Warn, 5 << 30: Pass} {
		m := &machine{Machine: &fleet.Machine{}, space: &observed.Space{Free: free}}
		if got := checkSpace(m, &health.Report{}); got.Verdict != want {
			t.Errorf("%d bytes: %+v", free, got)
		}
	}
}

func TestNoRequestReachesTheBundle(t *testing.T) {
	journal := `Jan 01 a etcd[1]: {"level":"warn","msg":"apply request took too long","request":"key:\"/secret\""}
Jan 01 a etcd[1]: 2026-01-01	warn	request stats	{"request content": "key:\"/secret\""}
Jan 01 a etcd[1]: {"level":"info","msg":"trace[1] range","detail":"{range_begin:/secret; cut off
Jan 01 a etcd-member[2]: waiting: etcd has no quorum
`
	got := withoutRequests(journal)
	if strings.Contains(got, "/secret") || !strings.Contains(got, "took too long") || !strings.Contains(got, "no quorum") {
		t.Error(got)
	}
}

func TestNoPartOfASplitLineReachesTheBundle(t *testing.T) {
	entry := `{"level":"warn","msg":"took too long","request":"` + strings.Repeat(`key: \"/secret\" `, 9000) + `","size":1}`
	split := func(size int) (lines []string) {
		for part := range slices.Chunk([]byte(entry), size) {
			lines = append(lines, "Jan 01 10:00:00 a etcd-member[7]: "+string(part)+"\n"+
				"Jan 01 10:00:00 a etcd-agent[8]: the agent speaks\n")
		}
		return lines
	}
	for name, test := range map[string]struct {
		lines []string
		kept  string
	}{
		"journald's default":     {split(48 << 10), "took too long"},
		"a short LineMax":        {split(500), "took too long"},
		"the start is cut off":   {split(48 << 10)[1:], "the agent speaks"},
		"only the end is there":  {split(len(entry) - 40)[1:], "the agent speaks"},
		"the end is not written": {split(48 << 10)[:2], "the agent speaks"},
	} {
		got := withoutRequests(strings.Join(test.lines, "") + "Jan 01 10:00:01 a etcd-member[9]: waiting: no quorum\n")
		if strings.Contains(got, "secret") || !strings.Contains(got, test.kept) || !strings.Contains(got, "waiting: no quorum") {
			t.Errorf("%s: %.2000s", name, got)
		}
	}
}
