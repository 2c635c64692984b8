package remote

import (
	"context"
	"io"
	"strconv"

	"github.com/etcdgen/etcdgen/internal/member"
)

// SetAside moves a stopped member's data, and tells where to; "" if it had none.
func (s *Session) SetAside(ctx context.Context) (string, error) { return s.call(ctx, "set_aside") }

// Reset stops etcd, sets its data aside and starts it again.
func (s *Session) Reset(ctx context.Context) (string, error) {
	return s.call(ctx, "reset", string(member.HeldForReset))
}

// Receive copies a snapshot to the member's data disk.
func (s *Session) Receive(ctx context.Context, snapshot io.Reader, size int64, sha256 string) error {
	_, err := s.send(ctx, &exactly{snapshot, size}, "receive", strconv.FormatInt(size, 10), sha256)
	return err
}

// exactly fails where its source ends early, which would leave the member waiting.
type exactly struct {
	source io.Reader
	left   int64
}

func (e *exactly) Read(p []byte) (int, error) {
	if e.left == 0 {
		return 0, io.EOF
	}
	n, err := e.source.Read(p[:min(int64(len(p)), e.left)])
	if e.left -= int64(n); err == io.EOF && e.left > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// Unpack runs the image's `etcdutl snapshot restore` on what was received, beside the member's data.
func (s *Session) Unpack(ctx context.Context, image string, flags ...string) error {
	return s.do(ctx, append([]string{"unpack", image}, flags...)...)
}

// DiscardUnpacked removes what was received and unpacked.
func (s *Session) DiscardUnpacked(ctx context.Context) error { return s.do(ctx, "discard_unpacked") }

// AdoptUnpacked makes it the data of a member that has none.
func (s *Session) AdoptUnpacked(ctx context.Context) error { return s.do(ctx, "adopt_unpacked") }
