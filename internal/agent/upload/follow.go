package upload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/sync/errgroup"

	"github.com/etcdgen/etcdgen/internal/agent/spool"
	"github.com/etcdgen/etcdgen/internal/agent/watch"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
)

const (
	// batchSize ends a chunk early, before compression.
	batchSize = 4 << 20
	// maxChunkSize bounds the memory for one revision, after compression.
	maxChunkSize = 12 << 20
	// leaseLookups are under way at once. Each costs etcd less than the lease's grant did, so they keep up.
	leaseLookups = 64
	// silenceTimeout is the longest wait for revisions that etcd has already.
	silenceTimeout = time.Minute
)

var (
	errOtherPast = errors.New("the cluster's history is not the one that was uploaded under its ID")
	errTooLarge  = errors.New("one revision has more changes than an object takes")
)

// isGap reports whether the series ends with the spool. A full one does, since the rest of the burst
// that has filled it may be of any size, and etcd's newest revisions would show nothing of that.
func isGap(err error) bool {
	return errors.Is(err, errOtherPast) || errors.Is(err, errTooLarge) || errors.Is(err, spool.ErrFull) ||
		errors.Is(err, errNoWitness) || errors.Is(err, watch.ErrCompacted) || errors.Is(err, watch.ErrBacklog)
}

// A follower moves etcd's events into the spool, and never waits for the store.
type follower struct {
	*turn
	cancel context.CancelFunc
	// err is set before done is closed.
	err  error
	done chan struct{}
	// reached is the last revision that has arrived whole, and arrived has a value if that may have risen.
	reached atomic.Int64
	arrived chan struct{}

	// mu is held for a whole response, so that a chunk ends between revisions.
	mu    sync.Mutex
	batch *s3store.Batch
	// after is what the batch follows, and last is its last revision.
	after spool.Position
	last  int64
	// unverified is true until etcd has shown that it has the revision of after, as it had at the time known.
	unverified bool
	known      time.Time
	// partial is true if the batch may end within a revision.
	partial bool
	// leases are those that the batch names. The lookups fill in their seconds.
	leases  map[int64]*int64
	lookups errgroup.Group
}

// follow goes on from the end of the spool, until there is a gap. Any other failure ends the turn.
func (t *turn) follow(ctx context.Context, known time.Time) *follower {
	ctx, cancel := context.WithCancel(ctx)
	f := &follower{
		turn: t, cancel: cancel, done: make(chan struct{}), arrived: make(chan struct{}, 1),
		batch: s3store.NewBatch(), after: t.Spool.End(), known: known, leases: map[int64]*int64{},
	}
	f.last, f.unverified = f.after.Revision, f.after.Fingerprint != 0
	f.lookups.SetLimit(leaseLookups)
	go func() {
		defer close(f.done)
		group, both := errgroup.WithContext(ctx)
		group.Go(func() error { return f.receive(both) })
		group.Go(func() error { return f.tick(both) })
		f.err = group.Wait()
		// A mass deletion can stall etcd for longer than the turn's lease. What came before it is kept.
		if f.lookups.Wait() == nil && !f.partial {
			_ = f.cut(ctx, time.Time{}) // else it is read from etcd again
		}
		t.following.Store(false)
		switch {
		case ctx.Err() != nil:
		case errors.Is(f.err, spool.ErrFull):
			t.Say(fmt.Sprintf("no longer following etcd after revision %d: %v", t.Spool.End().Revision, f.err))
		case !isGap(f.err):
			t.end(f.err)
		}
	}()
	return f
}

// stop returns once the follower has let go of the spool. It may be nil.
func (f *follower) stop() {
	if f != nil {
		f.cancel()
		<-f.done
	}
}

// open watches from the last revision that is known, to see that etcd has the same one.
// After --force-new-cluster, or disks that were rolled back, it does not.
func (f *follower) open(ctx context.Context, from int64, verify bool) (*watch.Stream, error) {
	if !verify {
		f.following.Store(true)
		return f.Endpoint.Open(ctx, from+1)
	}
	current, err := f.position(ctx)
	if err != nil {
		return nil, err
	} else if f.isUndone(from) {
		return nil, errOtherPast
	}
	status, err := f.etcdStatus(ctx)
	if err == nil {
		err = f.Endpoint.CheckStart(ctx, from, current, status.DbSizeInUse)
	}
	if err != nil {
		return nil, err
	}
	return f.Endpoint.Open(ctx, from)
}

