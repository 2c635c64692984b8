package s3store

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"
	"go.etcd.io/etcd/api/v3/mvccpb"
)

// The kinds of record in an object of changes.
const (
	revisionRecord = 'R'
	putRecord      = 'P'
	deleteRecord   = 'D'
	leaseRecord    = 'L'
)

// maxRecordSize is protobuf's limit.
const maxRecordSize = 2 << 30

// A Batch gathers revisions for one object. It holds them compressed.
type Batch struct {
	first, last int64
	seen        time.Time
	fingerprint uint32
	// Size counts the bytes before compression.
	Size int

	compressed bytes.Buffer
	encoder    *zstd.Encoder
	leases     map[int64]bool
}

// NewBatch returns an empty batch.
func NewBatch() *Batch {
	b := &Batch{leases: map[int64]bool{}}
	b.encoder = newCompressor(&b.compressed)
	return b
}

// IsEmpty reports whether it has no revision.
func (b *Batch) IsEmpty() bool { return b.last == 0 }

// Add appends an event that arrived at that time.
func (b *Batch) Add(event *mvccpb.Event, seen time.Time) {
	if revision := event.Kv.ModRevision; revision != b.last {
		if b.IsEmpty() {
			b.first = revision
		}
		b.last, b.seen, b.fingerprint = revision, seen, Fingerprint(event)
		b.write(revisionRecord, pair(revision, seen.UnixNano()))
	}
	if event.Type == mvccpb.DELETE {
		b.write(deleteRecord, event.Kv.Key)
		return
	}
	body, _ := event.Kv.Marshal() // it has only numbers and bytes
	b.write(putRecord, body)
}

// HasLease reports whether [Batch.AddLease] has been called for it.
func (b *Batch) HasLease(id int64) bool { return b.leases[id] }

// AddLease notes the seconds that a lease was granted for, or 0 if it has ended.
func (b *Batch) AddLease(id, ttl int64) {
	b.leases[id] = true
	b.write(leaseRecord, pair(id, ttl))
}

func (b *Batch) write(kind byte, body []byte) {
	// They end in a buffer, and cannot fail.
	_, _ = b.encoder.Write(binary.AppendUvarint([]byte{kind}, uint64(len(body))))
	_, _ = b.encoder.Write(body)
	b.Size += len(body)
}

func (b *Batch) reset() {
	b.first, b.last, b.Size = 0, 0, 0
	b.compressed.Reset()
	b.encoder.Reset(&b.compressed)
	clear(b.leases)
}

func pair(x, y int64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(x)), uint64(y))
}

// Fingerprint tells a revision's first event from the one that another past had there. It is
// stored without encryption, so it leaves the value out, and is too short to give the key away.
func Fingerprint(event *mvccpb.Event) uint32 {
	kv := event.Kv
	facts := bytes.Join([][]byte{kv.Key, pair(kv.CreateRevision, kv.Version), pair(kv.Lease, int64(len(kv.Value)))}, nil)
	return crc32.ChecksumIEEE(facts) | 1 // 0 stands for none
}

// A Visitor gets what an object of changes holds, in order. Events follow their revision.
type Visitor interface {
	// Revision begins a revision, which had been written by that time.
	Revision(revision int64, seen time.Time) error
	// Put gets a KeyValue as etcd stores it.
	Put(keyValue []byte) error
	Delete(key []byte) error
	Lease(id, ttl int64)
}

// ReadChanges reads an object to its end. Only then is it known to be whole, so the
// caller must discard what it was given if this fails. The hash is zero if there is none.
func (r Reader) ReadChanges(ctx context.Context, changes Changes, visitor Visitor) (Hash, error) {
	return r.read(ctx, changes.Object, func(content io.Reader) error {
		records, next := bufio.NewReader(content), changes.First
		for {
			kind, body, err := readRecord(records)
			if errors.Is(err, io.EOF) && next == changes.Last+1 {
				return nil
			} else if err != nil {
				return errMalformed
			}
			var x, y int64
			if len(body) == 16 {
				x, y = int64(binary.BigEndian.Uint64(body)), int64(binary.BigEndian.Uint64(body[8:]))
			}
			switch {
			case kind == revisionRecord && x == next:
				err = visitor.Revision(x, time.Unix(0, y).UTC())
				next++
			case kind == leaseRecord:
				visitor.Lease(x, y)
			case kind == putRecord && next > changes.First:
				err = visitor.Put(body)
			case kind == deleteRecord && next > changes.First:
				err = visitor.Delete(body)
			default:
				err = errMalformed
			}
			if err != nil {
				return err
			}
		}
	})
}

// readRecord gives io.EOF only between records.
func readRecord(from *bufio.Reader) (kind byte, body []byte, err error) {
	if kind, err = from.ReadByte(); err != nil {
		return 0, nil, err
	}
	size, err := binary.ReadUvarint(from)
	if err == nil && size < maxRecordSize {
		body = make([]byte, size)
		if _, err = io.ReadFull(from, body); err == nil {
			return kind, body, nil
		}
	}
	return 0, nil, errMalformed
}

// ReadSnapshot writes a snapshot as etcd sent it. It may have revisions after the one in its name.
func (r Reader) ReadSnapshot(ctx context.Context, snapshot Snapshot, to io.Writer) (Hash, error) {
	return r.read(ctx, snapshot.Object, func(content io.Reader) error {
		_, err := io.Copy(to, content)
		return err
	})
}
