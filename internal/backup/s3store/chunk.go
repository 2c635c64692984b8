package s3store

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"
	"go.etcd.io/etcd/api/v3/mvccpb"
)

// A Chunk is the content of an object of changes, before it is labelled and encrypted for a series.
type Chunk struct {
	// First and Last are its revisions, or 0 if it has none.
	First, Last int64
	// Seen and Fingerprint are those of the last revision.
	Seen        time.Time
	Fingerprint uint32
	// Compressed is one zstd frame, or those of several chunks in a row.
	Compressed []byte
}

// Has reports whether one of its revisions is that one, in the same past.
func (c Chunk) Has(revision int64, fingerprint uint32) bool {
	kv := c.firstEvent(revision)
	return kv != nil && Fingerprint(&mvccpb.Event{Kv: kv}) == fingerprint
}

// Overwrites reports whether it has that revision, beginning with a put of that key while it exists.
func (c Chunk) Overwrites(revision int64, key string) bool {
	kv := c.firstEvent(revision)
	return kv != nil && kv.Version > 1 && string(kv.Key) == key
}

// firstEvent has only the key of a deletion, and is nil if the chunk lacks the revision.
func (c Chunk) firstEvent(revision int64) *mvccpb.KeyValue {
	decoder, _ := zstd.NewReader(bytes.NewReader(c.Compressed), zstd.WithDecoderConcurrency(1)) // the options are valid
	defer decoder.Close()
	for records, reached := bufio.NewReader(decoder), false; ; {
		kind, body, err := readRecord(records)
		switch {
		case err != nil:
			return nil
		case kind == revisionRecord:
			reached = bytes.HasPrefix(body, binary.BigEndian.AppendUint64(nil, uint64(revision)))
		case reached && kind == deleteRecord:
			return &mvccpb.KeyValue{Key: body}
		case reached && kind == putRecord:
			var kv mvccpb.KeyValue
			if kv.Unmarshal(body) != nil {
				return nil
			}
			return &kv
		}
	}
}

// CompressedSize lacks the last block, which the encoder still holds.
func (b *Batch) CompressedSize() int { return b.compressed.Len() }

// Take empties the batch.
func (b *Batch) Take() Chunk {
	if b.IsEmpty() {
		return Chunk{}
	}
	_ = b.encoder.Close() // it ends in a buffer, and cannot fail
	chunk := Chunk{b.first, b.last, b.seen, b.fingerprint, bytes.Clone(b.compressed.Bytes())}
	b.reset()
	return chunk
}

// PutChunk uploads a chunk, if it has anything. Every write that was acknowledged
// before complete must be in it, or before it. The hash and the time may be zero.
func (w *Writer) PutChunk(ctx context.Context, c Chunk, hash Hash, complete time.Time) error {
	if err := w.EnsureHead(ctx); err != nil {
		return err
	}
	// If only the head has failed, the object is not written again.
	if name := w.ID.changesName(c.First, c.Last, c.Seen, len(w.recipients) > 0); c.Last != 0 && name != w.lastChanges {
		var content bytes.Buffer
		err := seal(&content, w.recipients, label{name, hash}, func(to io.Writer) error {
			content.Grow(len(c.Compressed) + len(c.Compressed)/1024 + 1024)
			_, err := to.Write(c.Compressed)
			return err
		})
		if err != nil {
			return err
		}
		if _, err := w.store.put(ctx, name, &content, int64(content.Len())); err != nil {
			return err
		}
		w.lastChanges = name
	}
	return w.updateHead(ctx, func(head *Head) {
		if c.Last != 0 {
			head.Revision, head.Fingerprint = c.Last, c.Fingerprint
		}
		if !complete.IsZero() {
			head.Time = complete.UTC()
		}
	})
}
