// Package spool holds the changes that the agent has read from etcd, until the store has them.
//
// It is on the data disk, so that it outlasts the agent, but takes only room that etcd does not
// need. Nothing is synced: what cannot be read back is dropped, and a snapshot takes its place.
package spool

import (
	"errors"
	"math"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/member"
)

const (
	diskLimit = 1 << 30
	// memoryLimit is for the entries that the disk has no room for.
	memoryLimit = 16 << 20
	// overhead is charged for each entry on the disk, which bounds their number.
	overhead = 16 << 10
	// joinLimit is the size up to which entries are given out as one.
	joinLimit = 4 << 20
)

// ErrFull is the refusal of an entry.
var ErrFull = errors.New("there is no room for more changes until the store takes some")

// A Position is a revision in one past of one cluster.
type Position struct {
	Cluster  member.ID
	Revision int64
	// Fingerprint is 0 for the revision before a series' first.
	Fingerprint uint32
}

// An Entry is the revisions that follow a position. It may have none, and then only tells the time.
type Entry struct {
	After Position
	s3store.Chunk
	// Hash may be zero.
	Hash s3store.Hash
	// Every write that was acknowledged before Complete is in it, or before it. It may be zero.
	Complete time.Time

	number int
}

// End is the position after the entry.
func (e Entry) End() Position {
	if e.Last == 0 {
		return e.After
	}
	return Position{e.After.Cluster, e.Last, e.Fingerprint}
}

// A held entry has its content either in memory or in a file.
type held struct {
	Entry
	path string
	size int64
}

// A Spool is a queue of entries, each of which continues the one before.
type Spool struct {
	dir string
	// room is how much more the disk can spare. It is negative if etcd needs some back.
	room  func() int64
	added chan struct{}

	mu      sync.Mutex
	entries []held
	end     Position
	count   int
	// onDisk and inMemory are the entries' bytes.
	onDisk, inMemory int64
	// stored is the file of the last entry that the store has. It tells the next agent where to go on.
	stored string
	// passed is that entry, without its content.
	passed held
}

// Open takes up what an earlier agent has left. Without its directory a spool has only memory.
func Open(dir string, room func() int64) *Spool {
	s := &Spool{dir: dir, room: room, added: make(chan struct{}, 1)}
	s.load()
	return s
}

// End is the position that the next entry must follow. It is zero if there is none yet.
func (s *Spool) End() Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.end
}

// Seen is when the spool's changes were read, as far as they go towards a revision, and whether they have that.
func (s *Spool) Seen(revision int64) (seen time.Time, has bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range append([]held{s.passed}, s.entries...) {
		if h.Last != 0 && h.First <= revision {
			seen, has = h.Seen, revision <= h.Last
		}
	}
	return seen, has
}

// Added has a value if an entry may have been added.
func (s *Spool) Added() <-chan struct{} { return s.added }

// Add gives [ErrFull] if there is no room, or if the entry before it had to give its room back.
func (s *Spool) Add(e Entry) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.After != s.end {
		return ErrFull
	}
	h := held{Entry: e, size: int64(len(e.Compressed))}
	if last := len(s.entries) - 1; e.Last == 0 && last >= 0 && s.entries[last].Last == 0 {
		s.entries = s.entries[:last]
	}
	if need := h.size + overhead; e.Last != 0 && s.onDisk+need <= diskLimit && need <= s.room() {
		if path, err := s.write(e); err == nil {
			h.path, h.size, h.Compressed = path, need, nil
		}
	}
	if h.path == "" && s.inMemory+h.size > memoryLimit {
		return ErrFull
	}
	s.push(h)
	select {
	case s.added <- struct{}{}:
	default:
	}
	return nil
}

func (s *Spool) push(h held) {
	s.count++
	h.number = s.count
	s.entries, s.end = append(s.entries, h), h.End()
	*s.usage(h) += h.size
}

func (s *Spool) usage(h held) *int64 {
	if h.path == "" {
		return &s.inMemory
	}
	return &s.onDisk
}

// Next joins the first entries into one, so that a long outage takes few requests to make up for.
func (s *Spool) Next() (joined Entry, found bool) { return s.NextUpTo(math.MaxInt64) }

