package s3store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
)

// rewriteInterval is the least time between two writes of one name. Some stores refuse
// frequent ones, and a bucket with versioning keeps each.
const rewriteInterval = time.Minute

// A storedHead is a series' head object, or one of the progress objects that follow it until it is rewritten.
type storedHead struct {
	Head
	// Sequence orders them. It is the time in microseconds, unless that has gone back.
	// It is 0 in the head of a release that writes no progress objects.
	Sequence int64 `json:"sequence,omitzero"`
}

// A headLog is what this process knows of the series' head objects.
type headLog struct {
	mu     sync.Mutex
	series map[SeriesID]headState
}

type headState struct {
	// inHead is the head object's sequence, and last the highest of any.
	inHead, last int64
	rewritten    time.Time
}

func (l *headLog) update(id SeriesID, change func(*headState)) headState {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.series == nil {
		l.series = map[SeriesID]headState{}
	}
	state := l.series[id]
	change(&state)
	l.series[id] = state
	return state
}

// putHead may be called at any rate.
func (s *Store) putHead(ctx context.Context, id SeriesID, head Head) error {
	state := s.heads.update(id, func(*headState) {})
	return s.writeHead(ctx, id, head, state.inHead == 0 || time.Since(state.rewritten) >= rewriteInterval)
}

func (s *Store) writeHead(ctx context.Context, id SeriesID, head Head, rewrite bool) error {
	sequence := s.heads.update(id, func(state *headState) {
		// Before the request, since one that fails may have been carried out.
		if state.last = max(state.last+1, time.Now().UnixMicro()); rewrite {
			state.rewritten = time.Now()
		}
	}).last
	name := id.progressName(sequence)
	if rewrite {
		name = id.dir() + headName
	}
	// It is compressed for the sake of zstd's checksum.
	var content bytes.Buffer
	encoder, _ := zstd.NewWriter(&content, zstd.WithEncoderLevel(zstd.SpeedFastest), // the options are valid
		zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(zstd.MinWindowSize))
	if err := errors.Join(json.NewEncoder(encoder).Encode(storedHead{head, sequence}), encoder.Close()); err != nil {
		return err
	}
	_, err := s.put(ctx, name, &content, int64(content.Len()))
	if err == nil && rewrite {
		s.heads.update(id, func(state *headState) { state.inHead, state.rewritten = sequence, time.Now() })
	}
	return err
}

// getHead gives the newest head, and the sequence up to which progress objects are of no more use.
func (s *Store) getHead(ctx context.Context, id SeriesID) (head Head, superseded int64, err error) {
	first, err := s.readHead(ctx, id.dir()+headName)
	// Only a new head object puts damage right, and makes progress objects count.
	defer func() {
		if _, damaged := errors.AsType[DamageError](err); damaged || err == nil && first.Sequence == 0 {
			s.heads.update(id, func(state *headState) { state.inHead = 0 })
		}
	}()
	if err != nil || first.Sequence == 0 {
		return first.Head, 0, err
	}
	later, err := s.list(ctx, id.dir()+progressDir, id.progressName(first.Sequence))
	if err != nil {
		return Head{}, 0, err
	}
	newest, name := first, ""
	for _, object := range later {
		if _, ours := id.parseProgress(object); ours {
			name = object.Name
		}
	}
	if name != "" {
		newest, err = s.readHead(ctx, name)
		// Retention deletes one only after the head was rewritten.
		if _, deleted := errors.AsType[missingError](err); deleted {
			newest, err = s.readHead(ctx, id.dir()+headName)
		}
	}
	s.heads.update(id, func(state *headState) {
		if state.last = max(state.last, first.Sequence, newest.Sequence); first.Sequence > state.inHead {
			age := max(time.Since(time.UnixMicro(first.Sequence)), 0)
			state.inHead, state.rewritten = first.Sequence, time.Now().Add(-age)
		}
	})
	return newest.Head, first.Sequence, err
}

func (s *Store) readHead(ctx context.Context, name string) (head storedHead, err error) {
	content, err := s.get(ctx, name, 0, maxLabelSize, 0)
	if err != nil {
		return head, err
	}
	if content, err = zstd.DecodeTo(nil, content); err != nil || json.Unmarshal(content, &head) != nil {
		return storedHead{}, s.damaged(name, "is truncated or altered")
	}
	return head, nil
}
