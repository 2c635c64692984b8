package s3store

import (
	"context"
	"io"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

// A Witness is one event of a point's series, at the point or right after it. A cluster keeps its ID when its
// disks are rolled back, and then uses revisions again. Only if it has this event is the point's revision its own.
type Witness struct {
	// Revision is 0 if there is no such event.
	Revision int64
	Key      []byte
	// Put is nil for a deletion.
	Put *mvccpb.KeyValue
}

// Witness gives none for a series that a later one has followed.
func (r Reader) Witness(ctx context.Context, p Point) (Witness, error) {
	for _, revision := range []int64{p.Revision + 1, p.Revision} {
		found := p.series.changesBetween(revision-1, revision)
		if len(found) > 0 && found[0].First <= revision && p.series.Number == p.History.LastNumber() {
			finder := &witnessFinder{wanted: revision}
			r.Progress = io.Discard
			_, err := r.ReadChanges(ctx, found[0], finder)
			return finder.found, err
		}
	}
	return Witness{}, nil
}

type witnessFinder struct {
	wanted, current int64
	found           Witness
}

func (f *witnessFinder) Revision(revision int64, _ time.Time) error {
	f.current = revision
	return nil
}

// Put takes the place of a deletion, which has less to compare.
func (f *witnessFinder) Put(keyValue []byte) error {
	if f.current != f.wanted || f.found.Put != nil {
		return nil
	}
	pair := &mvccpb.KeyValue{}
	if pair.Unmarshal(keyValue) != nil {
		return errMalformed
	}
	f.found = Witness{f.wanted, pair.Key, pair}
	return nil
}

func (f *witnessFinder) Delete(key []byte) error {
	if f.current == f.wanted && f.found.Revision == 0 {
		f.found = Witness{Revision: f.wanted, Key: slices.Clone(key)}
	}
	return nil
}

func (*witnessFinder) Lease(_, _ int64) {}
