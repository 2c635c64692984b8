package s3store

import "testing"

// If the head fails after a gap's snapshot, that is taken again, and only the second is known to have the gap.
func TestAGapIsCoveredByASnapshotThatIsNotItsSeriesFirst(t *testing.T) {
	series := &Series{
		Head:      Head{Snapshot: HeadSnapshot{Revision: 105}, Earliest: 50, EarliestIn: 105, Revision: 110},
		Snapshots: []Snapshot{{Revision: 100}, {Revision: 105}},
		Changes:   []Changes{{First: 99, Last: 110}},
	}
	h := &History{Series: []*Series{series}, store: &Store{}}
	if point, err := (Reader{}).Find(t.Context(), h, At{Revision: 60}); err != nil || point.Snapshot.Revision != 105 {
		t.Errorf("revision 60 takes the snapshot of revision %d: %v", point.Snapshot.Revision, err)
	}
}
