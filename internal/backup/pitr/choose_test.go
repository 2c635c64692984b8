//go:build linux

package pitr

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/teststore"
)

type ids = []member.ID

func hour(n int) time.Time { return time.Date(2026, 3, 1, n, 0, 0, 0, time.UTC) }

// A life is a series that runs from one hour to another, with ten revisions after its first.
type life struct {
	name     string
	id       member.ID
	from, to int
	first    int64
	head     s3store.Head
}

func (l life) upload(t *testing.T, store *s3store.Store, number int) {
	writer := must.Get(store.Begin(s3store.NewSeriesID(l.name, l.id, number), l.head, nil))
	must.Get(writer.PutSnapshot(t.Context(), s3store.Checkpoint{Revision: l.first, Began: hour(l.from), Time: hour(l.from)},
		func(io.Writer) error { return nil }))
	batch := s3store.NewBatch()
	for i := range int64(10) {
		batch.Add(&mvccpb.Event{Kv: &mvccpb.KeyValue{Key: []byte("key"), ModRevision: l.first + 1 + i}}, hour(l.to))
	}
	must.Succeed(t, writer.PutChanges(t.Context(), batch, s3store.Hash{}, hour(l.to)))
}

func TestWhoseHistoryIsTaken(t *testing.T) {
	server := teststore.Start(t)
	head := func(restoredFrom, replaces ids) s3store.Head {
		return s3store.Head{RestoredFrom: restoredFrom, Replaces: replaces}
	}
	lock := func(id member.ID, replaces ...member.ID) member.Lineage {
		return member.Lineage{ID: id, Replaces: replaces}
	}
	atHour := func(n int) s3store.At { return s3store.At{Time: hour(n)} }
	atRevision := func(n int64) s3store.At { return s3store.At{Revision: n} }
	const several = "several clusters"
	prod := life{"prod", 0xa, 1, 5, 10, head(nil, ids{})}
	type question struct {
		name   string
		choice Choice
		want   string
	}
	for store, c := range map[string]struct {
		lives     []life
		questions []question
	}{
		"staging": {[]life{prod, {"staging", 0xb, 6, 9, 1000, head(ids{0xa}, ids{})}}, []question{
			{"prod", Choice{Record: lock(0xa)}, "takes a"},
			{"prod", Choice{Record: lock(0xa), Purpose: ToVerify}, "takes a"},
			{"prod", Choice{}, "takes a"},
			{"prod", Choice{Record: lock(0xa), At: atHour(7)}, "--history ID takes: b (staging, restored from a as a copy"},
			{"staging", Choice{Record: lock(0xb)}, "takes b"},
			{"staging", Choice{Record: lock(0xb), At: atHour(2)}, "--history ID takes: a"},
			{"staging", Choice{Record: lock(0xb), At: atRevision(12), Purpose: ToRewind}, "--history ID takes: a"},
			{"staging", Choice{Record: lock(0xb), History: 0xa}, "takes a"},
			{"third", Choice{}, "no backup of a cluster named third"},
			{"third", Choice{Record: lock(0xc)}, "no backup of the cluster c"},
		}},
		"staging-of-release-2": {[]life{{"prod", 0xa, 1, 5, 10, head(nil, nil)}, {"staging", 0xb, 6, 9, 1000, head(ids{0xa}, nil)}}, []question{
			{"prod", Choice{Record: lock(0xa)}, "takes a"},
			{"prod", Choice{}, "takes a"},
			{"staging", Choice{At: atHour(2)}, "--history ID takes: a"},
		}},
		"restore-of-release-2": {[]life{{"prod", 0xa, 1, 5, 10, head(nil, nil)}, {"prod", 0xb, 6, 9, 1000, head(ids{0xa}, nil)}}, []question{
			{"prod", Choice{Record: lock(0xb)}, "takes b"},
			{"prod", Choice{Record: lock(0xc, 0xa, 0xb)}, "takes b"},
			{"prod", Choice{Record: lock(0xa)}, several},
			{"prod", Choice{Record: lock(0xa), At: atHour(7)}, several},
			{"prod", Choice{}, "takes b"},
			{"prod", Choice{At: atRevision(12)}, "takes a"},
		}},
		"two-restores-of-release-2": {[]life{
			{"prod", 0xa, 1, 5, 10, head(nil, nil)}, {"prod", 0xb, 6, 8, 1000, head(ids{0xa}, nil)}, {"prod", 0xc, 9, 11, 2000, head(ids{0xa, 0xb}, nil)},
		}, []question{
			{"prod", Choice{Record: lock(0xa), At: atHour(7)}, several},
			{"prod", Choice{Record: lock(0xa), At: atHour(2)}, "takes a"},
			{"prod", Choice{Record: lock(0xb, 0xa), At: atHour(7)}, "takes b"},
			{"prod", Choice{Record: lock(0xb, 0xa), At: atHour(2)}, "takes a"},
		}},
		"drill-from-a-copied-checkout": {[]life{
			prod, {"prod", 0xb, 2, 3, 1000, head(ids{0xa}, ids{0xa})}, {"prod", 0xc, 6, 9, 2000, head(ids{0xa, 0xb}, ids{0xa, 0xb})},
		}, []question{
			{"prod", Choice{Record: lock(0xa), Purpose: ToVerify}, "takes a"},
			{"prod", Choice{Record: lock(0xa)}, several},
			{"prod", Choice{}, several},
		}},
		"namesake": {[]life{prod, {"prod", 0xb, 2, 9, 10, head(nil, ids{})}}, []question{
			{"prod", Choice{Record: lock(0xa)}, "takes a"},
			{"prod", Choice{Record: lock(0xb), At: atRevision(12)}, "takes b"},
			{"prod", Choice{}, several},
		}},
		"restore-without-the-lock-file": {[]life{prod, {"prod", 0xb, 6, 9, 1000, head(ids{0xa}, ids{})}}, []question{
			{"prod", Choice{Record: lock(0xb)}, "takes b"},
			{"prod", Choice{Record: lock(0xa)}, several},
		}},
		"two-restores": {[]life{
			prod, {"prod", 0xb, 6, 8, 1000, head(ids{0xa}, ids{0xa})}, {"prod", 0xc, 9, 11, 2000, head(ids{0xa}, ids{0xa, 0xb})},
		}, []question{
			{"prod", Choice{Record: lock(0xc, 0xa, 0xb)}, "takes c"},
			{"prod", Choice{Record: lock(0xa)}, "takes c"},
			{"prod", Choice{}, "takes c"},
			{"prod", Choice{Record: lock(0xc), At: atHour(7), Purpose: ToRewind}, "takes b"},
			{"prod", Choice{Record: lock(0xc), At: atRevision(1005)}, "takes b"},
			{"prod", Choice{Record: lock(0xc), At: atRevision(12)}, "takes a"},
			{"prod", Choice{Record: lock(0xd, 0xa, 0xb, 0xc)}, "takes c"},
			{"prod", Choice{Record: lock(0xd, 0xa, 0xb, 0xc), Purpose: ToVerify}, "no backup of the cluster d"},
		}},
		"founded-after-a-loss": {[]life{prod, {"prod", 0xe, 6, 9, 15, head(nil, ids{0xa})}}, []question{
			{"prod", Choice{Record: lock(0xe, 0xa)}, several},
			{"prod", Choice{Record: lock(0xa)}, several},
			{"prod", Choice{Record: lock(0xe)}, several},
			{"prod", Choice{Record: lock(0xe, 0xa), At: atRevision(16)}, several},
			{"prod", Choice{Record: lock(0xe, 0xa), At: atRevision(12), Purpose: ToRewind}, "--history ID takes: a"},
			{"prod", Choice{Record: lock(0xe, 0xa), At: atHour(2)}, "takes a"},
			{"prod", Choice{Record: lock(0xe, 0xa), Purpose: ToVerify}, "takes e"},
		}},
		"rolled-back": {[]life{prod, {"prod", 0xa, 6, 9, 15, head(nil, ids{})}}, []question{
			{"prod", Choice{At: atRevision(16)}, "takes a from 15"},
			{"prod", Choice{At: atRevision(12)}, "rolled back"},
			{"prod", Choice{At: atRevision(12), History: 0xa}, "takes a from 10"},
			{"prod", Choice{At: atHour(5)}, "takes a from 10"},
			{"prod", Choice{At: s3store.At{Time: hour(5).Add(time.Minute)}}, "(--at 2026-03-01T05:00:00Z)"},
		}},
	} {
		url := target.URL("s3://" + teststore.Bucket + "/" + store)
		opened := must.Get(s3store.Open(target.Store{URL: url, Endpoint: server.Endpoint(), CA: server.CA}, teststore.Keys))
		for i, l := range c.lives {
			l.upload(t, opened, i+1)
		}
		catalog := &Catalog{URL: url, Histories: must.Get(opened.Histories(t.Context())), reader: s3store.Reader{Store: opened}}
		if got := catalog.Replaced(lock(0xa), catalog.history(0xa)); store == "two-restores" && !slices.Equal(got, ids{0xc, 0xb, 0xa}) {
			t.Errorf("a restore from a checkout that missed two others replaces %v", got)
		}
		for _, q := range c.questions {
			catalog.name = q.name
			point, err := catalog.Choose(t.Context(), q.choice)
			got := fmt.Sprint(err)
			if err == nil {
				got = fmt.Sprintf("takes %s from %d", point.History.ID, point.Snapshot.Revision)
			}
			if !strings.Contains(got, q.want) {
				t.Errorf("%s: for %s, %+v gives %q, want %q", store, q.name, q.choice, got, q.want)
			}
		}
	}
}

