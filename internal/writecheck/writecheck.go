// Package writecheck writes to etcd while a rehearsal or a test disturbs it, and
// afterwards proves that every write that etcd acknowledged is still there.
package writecheck

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// One write gets little time, so that a dead endpoint does not pass for a stalled
// cluster. The time grows while writes fail, since the machine may just be slow.
const minTimeout, maxTimeout = 250 * time.Millisecond, 8 * time.Second

// A Writer puts one new key after another.
type Writer struct {
	prefix string
	cancel context.CancelFunc
	done   chan struct{}

	mu sync.Mutex
	// revisions holds the revision at which each acknowledged key was written.
	revisions    map[string]int64
	lastAck      time.Time
	longestStall time.Duration
}

// Start writes through kv, with a pause after each write, until [Writer.Stop].
func Start(kv clientv3.KV, pause time.Duration) *Writer {
	ctx, cancel := context.WithCancel(context.Background())
	w := &Writer{
		prefix: "writecheck/" + rand.Text() + "/", cancel: cancel, done: make(chan struct{}), revisions: map[string]int64{},
	}
	go w.write(ctx, kv, pause)
	return w
}

func (w *Writer) write(ctx context.Context, kv clientv3.KV, pause time.Duration) {
	defer close(w.done)
	timeout := minTimeout
	for n := 0; ctx.Err() == nil; n++ {
		key := w.prefix + strconv.Itoa(n)
		attempt, cancel := context.WithTimeout(ctx, timeout)
		reply, err := kv.Put(attempt, key, key)
		cancel()
		if err == nil {
			w.acknowledge(key, reply.Header.Revision)
			timeout = minTimeout
		} else {
			timeout = min(timeout*3/2, maxTimeout)
		}
		time.Sleep(pause)
	}
}

func (w *Writer) acknowledge(key string, revision int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.revisions) > 0 {
		w.longestStall = max(w.longestStall, time.Since(w.lastAck))
	}
	w.revisions[key], w.lastAck = revision, time.Now()
}

// Stop ends the writing. It may be called more than once.
func (w *Writer) Stop() {
	w.cancel()
	<-w.done
}

// Acknowledged counts the writes that have succeeded so far.
func (w *Writer) Acknowledged() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.revisions)
}

// LongestStall is the longest time between two acknowledged writes. It includes
// the pause.
func (w *Writer) LongestStall() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.longestStall
}

// CurrentStall is the time since the last acknowledged write, or 0 before the first.
func (w *Writer) CurrentStall() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.revisions) == 0 {
		return 0
	}
	return time.Since(w.lastAck)
}

// ErrLost marks an error of [Writer.Verify] that trying again cannot fix.
var ErrLost = errors.New("acknowledged writes are lost")

// Verify fails unless [Writer.Lost] finds all writes.
func (w *Writer) Verify(ctx context.Context, kv clientv3.KV) error {
	lost, err := w.Lost(ctx, kv)
	for key, revision := range lost {
		return fmt.Errorf("%w: %d of %d, among them %s of revision %d", ErrLost, len(lost), w.Acknowledged(), key, revision)
	}
	return err
}

// Lost reads back, through kv, all that has been acknowledged so far, and maps each key that is gone to
// the revision of its write. It fails if nothing has been acknowledged, since that would prove nothing.
func (w *Writer) Lost(ctx context.Context, kv clientv3.KV) (map[string]int64, error) {
	w.mu.Lock()
	missing := maps.Clone(w.revisions)
	w.mu.Unlock()
	if len(missing) == 0 {
		return nil, errors.New("no write has been acknowledged")
	}
	reply, err := kv.Get(ctx, w.prefix, clientv3.WithPrefix())
	if err != nil {
		return nil, err
	}
	for _, pair := range reply.Kvs {
		// The client may have sent a write twice, but it cannot be older than its reply.
		if key := string(pair.Key); string(pair.Value) == key && pair.ModRevision >= missing[key] {
			delete(missing, key)
		}
	}
	return missing, nil
}
