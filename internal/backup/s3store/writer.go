package s3store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"filippo.io/age"

	"github.com/etcdgen/etcdgen/internal/agekeys"
)

// A Writer adds to one series. A snapshot and changes may be written at the same time.
type Writer struct {
	ID SeriesID

	store      *Store
	recipients []age.Recipient

	// mu keeps the heads in order.
	mu   sync.Mutex
	head Head
	// stored is false until the series has a head in the store.
	stored bool
}

// Begin starts a series, which is in the store once something has been written to it.
func (s *Store) Begin(id SeriesID, head Head, recipients []string) (*Writer, error) {
	w := &Writer{ID: id, store: s, head: head}
	for _, text := range recipients {
		recipient, err := agekeys.Programs{}.Recipient(text)
		if err != nil {
			return nil, err
		}
		w.recipients = append(w.recipients, recipient)
	}
	return w, nil
}

// Head is the one that was last stored.
func (w *Writer) Head() Head {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.head
}

func (w *Writer) updateHead(ctx context.Context, change func(*Head)) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if change == nil && w.stored {
		return nil
	}
	head := w.head
	if change != nil {
		change(&head)
	}
	if err := w.store.putHead(ctx, w.ID, head); err != nil {
		return err
	}
	w.head, w.stored = head, true
	return nil
}

// ensureHead comes before any other object, so that a series without a head is a damaged one.
func (w *Writer) ensureHead(ctx context.Context) error { return w.updateHead(ctx, nil) }

// A Checkpoint is the revision that a snapshot restores to. It had been written by
// Time, and has every write that was acknowledged before Began.
type Checkpoint struct {
	Revision    int64
	Began, Time time.Time
	Hash        Hash
}

// PutSnapshot uploads what send writes, without holding more than one part of it. If send fails, nothing appears.
func (w *Writer) PutSnapshot(ctx context.Context, at Checkpoint, send func(io.Writer) error) (Snapshot, error) {
	if err := w.ensureHead(ctx); err != nil {
		return Snapshot{}, err
	}
	snapshot := Snapshot{Revision: at.Revision, Time: roundUp(at.Time)}
	snapshot.Name = w.ID.snapshotName(at.Revision, at.Time, len(w.recipients) > 0)
	content, pipe := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		err := seal(pipe, w.recipients, label{snapshot.Name, at.Hash}, func(to io.Writer) error {
			encoder := newCompressor(to)
			if err := send(encoder); err != nil {
				return err
			}
			return encoder.Close()
		})
		sent <- err
		if err != nil {
			// Never the error itself: the library takes an unexpected EOF for the end of the object.
			err = errors.New("the snapshot was cut off")
		}
		_ = pipe.CloseWithError(err)
	}()
	var err error
	snapshot.Size, err = w.store.put(ctx, snapshot.Name, content, -1)
	_ = content.Close() // it frees a sender that the store has left waiting
	if sendErr := <-sent; sendErr != nil && !errors.Is(sendErr, io.ErrClosedPipe) {
		return Snapshot{}, sendErr
	}
	if err != nil {
		return Snapshot{}, err
	}
	return snapshot, w.updateHead(ctx, func(head *Head) {
		if head.Snapshot = snapshot.inHead(); head.Revision == 0 {
			head.Time = at.Began.UTC()
		}
	})
}

// PutChanges uploads a batch, if it has anything, and empties it. Every write that was
// acknowledged before complete must be in it, or before it. The hash may be zero.
func (w *Writer) PutChanges(ctx context.Context, b *Batch, hash Hash, complete time.Time) error {
	if err := w.ensureHead(ctx); err != nil {
		return err
	}
	if !b.IsEmpty() {
		name := w.ID.changesName(b.first, b.last, b.seen, len(w.recipients) > 0)
		var content bytes.Buffer
		err := errors.Join(b.encoder.Close(), seal(&content, w.recipients, label{name, hash}, func(to io.Writer) error {
			content.Grow(b.compressed.Len() + b.compressed.Len()/1024 + 1024)
			_, err := to.Write(b.compressed.Bytes())
			return err
		}))
		if err != nil {
			return err
		}
		// A reader that can seek lets the library try again.
		if _, err := w.store.put(ctx, name, bytes.NewReader(content.Bytes()), int64(content.Len())); err != nil {
			return err
		}
	}
	defer b.reset()
	return w.updateHead(ctx, func(head *Head) {
		if !b.IsEmpty() {
			head.Revision, head.Fingerprint = b.last, b.fingerprint
		}
		if !complete.IsZero() {
			head.Time = complete.UTC()
		}
	})
}

// HasSnapshot reports whether the snapshot that the head names is in the store, and whole by its size.
func (w *Writer) HasSnapshot(ctx context.Context) (bool, error) {
	want := w.Head().Snapshot
	snapshots, err := collect(ctx, w.store, w.ID.dir()+snapshotsDir, w.ID.parseSnapshot)
	return want.Revision != 0 && slices.ContainsFunc(snapshots, want.matches), err
}