// In release 2's backups, only the original's going on beside it tells a copy from a replacement.
func TestAnOperatorsSnapshotDoesNotMakeACopyTheSuccessor(t *testing.T) {
	server, url := teststore.Start(t), target.URL("s3://"+teststore.Bucket)
	store := must.Get(s3store.Open(target.Store{URL: url, Endpoint: server.Endpoint(), CA: server.CA}, teststore.Keys))
	copied := s3store.Head{RestoredFrom: ids{0xa}}
	life{"prod", 0xa, 1, 5, 10, s3store.Head{}}.upload(t, store, 1)
	life{"prod", 0xb, 2, 9, 1000, copied}.upload(t, store, 1)
	operator := must.Get(store.Begin(s3store.NewSeriesID("prod", 0xb, 1), copied, nil))
	must.Get(operator.PutSnapshot(t.Context(), s3store.Checkpoint{Revision: 1005, Began: hour(6), Time: hour(6)},
		func(io.Writer) error { return nil }))

	catalog := &Catalog{URL: url, Histories: must.Get(store.Histories(t.Context())), name: "prod"}
	if point := must.Get(catalog.Choose(t.Context(), Choice{Record: member.Lineage{ID: 0xa}})); point.History.ID != 0xa {
		t.Errorf("production is restored from its copy %s", point.History.ID)
	}
}

