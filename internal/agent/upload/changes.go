package upload

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/member"
)

const (
	// batchSize ends an object early, before compression.
	batchSize = 8 << 20
	// heartbeat is how often the head of an idle cluster is written, to show that it is current.
	heartbeat = time.Minute
)

// A changeUploader moves the events of a watch to the store.
type changeUploader struct {
	*turn
	writer *s3store.Writer
	watch  *watch
	batch  *s3store.Batch
	// reached is the last revision that has arrived whole.
	reached int64
}

// resumeOrBegin goes on with the store's newest series if this cluster's history continues it.
func (t *turn) resumeOrBegin(ctx context.Context) (c *changeUploader, err error) {
	// Again, since the last uploader may have written until the turn was taken.
	if t.history, err = t.Store.Heads(ctx, t.Settings.Cluster, t.clusterID); err != nil {
		return nil, err
	}
	c = &changeUploader{turn: t, batch: s3store.NewBatch()}
	if series := t.resumable(); series != nil {
		err := c.resume(ctx, series.Head)
		if err == nil {
			t.Say(fmt.Sprintf("uploading the changes after revision %d to %s", series.Head.Revision, t.Store.URL))
			c.writer, err = t.Store.Begin(series.SeriesID, series.Head, t.Settings.Recipients)
			return c, err
		}
		if !errors.Is(err, errCompacted) && !errors.Is(err, errOtherPast) {
			return nil, err
		}
		t.Say(fmt.Sprintf("the backups have a gap after revision %d, so a new snapshot follows: %v",
			series.Head.Revision, err))
	}
	t.Say(fmt.Sprintf("uploading a snapshot, and the changes from revision %d, to %s", t.first, t.Store.URL))
	if c.watch, err = startWatch(ctx, t.Client, t.first); err != nil {
		return nil, err
	}
	c.reached = t.first - 1
	c.writer, err = t.newSeries()
	return c, err
}

// resumable passes over a snapshot that an operator has uploaded, which has the number of the series before it.
func (t *turn) resumable() (found *s3store.Series) {
	for _, series := range t.history.Series {
		if series.Number == t.history.LastNumber() && series.Head.Fingerprint != 0 {
			found = series
		}
	}
	return found
}

var errOtherPast = errors.New("the cluster's history is not the one that was uploaded under its ID")

// resume watches from the last uploaded revision, to see that etcd has the same one.
// After --force-new-cluster, or disks that were rolled back, it does not.
func (c *changeUploader) resume(ctx context.Context, head s3store.Head) (err error) {
	if head.Revision >= c.first {
		return errOtherPast
	}
	if c.watch, err = startWatch(ctx, c.Client, head.Revision); err != nil {
		return err
	}
	c.reached = head.Revision
	part, err := c.watch.next(ctx, nil)
	if err != nil {
		return err
	}
	if first := part.events[0]; first.Kv.ModRevision != head.Revision || s3store.Fingerprint(first) != head.Fingerprint {
		c.watch.stop()
		return errOtherPast
	}
	return c.add(ctx, part)
}

// upload returns only with an error.
func (c *changeUploader) upload(ctx context.Context) error {
	ticker := time.NewTicker(c.Settings.Changes)
	defer ticker.Stop()
	for {
		if err := c.catchUp(ctx); err != nil {
			return err
		}
		if err := c.receive(ctx, ticker.C, func() bool { return false }); err != nil {
			return err
		}
	}
}

// catchUp uploads all that has been acknowledged so far.
func (c *changeUploader) catchUp(ctx context.Context) error {
	began := time.Now()
	revision, err := c.position(ctx)
	if err != nil {
		return err
	}
	if err := c.receive(ctx, nil, func() bool { return c.reached >= revision }); err != nil {
		return err
	}
	head := c.writer.Head()
	if !c.batch.IsEmpty() || began.Sub(head.Time).Abs() >= heartbeat {
		if err := c.writer.PutChanges(ctx, c.batch, c.hashIfDue(ctx), began); err != nil {
			return err
		}
		head = c.writer.Head()
	}
	if head.Time = began; c.hasSnapshot.Load() {
		c.noteSafe(head)
		c.setError(nil)
	}
	return nil
}

// receive gathers events until the tick or until done, and uploads each batch that is full.
// It stops only between revisions.
func (c *changeUploader) receive(ctx context.Context, tick <-chan time.Time, done func() bool) error {
	for !done() {
		part, err := c.watch.next(ctx, tick)
		if err != nil || part == nil {
			return err
		}
		if err := c.add(ctx, part); err != nil {
			return err
		}
		if c.batch.Size >= batchSize {
			if err := c.writer.PutChanges(ctx, c.batch, s3store.Hash{}, time.Time{}); err != nil {
				return err
			}
		}
	}
	return nil
}

// add puts a response into the batch, with the fragments that follow it.
func (c *changeUploader) add(ctx context.Context, part *response) (err error) {
	uploaded := c.reached
	for {
		for _, event := range part.events {
			revision, lease := event.Kv.ModRevision, event.Kv.Lease
			if revision <= uploaded {
				continue
			}
			if revision != c.reached && revision != c.reached+1 {
				return fmt.Errorf("etcd's watch went from revision %d to %d", c.reached, revision)
			}
			c.reached = revision
			c.batch.Add(event, part.seen)
			if lease != 0 && !c.batch.HasLease(lease) {
				if err := c.addLease(ctx, lease); err != nil {
					return err
				}
			}
		}
		if !part.continues {
			return nil
		}
		if part, err = c.watch.next(ctx, nil); err != nil {
			return err
		}
	}
}

// addLease asks at once, since a watch tells nothing of a lease but its ID, and it may be short.
func (c *changeUploader) addLease(ctx context.Context, id int64) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := c.Client.TimeToLive(ctx, clientv3.LeaseID(id))
	if err != nil {
		return fmt.Errorf("cannot read the lease %s: %w", member.ID(id), err)
	}
	c.batch.AddLease(id, reply.GrantedTTL)
	return nil
}

// hashIfDue gives none rather than hold up the changes.
func (c *changeUploader) hashIfDue(ctx context.Context) s3store.Hash {
	if c.batch.IsEmpty() || time.Now().UnixNano() < c.nextHash.Load() || !c.hasSnapshot.Load() || c.IsTakingSnapshot() {
		return s3store.Hash{}
	}
	hash, _ := c.hash(ctx, c.reached)
	return hash
}
