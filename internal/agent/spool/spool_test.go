package spool

import (
	"bytes"
	"errors"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func at(revision int64) Position { return Position{7, revision, uint32(revision)} }

// entry has one revision, whose content is its number so many times.
func entry(revision int64, size int) Entry {
	return Entry{After: at(revision - 1), Complete: time.Unix(revision, 0), Chunk: s3store.Chunk{
		First: revision, Last: revision, Fingerprint: uint32(revision), Compressed: bytes.Repeat([]byte{byte(revision)}, size),
	}}
}

func plenty() int64 { return math.MaxInt64 }

// filled has the revisions 2 to 5.
func filled(t *testing.T, room func() int64) *Spool {
	s := Open(t.TempDir(), room)
	s.Reset(at(1))
	for revision := int64(2); revision <= 5; revision++ {
		must.Succeed(t, s.Add(entry(revision, 1)))
	}
	return s
}

func requireNext(t *testing.T, s *Spool, want ...byte) Entry {
	t.Helper()
	e, _ := s.Next()
	last := int64(want[len(want)-1])
	if !bytes.Equal(e.Compressed, want) || e.First != int64(want[0]) || e.End() != at(last) || e.Complete.Unix() != last {
		t.Fatalf("got %+v, want the revisions %v", e, want)
	}
	return e
}

func files(s *Spool) []string { return must.Get(filepath.Glob(s.dir + "/*")) }

func TestTheNextAgentGoesOnWhereTheStoreEnds(t *testing.T) {
	s := Open(filled(t, plenty).dir, plenty)
	if s.SkipTo(Position{7, 3, 99}) || s.SkipTo(Position{8, 3, 3}) || s.SkipTo(at(6)) {
		t.Error("the spool continues another past")
	}
	if !s.SkipTo(at(3)) {
		t.Fatal("the spool does not continue its own past")
	}
	s.Done(requireNext(t, s, 4, 5))
	if _, found := s.Next(); found || len(files(s)) != 1 || Open(s.dir, plenty).End() != at(5) {
		t.Errorf("an emptied spool has %v", files(s))
	}
}

func TestNothingFollowsAFileThatIsNotWhole(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"lost":  os.Remove,
		"empty": func(path string) error { return os.Truncate(path, 0) },
		"cut":   func(path string) error { return os.Truncate(path, must.Get(os.Stat(path)).Size()-1) },
	} {
		t.Run(name, func(t *testing.T) {
			running := filled(t, plenty)
			must.Succeed(t, damage(files(running)[2]))
			for _, s := range []*Spool{Open(running.dir, plenty), running} {
				if requireNext(t, s, 2, 3); s.End() != at(3) || !errors.Is(s.Add(entry(6, 1)), ErrFull) {
					t.Errorf("it ends at %v", s.End())
				}
			}
		})
	}
}

func TestEtcdGetsItsRoomBack(t *testing.T) {
	room := int64(1 << 20)
	s := filled(t, func() int64 { return room })
	room = -overhead - 2
	s.Yield()
	if requireNext(t, s, 2, 3); len(files(s)) != 2 || !errors.Is(s.Add(entry(6, 1)), ErrFull) {
		t.Errorf("it has %v", files(s))
	}
}

func TestWithoutRoomItHoldsALittleInMemory(t *testing.T) {
	s := filled(t, func() int64 { return 0 })
	must.Succeed(t, s.Add(entry(6, memoryLimit/2)))
	if err := s.Add(entry(7, memoryLimit/2)); !errors.Is(err, ErrFull) || len(files(s)) > 0 {
		t.Errorf("got %v, and the files %v", err, files(s))
	}
	s.Done(requireNext(t, s, 2, 3, 4, 5))
	large, _ := s.Next()
	s.Done(large)
	must.Succeed(t, s.Add(entry(7, memoryLimit/2)))
}

func TestIdleTimeTakesNoRoom(t *testing.T) {
	s := filled(t, plenty)
	for second := range int64(100) {
		must.Succeed(t, s.Add(Entry{After: at(5), Complete: time.Unix(second, 0)}))
	}
	if e, _ := s.Next(); len(s.entries) != 5 || e.Last != 5 || e.Complete.Unix() != 99 {
		t.Errorf("%d entries give %+v", len(s.entries), e)
	}
}

func TestTheSpoolOfFormat6Opens(t *testing.T) {
	dir := t.TempDir()
	must.Succeed(t, os.CopyFS(dir, os.DirFS("../../../testdata/format-6/spool")))
	requireNext(t, Open(dir, plenty), 2, 3, 4, 5)
}

func TestTheStoreMayEndWithinAnEntry(t *testing.T) {
	events := []*mvccpb.Event{
		{Kv: &mvccpb.KeyValue{Key: []byte("a"), Value: []byte("x"), ModRevision: 2, CreateRevision: 2, Version: 1, Lease: 9}},
		{Kv: &mvccpb.KeyValue{Key: []byte("a"), ModRevision: 3}, Type: mvccpb.DELETE},
		{Kv: &mvccpb.KeyValue{Key: []byte("b"), ModRevision: 3}, Type: mvccpb.DELETE},
		{Kv: &mvccpb.KeyValue{Key: []byte("c"), ModRevision: 4}, Type: mvccpb.DELETE},
	}
	for _, room := range []func() int64{plenty, func() int64 { return 0 }} {
		s, batch := Open(t.TempDir(), room), s3store.NewBatch()
		for _, event := range events {
			batch.Add(event, time.Now())
		}
		s.Reset(at(1))
		must.Succeed(t, s.Add(Entry{After: at(1), Chunk: batch.Take()}))
		for i, event := range events[:3] {
			p := Position{7, event.Kv.ModRevision, s3store.Fingerprint(event)}
			// The third is no revision's first event, and so stands for another past.
			if got := s.SkipTo(p); got != (i < 2) || s.SkipTo(Position{8, p.Revision, p.Fingerprint}) {
				t.Errorf("it continues %+v: %v", p, got)
			}
		}
		if e, _ := s.Next(); e.Last != 4 {
			t.Errorf("it is left with %+v", e)
		}
	}
}
