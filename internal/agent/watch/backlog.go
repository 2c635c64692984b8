package watch

import (
	"context"
	"errors"
)

// A watch that is behind gets a thousand revisions at a time. For each thousand, etcd reads all that
// the watch has yet to get into memory, and applies no write meanwhile. So a backlog has limits.
const (
	revisionsAtATime    = 1000
	maxBacklogBytes     = 32 << 20
	maxBacklogRevisions = 30_000
)

// ErrBacklog is for revisions that a snapshot gets at less cost to etcd.
var ErrBacklog = errors.New("reading the revisions that were not uploaded would stall etcd")

// CheckBacklog estimates the cost of so many revisions from the size of a sample of them.
func CheckBacklog(revisions, sampleRevisions, sampleBytes int64) error {
	if revisions > maxBacklogRevisions || sampleBytes*revisions > maxBacklogBytes*sampleRevisions {
		return ErrBacklog
	}
	return nil
}

// CheckStart fails if a watch from that revision would cost too much. etcd does not tell the
// size of its history, so this measures ever longer ends of it, for as long as those are small.
func (e *Endpoint) CheckStart(ctx context.Context, from, current, databaseSize int64) error {
	const growth = 10
	backlog := current - from + 1
	if err := CheckBacklog(backlog, 1, 0); err != nil || databaseSize <= maxBacklogBytes {
		return err
	}
	for sample := int64(growth); sample < backlog; sample *= growth {
		size, err := e.measure(ctx, current-sample+1)
		if err == nil {
			err = CheckBacklog(min(backlog, sample*growth), min(sample, revisionsAtATime), size)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Endpoint) measure(ctx context.Context, from int64) (int64, error) {
	stream, err := e.Open(ctx, from)
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	return stream.Next()
}