func TestANamesakeThatARestorePassedOverStaysOutOfTheLine(t *testing.T) {
	server, url := teststore.Start(t), target.URL("s3://"+teststore.Bucket)
	store := must.Get(s3store.Open(target.Store{URL: url, Endpoint: server.Endpoint(), CA: server.CA}, teststore.Keys))
	list := func() *Catalog {
		return &Catalog{URL: url, Histories: must.Get(store.Histories(t.Context())), name: "prod", reader: s3store.Reader{Store: store}}
	}
	life{"prod", 0xa, 1, 5, 10, s3store.Head{}}.upload(t, store, 1)
	life{"prod", 0xb, 6, 12, 1000, s3store.Head{RestoredFrom: ids{0xa}}}.upload(t, store, 1)
	catalog, lock := list(), member.Lineage{ID: 0xa}
	if got := catalog.Replaced(lock, catalog.history(0xb)); !slices.Equal(got, ids{0xb, 0xa}) {
		t.Errorf("a restore of the namesake replaces %v", got)
	}

	lock = member.Replace(0xc, lock, member.Lineage{Replaces: catalog.Replaced(lock, catalog.history(0xa))})
	life{"prod", 0xc, 9, 11, 2000, s3store.Head{RestoredFrom: ids{0xa}, Replaces: lock.Replaces}}.upload(t, store, 1)
	if point, err := list().Choose(t.Context(), Choice{Record: lock, At: s3store.At{Time: hour(7)}, Purpose: ToRewind}); err == nil {
		t.Errorf("production is rewound from its copy %s", point.History.ID)
	}
}
