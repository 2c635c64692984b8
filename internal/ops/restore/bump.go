package restore

import (
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/snapshot"
)

// revisionBump is what etcd's documentation advises: no revision that a client
// has seen may come again, or its watch would miss changes.
const revisionBump = 1_000_000_000

// bump adds 1,000 for each second of the snapshot's age, so that one that is
// restored twice gives higher revisions the second time.
func bump(info snapshot.Info, report *health.Report, now time.Time) int64 {
	since := max(now.Sub(info.Modified).Milliseconds(), 0)
	for _, m := range report.Members {
		since = max(since, m.Revision-info.Revision)
	}
	return revisionBump + since
}
