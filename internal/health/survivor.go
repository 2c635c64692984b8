package health

import (
	"slices"
)

// BestSurvivor names the member from whose data a restore loses the fewest writes:
// the one that knows the most log entries to be committed. It is false if no member
// is known to have the cluster's data.
func (r *Report) BestSurvivor() (name string, ok bool) {
	survivors := r.survivors()
	if len(survivors) == 0 {
		return "", false
	}
	rank := func(m Member) []uint64 { return []uint64{count(!m.damaged), m.CommitIndex, count(m.ClusterID != 0)} }
	return slices.MaxFunc(survivors, func(a, b Member) int { return slices.Compare(rank(a), rank(b)) }).Name, true
}

func (r *Report) survivors() []Member {
	return r.Where(func(m Member) bool { return m.hasDatabase && !m.Foreign })
}
