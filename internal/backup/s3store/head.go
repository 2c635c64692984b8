package s3store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/etcdgen/etcdgen/internal/member"
)

// A Head says how far a series goes. It is written after the objects that it counts,
// so one of those that is not there has been lost.
type Head struct {
	// RestoredFrom lists the clusters that the data was in before, the first first.
	RestoredFrom []member.ID `json:"restoredFrom,omitempty"`
	// Snapshot is the newest one, or zero before the first.
	Snapshot HeadSnapshot `json:"snapshot,omitzero"`
	// Revision is the last one among the changes, and Fingerprint is of its first event. Both are 0 without changes.
	Revision    int64  `json:"revision,omitzero"`
	Fingerprint uint32 `json:"fingerprint,omitzero"`
	// Time is such that the series has every write that was acknowledged before it.
	Time time.Time `json:"time"`
}

// A HeadSnapshot is what a head knows of a snapshot.
type HeadSnapshot struct {
	Revision int64     `json:"revision"`
	Time     time.Time `json:"time"`
	Size     int64     `json:"size"`
}

func (s Snapshot) inHead() HeadSnapshot { return HeadSnapshot{s.Revision, s.Time, s.Size} }

func (h HeadSnapshot) matches(s Snapshot) bool { return s.Revision == h.Revision && s.Size == h.Size }

// putHead compresses it for the sake of zstd's checksum.
func (s *Store) putHead(ctx context.Context, id SeriesID, head Head) error {
	var content bytes.Buffer
	encoder, _ := zstd.NewWriter(&content, zstd.WithEncoderLevel(zstd.SpeedFastest), // the options are valid
		zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(zstd.MinWindowSize))
	if err := errors.Join(json.NewEncoder(encoder).Encode(head), encoder.Close()); err != nil {
		return err
	}
	_, err := s.put(ctx, id.dir()+headName, bytes.NewReader(content.Bytes()), int64(content.Len()))
	return err
}

func (s *Store) getHead(ctx context.Context, id SeriesID) (head Head, err error) {
	name := id.dir() + headName
	body, err := s.get(ctx, name)
	if err != nil {
		return head, err
	}
	defer body.Close()
	content, err := io.ReadAll(io.LimitReader(body, maxLabelSize))
	if err != nil {
		return head, s.explain(err)
	}
	if content, err = zstd.DecodeTo(nil, content); err != nil || json.Unmarshal(content, &head) != nil {
		return Head{}, s.damaged(name, "is truncated or altered")
	}
	return head, nil
}
