package model

import (
	"crypto/sha256"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdgen/etcdgen/internal/backup/pitr"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

const hashSize = sha256.Size

// An oracle knows every past, and what the manual promises of them.
type oracle struct {
	w         *world
	store     *s3store.Store
	abandoned []past
	// returned is when the disks last went to a past that had been abandoned. Its writes are not the newest point's.
	returned time.Time
	// read has the revisions of objects, from the first that each has.
	read map[s3store.Object][]string

	mu sync.Mutex
	// unmarked is the last uploaded revision at a rollback of which no head tells yet, or 0.
	unmarked int64
	// counted is the last revision among the changes that a head counted then. A compaction up to it makes a gap.
	counted int64
	// mayBeUnnoticed is true once a rollback has met the limit that the manual states.
	mayBeUnnoticed bool
	// isStraddled is true once the uploader may need its next inspection to find another past in the store.
	isStraddled bool
}

func newOracle(w *world) *oracle {
	return &oracle{w: w, store: w.bucket.open("", nil), read: map[s3store.Object][]string{}}
}

// abandon comes before a rollback.
func (o *oracle) abandon(to past) {
	from := o.w.etcd.disk().past
	if o.abandoned = append(o.abandoned, from); from.shared(to.texts()) < len(to) {
		o.returned = time.Now()
	}
	uploaded, counted := int64(1), int64(0)
	for _, h := range must.Get(o.store.Histories(o.w.t.Context())) {
		uploaded = must.Get(h.Latest()).Revision
		for _, s := range h.Series {
			if s.Number == h.LastNumber() {
				counted = max(counted, s.Head.Revision)
			}
		}
	}
	o.applyLimit(uploaded, counted)
}

// straddled is for an operator's snapshot that is stored after the rollback that has undone it.
func (o *oracle) straddled() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.mayBeUnnoticed, o.isStraddled = true, true
}

func (o *oracle) marked() { o.applyLimit(0, 0) }

// applyLimit excuses a rollback if etcd has passed the last uploaded revision, and can no longer show the difference.
func (o *oracle) applyLimit(unmarked, counted int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.excuse()
	o.unmarked, o.counted = unmarked, counted
}

func (o *oracle) excuse() {
	if d := o.w.etcd.disk(); o.unmarked != 0 && d.revision() >= o.unmarked {
		o.mayBeUnnoticed = o.mayBeUnnoticed || o.w.settings.Changes == 0 || d.compacted >= o.counted ||
			slices.ContainsFunc(o.abandoned, func(p past) bool { return p.looksLike(d.past, o.counted) })
	}
}

// looksLike reports whether two pasts have the same fingerprint at a revision.
func (p past) looksLike(other past, at int64) bool {
	return at > 1 && at <= int64(min(len(p), len(other))) &&
		s3store.Fingerprint(p[at-1].events[0]) == s3store.Fingerprint(other[at-1].events[0])
}

// check asks more of a cluster whose agents have had time to catch up.
func (o *oracle) check(settled bool) {
	t, current := o.w.t, o.w.etcd.disk().past
	catalog := &pitr.Catalog{Histories: must.Get(o.store.Histories(t.Context()))}
	choose := func(revision int64) (s3store.Point, error) {
		return catalog.Choose(t.Context(), pitr.Choice{At: s3store.At{Revision: revision}, Record: member.Lineage{ID: clusterID}})
	}
	var latest []string
	if len(catalog.Histories) > 0 || settled {
		point, err := choose(0)
		if err != nil {
			t.Fatalf("REFUSED: the newest point: %v", err)
		}
		latest = o.restore(point)
	}
	has := current.shared(latest)
	if settled && (has < len(latest) || has < len(current) && time.Since(current[has].time) > 30*time.Second) {
		t.Fatalf("STALE: the newest point is revision %d, and has the cluster's %d up to %d", len(latest), len(current), has)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.w.each(func(a *agent) {
		if a.uploader == nil || o.isStraddled && !settled {
			return
		}
		if s := a.uploader.Status(); s.Uploading && slices.ContainsFunc(current[has:], func(r revision) bool {
			return r.time.After(o.returned) && r.time.Before(s.SafeTime)
		}) {
			t.Fatalf("UNSAFE: %s calls all before %s safe, and the newest point lacks revision %d", a.name, s.SafeTime, has+1)
		}
	})
	o.excuse()
	for _, h := range catalog.Histories {
		if damage := h.Damage(); damage != nil {
			t.Fatalf("DAMAGED: %v", damage)
		}
		// A time reaches these, even where a revision does not.
		for _, point := range h.Chains() {
			o.restore(point)
		}
		for _, span := range h.Spans() {
			for revision := span.From.Revision; revision <= span.To.Revision; revision++ {
				point, err := choose(revision)
				if err != nil && len(o.abandoned) == 0 {
					t.Fatalf("REFUSED: revision %d, without any rollback: %v", revision, err)
				} else if err != nil {
					continue
				}
				if texts := o.restore(point); settled && !o.mayBeUnnoticed && current.shared(texts) < len(texts) {
					t.Fatalf("ABANDONED: revision %d comes from %s, which is of another past", revision, point.Snapshot.Name)
				}
			}
		}
	}
}

// restore replays as etcddb does, and fails unless the cluster has once had the result.
func (o *oracle) restore(point s3store.Point) []string {
	ctx, reader := o.w.t.Context(), s3store.Reader{Store: o.store, Progress: io.Discard}
	if o.read[point.Snapshot.Object] == nil {
		var content strings.Builder
		must.Get(reader.ReadSnapshot(ctx, point.Snapshot, &content))
		o.read[point.Snapshot.Object] = strings.Split(content.String()[:content.Len()-hashSize], "\n")
	}
	texts := slices.Clone(o.read[point.Snapshot.Object][:min(point.Snapshot.Revision, point.Revision)])
	for _, changes := range point.Changes {
		if o.read[changes.Object] == nil {
			var found recorder
			must.Get(reader.ReadChanges(ctx, changes, &found))
			o.read[changes.Object] = found
		}
		for i, text := range o.read[changes.Object] {
			if revision := changes.First + int64(i); revision == int64(len(texts))+1 && revision <= point.Revision {
				texts = append(texts, text)
			}
		}
	}
	isWhole := func(p past) bool { return int64(p.shared(texts)) == point.Revision }
	if !isWhole(o.w.etcd.disk().past) && !slices.ContainsFunc(o.abandoned, isWhole) {
		o.w.t.Fatalf("MIXED: revision %d, from %s and %d objects of changes, is of no past", point.Revision, point.Snapshot.Name, len(point.Changes))
	}
	return texts
}

// A recorder has the text of each revision in an object of changes.
type recorder []string

func (r *recorder) Revision(int64, time.Time) error {
	*r = append(*r, "")
	return nil
}

func (r *recorder) Put(keyValue []byte) error {
	var kv mvccpb.KeyValue
	err := kv.Unmarshal(keyValue)
	(*r)[len(*r)-1] += describe(&kv)
	return err
}

func (r *recorder) Delete(key []byte) error {
	(*r)[len(*r)-1] += describe(&mvccpb.KeyValue{Key: key})
	return nil
}

func (*recorder) Lease(_, _ int64) {}
