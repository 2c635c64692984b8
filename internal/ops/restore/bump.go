package restore

import (
	"time"

	"github.com/etcdgen/etcdgen/internal/problem"
)

const (
	// leastBump is what etcd's documentation advises: no revision that a client
	// has seen may come again, or its watch would miss changes.
	leastBump = 1_000_000_000
	// highestStart leaves half of what a JSON number holds exactly.
	highestStart = 1 << 52
)

// revisionEpoch must never change.
var revisionEpoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// startRevision is where a restored cluster starts, given the highest revision that is known.
//
// Blank machines know of none, so the start also follows the clock: a million a second is more
// than any cluster writes. Each recorded replacement of the cluster adds the least bump, which
// keeps the start ahead of an earlier one that had to clear a known revision by that much.
func startRevision(highestKnown int64, generation int, now time.Time) (int64, error) {
	floor := max(now.Sub(revisionEpoch).Microseconds(), 0) + int64(generation)*leastBump
	if start := max(floor, highestKnown+leastBump); start > 0 && start < highestStart {
		return start, nil
	}
	return 0, problem.New("the restored cluster's revisions would be too high for clients that use JSON",
		"check this machine's clock")
}