// receive returns only with an error.
func (f *follower) receive(ctx context.Context) error {
	stream, err := f.open(ctx, f.last, f.unverified)
	if err != nil {
		return err
	}
	defer stream.Close()
	for {
		size, err := stream.Next()
		if err == nil {
			err = f.addResponse(ctx, stream, size)
		}
		if err != nil {
			return err
		}
		select {
		case f.arrived <- struct{}{}:
		default:
		}
	}
}

func (f *follower) addResponse(ctx context.Context, stream *watch.Stream, size int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	// What came before a mass deletion is safe, whatever becomes of that.
	if size > batchSize {
		if err := f.cut(ctx, time.Time{}); err != nil {
			return err
		}
	}
	seen, before := time.Now(), f.last
	current, err := stream.Read(func(event *mvccpb.Event) error { return f.add(ctx, event, seen) })
	// A response that tells of a compaction has no events, and a takeover begins a revision.
	f.partial = err != nil && !errors.Is(err, watch.ErrCompacted) && !errors.Is(err, errTurnLost)
	if err != nil || f.unverified {
		return err
	}
	f.reached.Store(f.last)
	return watch.CheckBacklog(current-f.last, max(f.last-before, 1), size)
}

func (f *follower) add(ctx context.Context, event *mvccpb.Event, seen time.Time) error {
	revision := event.Kv.ModRevision
	if f.unverified {
		if revision != f.after.Revision || s3store.Fingerprint(event) != f.after.Fingerprint {
			return f.whyDifferent(ctx)
		}
		if err := f.checkSamePast(ctx, event, f.known); err != nil {
			return err
		}
		f.unverified = false
		f.following.Store(true)
	}
	switch {
	case revision == f.after.Revision:
		return nil
	case revision != f.last && revision != f.last+1:
		return fmt.Errorf("etcd's watch went from revision %d to %d", f.last, revision)
	// The next uploader may begin a series, and one before it that reached further would look rolled back.
	case revision != f.last && f.isTakeover(event):
		return errTurnLost
	case revision != f.last && f.batch.Size >= batchSize:
		if err := f.cut(ctx, time.Time{}); err != nil {
			return err
		}
	}
	f.last = revision
	if f.batch.Add(event, seen); f.batch.CompressedSize() > maxChunkSize {
		return errTooLarge
	}
	// At once, since a watch tells nothing of a lease but its ID, and it may be short.
	if id := event.Kv.Lease; id != 0 && f.leases[id] == nil {
		seconds := new(int64)
		f.leases[id] = seconds
		f.lookups.Go(func() (err error) {
			*seconds, err = f.leaseSeconds(ctx, id)
			return err
		})
	}
	return nil
}

// whyDifferent is for a first event that is not the known one. Early releases of etcd 3.5
// leave out the deletions of the revision that was compacted to, so that proves no other past.
func (f *follower) whyDifferent(ctx context.Context) error {
	err := f.readAt(ctx, f.after.Revision-1)
	if errors.Is(err, rpctypes.ErrCompacted) {
		return watch.ErrCompacted
	}
	return cmp.Or(err, errOtherPast)
}

// cut moves the batch to the spool. Every write that was acknowledged before complete must have arrived.
func (f *follower) cut(ctx context.Context, complete time.Time) error {
	if err := f.lookups.Wait(); err != nil {
		return err
	}
	for id, seconds := range f.leases {
		f.batch.AddLease(id, *seconds)
	}
	clear(f.leases)
	entry := spool.Entry{After: f.after, Chunk: f.batch.Take(), Complete: complete}
	if entry.Last != 0 && !complete.IsZero() {
		entry.Hash = f.hashIfDue(ctx, entry.Last)
	}
	f.after = entry.End()
	return f.Spool.Add(entry)
}

// tick returns only with an error.
func (f *follower) tick(ctx context.Context) error {
	// A little early, so that a write is in the store within the interval.
	ticker := time.NewTicker(f.Settings.Changes - min(f.Settings.Changes/4, time.Second/2))
	defer ticker.Stop()
	for {
		if err := f.catchUp(ctx); err != nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// catchUp spools all that has been acknowledged so far.
func (f *follower) catchUp(ctx context.Context) error {
	began := time.Now()
	revision, err := f.position(ctx)
	if err != nil {
		return err
	}
	for f.reached.Load() < revision {
		select {
		case <-f.arrived:
		case <-time.After(silenceTimeout):
			return errors.New("etcd's watch has fallen silent")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.partial {
		// The receiver is about to say why.
		<-ctx.Done()
		return ctx.Err()
	}
	return f.cut(ctx, began)
}
