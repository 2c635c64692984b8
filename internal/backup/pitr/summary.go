package pitr

import (
	"fmt"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// A Summary is one history, as `backup list --json` prints it.
type Summary struct {
	Cluster   string    `json:"cluster"`
	ClusterID member.ID `json:"clusterID"`
	// RestoredFrom is the cluster that the data was in before, if that is known.
	RestoredFrom member.ID `json:"restoredFrom,omitzero"`
	// Replaces lists the clusters whose place it has taken. Copy is true if RestoredFrom is known not to be one.
	Replaces   []member.ID    `json:"replaces,omitempty"`
	Copy       bool           `json:"copy,omitzero"`
	Restorable []s3store.Span `json:"restorable"`
	Snapshots  int            `json:"snapshots"`
	// Size is that of all objects, and SnapshotSize that of the newest snapshot, as they are stored.
	Size         int64 `json:"size"`
	SnapshotSize int64 `json:"snapshotSize"`
	// Damage names the objects that are known to be lost.
	Damage []string `json:"damage,omitzero"`
}

// Summarize reads no object.
func Summarize(h *s3store.History) Summary {
	s := Summary{Cluster: h.Cluster, ClusterID: h.ID, Restorable: append([]s3store.Span{}, h.Spans()...)}
	slices.SortStableFunc(s.Restorable, func(a, b s3store.Span) int { return a.From.Time.Compare(b.From.Time) })
	if n := len(h.RestoredFrom); n > 0 {
		s.RestoredFrom = h.RestoredFrom[n-1]
		s.Copy = h.Replaces != nil && !slices.Contains(h.Replaces, s.RestoredFrom)
	}
	s.Replaces = h.Replaces
	number, revision := 0, int64(0)
	for _, series := range h.Series {
		for _, snapshot := range series.Snapshots {
			s.Snapshots, s.Size = s.Snapshots+1, s.Size+snapshot.Size
			// An operator's series comes before the one within which it was taken, and has the same number.
			if series.Number > number || snapshot.Revision >= revision {
				number, revision, s.SnapshotSize = series.Number, snapshot.Revision, snapshot.Size
			}
		}
		for _, changes := range series.Changes {
			s.Size += changes.Size
		}
	}
	for _, err := range h.Damage() {
		s.Damage = append(s.Damage, problem.OneLine(err))
	}
	return s
}

func (s Summary) String() string {
	if len(s.Restorable) == 0 {
		return fmt.Sprintf("%s (%s, damaged)", s.ClusterID, s.Cluster)
	}
	last := slices.MaxFunc(s.Restorable, func(a, b s3store.Span) int { return a.To.Time.Compare(b.To.Time) })
	return fmt.Sprintf("%s (%s, from %s to %s, with a snapshot of %s)", s.ClusterID, s.Cluster+s.Origin(),
		s.began().Format(time.RFC3339), last.To, health.Size(s.SnapshotSize))
}

// Origin continues a phrase that names the cluster. It is empty for one that was founded.
func (s Summary) Origin() string {
	switch {
	case s.Copy:
		return fmt.Sprintf(", restored from %s as a copy", s.RestoredFrom)
	case s.RestoredFrom != 0:
		return fmt.Sprintf(", restored from %s", s.RestoredFrom)
	}
	return ""
}

// began is zero if nothing can be restored.
func (s Summary) began() time.Time {
	if len(s.Restorable) == 0 {
		return time.Time{}
	}
	return s.Restorable[0].From.Time
}
