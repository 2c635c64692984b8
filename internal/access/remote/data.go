package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// Receive copies a snapshot to the member's data disk.
func (s *Session) Receive(ctx context.Context, snapshot io.Reader, size int64, sha256 string) error {
	_, err := s.send(ctx, snapshot, size, "receive", strconv.FormatInt(size, 10), sha256)
	return err
}

// Unpack runs the image's `etcdutl snapshot restore` on what was received, beside the member's data.
func (s *Session) Unpack(ctx context.Context, image string, flags ...string) error {
	return s.do(ctx, append([]string{"unpack", image}, flags...)...)
}

// DiscardUnpacked removes what was received and unpacked.
func (s *Session) DiscardUnpacked(ctx context.Context) error { return s.do(ctx, "discard_unpacked") }

// AdoptUnpacked makes it the data of a member that has none.
func (s *Session) AdoptUnpacked(ctx context.Context) error { return s.do(ctx, "adopt_unpacked") }

// LabelUnpacked records the ID of the cluster that the unpacked data will start.
func (s *Session) LabelUnpacked(ctx context.Context, cluster member.ID) error {
	return s.do(ctx, "label_unpacked", cluster.String())
}

// ForgetRestore removes a restore's note and whatever it has unpacked.
func (s *Session) ForgetRestore(ctx context.Context) error { return s.do(ctx, "forget_restore") }

// CheckWritable fails unless a hold could be written.
func (s *Session) CheckWritable(ctx context.Context) error { return s.do(ctx, "check_writable") }

// StopForRestore leaves a note, stops etcd and then holds it. If it fails, etcd runs as before.
func (s *Session) StopForRestore(ctx context.Context, why member.Hold, note string) error {
	return s.do(ctx, "stop_for_restore", why.String(), note)
}

// MoveForRestore moves a stopped member's data, under the hold that rules out cancelling the
// restore. It tells where to, or "" if the member had none.
func (s *Session) MoveForRestore(ctx context.Context) (string, error) {
	return s.call(ctx, "move_for_restore", member.HeldForRestoredData.String())
}

func parseRestore(part map[string]string) (r observed.Restore) {
	_ = r.Unpacked.UnmarshalText([]byte(strings.TrimSpace(part["unpacked"]))) // data without a label is unpacked again
	if text := part["restorenote"]; text != "" {
		if err := json.Unmarshal([]byte(text), &r.Note); err != nil {
			r.Note, r.Err = nil, fmt.Errorf("%s/restore.json is damaged; delete it: %w", member.StateDir, err)
		}
	}
	return r
}