// NextUpTo is [Spool.Next] without the entries that end after a revision.
func (s *Spool) NextUpTo(revision int64) (joined Entry, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, h := range s.entries {
		if h.Last > revision || len(joined.Compressed) > 0 && int64(len(joined.Compressed))+h.size > joinLimit {
			break
		}
		var err error
		if h.Chunk, err = h.chunk(); err != nil {
			s.dropFrom(i)
			break
		}
		joined.join(h.Entry)
	}
	return joined, joined.number != 0
}

func (e *Entry) join(next Entry) {
	if e.number == 0 {
		e.After = next.After
	}
	switch e.number = next.number; {
	case next.Last == 0:
	case e.Last == 0:
		e.Chunk = next.Chunk
		e.Compressed = slices.Clip(e.Compressed)
	default:
		e.Last, e.Seen, e.Fingerprint = next.Last, next.Seen, next.Fingerprint
		e.Compressed = append(e.Compressed, next.Compressed...)
	}
	if next.Hash.Revision != 0 {
		e.Hash = next.Hash
	}
	if !next.Complete.IsZero() {
		e.Complete = next.Complete
	}
}

// Done removes what [Spool.Next] gave, now that the store has it.
func (s *Spool) Done(e Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.entries) > 0 && s.entries[0].number <= e.number {
		s.pop()
	}
	if len(s.entries) == 0 {
		s.end = e.End()
	}
}

func (s *Spool) pop() {
	h := s.entries[0]
	s.entries[0], s.entries = held{}, s.entries[1:]
	*s.usage(h) -= h.size
	if h.Last != 0 {
		s.forgetStored()
		h.Compressed = nil
		s.stored, s.passed = h.path, h
	}
}

func (s *Spool) forgetStored() {
	remove(s.stored)
	s.stored = ""
}

// SkipTo removes the entries up to the store's position. It is false if the spool does not continue that.
func (s *Spool) SkipTo(p Position) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := slices.IndexFunc(s.entries, func(h held) bool { return h.continues(p) })
	if first < 0 {
		if p != s.end {
			return false
		}
		first = len(s.entries)
	}
	for range first {
		s.pop()
	}
	return true
}

// continues also takes a position within the entry, since another agent cuts its chunks elsewhere.
func (h held) continues(p Position) bool {
	if p.Cluster != h.After.Cluster || p.Revision < h.First || p.Revision >= h.Last {
		return h.After == p
	}
	chunk, err := h.chunk()
	return err == nil && chunk.Has(p.Revision, p.Fingerprint)
}

// Contradicts reports whether the spool has that revision of that cluster, but from another past.
func (s *Spool) Contradicts(p Position) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.entries, func(h held) bool {
		if p.Cluster != h.After.Cluster || p.Revision < h.First || p.Revision > h.Last {
			return false
		}
		chunk, err := h.chunk()
		return err == nil && !chunk.Has(p.Revision, p.Fingerprint)
	})
}

// chunk has the content, wherever that is held.
func (h held) chunk() (s3store.Chunk, error) {
	if h.path == "" {
		return h.Chunk, nil
	}
	file, err := read(h.path)
	return file.Chunk, err
}

// Reset drops everything, and has the next entry follow that position.
func (s *Spool) Reset(p Position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropFrom(0)
	s.forgetStored()
	s.end, s.passed = p, held{}
}

// Yield drops the newest entries while etcd needs their room.
func (s *Spool) Yield() {
	s.mu.Lock()
	defer s.mu.Unlock()
	need, keep := -s.room(), len(s.entries)
	if need > 0 {
		s.forgetStored()
	}
	for i := keep - 1; i >= 0 && need > 0; i-- {
		if h := s.entries[i]; h.path != "" {
			need, keep = need-h.size, i
		}
	}
	s.dropFrom(keep)
}

func (s *Spool) dropFrom(first int) {
	for _, h := range slices.Backward(s.entries[first:]) {
		remove(h.path)
		*s.usage(h) -= h.size
		s.end = h.After
	}
	s.entries = slices.Delete(s.entries, first, len(s.entries))
}

// remove takes no file that is left for an error: the next agent's load drops it.
func remove(path string) {
	if path != "" {
		_ = os.Remove(path)
	}
}
