package s3store

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"filippo.io/age"
	"golang.org/x/sync/semaphore"

	"github.com/etcdgen/etcdgen/internal/agekeys"
)

// A Writer adds to one series. A snapshot and changes may be written at the same time.
type Writer struct {
	ID SeriesID

	store      *Store
	recipients []age.Recipient

	// busy keeps the heads in order. Its holder may wait long for the store, so it is no mutex.
	busy *semaphore.Weighted
	head atomic.Pointer[Head]
	// stored is false until the series has a head in the store.
	stored bool

	// lastChanges is the object of changes that was last stored.
	lastChanges string
	// needless is an object of changes up to which the newest snapshot makes all of them needless.
	needless string
}

// Begin starts a series, which is in the store once something has been written to it.
func (s *Store) Begin(id SeriesID, head Head, recipients []string) (*Writer, error) {
	w := &Writer{ID: id, store: s, busy: semaphore.NewWeighted(1)}
	w.head.Store(&head)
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
func (w *Writer) Head() Head { return *w.head.Load() }

func (w *Writer) updateHead(ctx context.Context, change func(*Head)) error {
	if err := w.busy.Acquire(ctx, 1); err != nil {
		return err
	}
	defer w.busy.Release(1)
	head := w.Head()
	change(&head)
	return w.putHead(ctx, head)
}

// putHead is called with busy held.
func (w *Writer) putHead(ctx context.Context, head Head) error {
	if err := w.store.putHead(ctx, w.ID, head); err != nil {
		return err
	}
	w.head.Store(&head)
	w.stored = true
	return nil
}

// EnsureHead comes before any other object, so that a series without a head is a damaged one.
func (w *Writer) EnsureHead(ctx context.Context) error { return w.EnsureHeadAt(ctx, time.Time{}) }

// EnsureHeadAt gives that time to a head that has none.
func (w *Writer) EnsureHeadAt(ctx context.Context, began time.Time) error {
	if err := w.busy.Acquire(ctx, 1); err != nil {
		return err
	}
	defer w.busy.Release(1)
	if w.stored {
		return nil
	}
	head := w.Head()
	if head.Time.IsZero() {
		head.Time = began.UTC()
	}
	return w.putHead(ctx, head)
}

// A Checkpoint is the revision that a snapshot restores to. It had been written by
// Time, and has every write that was acknowledged before Began.
type Checkpoint struct {
	Revision    int64
	Began, Time time.Time
	Hash        Hash
	// Etcd and Recipients are as in [HeadSnapshot], and Earliest as in [Head].
	Etcd, Recipients string
	Earliest         int64
}

// PutSnapshot uploads what send writes, without holding more than one part of it. If send fails, nothing appears.
func (w *Writer) PutSnapshot(ctx context.Context, at Checkpoint, send func(io.Writer) error) (Snapshot, error) {
	// Without a time, retention would take a series whose first snapshot is under way for one that has expired.
	if err := w.EnsureHeadAt(ctx, at.Began); err != nil {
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
		head.Snapshot.Etcd, head.Snapshot.Recipients = at.Etcd, at.Recipients
		if at.Earliest != 0 {
			head.Earliest, head.EarliestIn = at.Earliest, at.Revision
		}
	})
}

// PutChanges is [Writer.PutChunk] for what a batch has, and empties that.
func (w *Writer) PutChanges(ctx context.Context, b *Batch, hash Hash, complete time.Time) error {
	return w.PutChunk(ctx, b.Take(), hash, complete)
}
