package s3store

import (
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
)

// Replaced is [Head.Replaces] for a new head, from the store and from the record of a member or of the lock file.
func (h *History) Replaced(record member.Lineage) []member.ID {
	if record.ID != h.ID {
		return h.Replaces
	}
	return union(h.Replaces, append([]member.ID{}, record.Replaces...))
}

// union is nil only if both are.
func union(a, b []member.ID) []member.ID {
	if a == nil && b == nil {
		return nil
	}
	all := append(append([]member.ID{}, a...), b...)
	slices.Sort(all)
	return slices.Compact(all)
}

// Claims reports whether h says that it has taken the other's place. Release 2 recorded only where the
// data came from, so there any restore under the same name counts.
func (h *History) Claims(other *History) bool {
	replaces := h.Replaces
	if replaces == nil {
		replaces = h.RestoredFrom
	}
	return h.Cluster == other.Cluster && h.ID != other.ID && slices.Contains(replaces, other.ID)
}

// Succeeds reports whether h has taken the other's place. A drill from a copy of the checkout claims that too,
// as does whatever replaces the drill. They are known by the other's having gone on beside them.
func (h *History) Succeeds(other *History, all []*History) bool {
	return h.Claims(other) && !slices.ContainsFunc(all, func(step *History) bool {
		return (step == h || h.Claims(step) && step.Claims(other)) && !step.Began().IsZero() && other.Ended().After(step.Began())
	})
}

// Began is the time of its oldest snapshot, or zero without any. It needs them listed.
func (h *History) Began() time.Time {
	var first *Series
	for _, series := range h.Series {
		// An operator's series comes before the one within which it was taken, and has the same number.
		if len(series.Snapshots) > 0 &&
			(first == nil || series.Number == first.Number && series.Snapshots[0].Time.Before(first.Snapshots[0].Time)) {
			first = series
		}
	}
	if first == nil {
		return time.Time{}
	}
	return first.Snapshots[0].Time
}

// Ended is when the cluster was last known to be running.
func (h *History) Ended() time.Time {
	switch newest := h.Newest(); {
	case newest == nil:
		return time.Time{}
	case newest.HeadErr == nil:
		return newest.Head.Time
	// A lost head must not make a drill the successor.
	case len(newest.Changes) > 0:
		return newest.Changes[len(newest.Changes)-1].Time
	default:
		return newest.Snapshots[len(newest.Snapshots)-1].Time
	}
}
