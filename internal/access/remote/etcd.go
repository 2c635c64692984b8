package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/spec"
)

var versionLine = regexp.MustCompile(`etcd Version: (\d+\.\d+\.\d+)`)

// Pull fetches an image unless the member has it, and checks that it holds an
// etcd of that release's series.
func (s *Session) Pull(ctx context.Context, image string, want spec.Version) error {
	if err := s.do(ctx, "pull", image); err != nil {
		return fmt.Errorf("cannot pull %s: %w", image, err)
	}
	output, err := s.call(ctx, "version", image)
	if err != nil {
		return fmt.Errorf("%s does not run etcd: %w", image, err)
	}
	match := versionLine.FindStringSubmatch(output)
	if match == nil {
		return fmt.Errorf("%s does not tell its version of etcd", image)
	}
	if !strings.HasPrefix(match[1], want.Series()+".") {
		return fmt.Errorf("%s holds etcd %s, but etcd.version is %s", image, match[1], want)
	}
	return nil
}

// Restart returns when the old etcd has stopped, not when the new one serves.
func (s *Session) Restart(ctx context.Context) error { return s.do(ctx, "restart") }

// LastWords is the line of etcd's journal that best tells why it does not serve.
func (s *Session) LastWords(ctx context.Context) string {
	output, _ := s.call(ctx, "journal") // the caller has an error of its own to tell
	return lastWords(output)
}

func lastWords(journal string) string {
	var plain string
	for _, line := range slices.Backward(strings.Split(journal, "\n")) {
		var entry struct{ Level, Msg, Error string }
		switch {
		case json.Unmarshal([]byte(line), &entry) == nil && entry.Error != "" && entry.Level != "info":
			return entry.Msg + ": " + entry.Error
		case entry.Level == "fatal" || entry.Level == "panic":
			return entry.Msg
		case strings.HasPrefix(line, "waiting: "), strings.HasPrefix(line, "panic: "), strings.HasPrefix(line, "Error"):
			return line
		case plain == "" && entry.Level == "":
			plain = line
		}
	}
	return plain
}

// Serves asks the member's etcd, from its own machine, whether it has a quorum.
func (s *Session) Serves(ctx context.Context, state State) bool {
	output, _ := s.call(ctx, "ask", spec.URL(state.ClientListener())+"/health?exclude=NOSPACE")
	return strings.Contains(output, `"health":"true"`)
}

// Listens reports whether something has the member's client port open.
func (s *Session) Listens(ctx context.Context, state State) bool {
	host, port := state.ClientListener()
	return host != "" && s.do(ctx, "listens", net.JoinHostPort(host, strconv.Itoa(port))) == nil
}

// A Peer is an entry of a member's own list.
type Peer struct {
	Name     string
	PeerURLs []string
}

// Peers is the member's own list, which it gives without a quorum; none if it gives none.
func (s *Session) Peers(ctx context.Context, state State) []Peer {
	var peers []Peer
	if output, err := s.call(ctx, "ask", spec.URL(state.PeerListener())+"/members"); err != nil || json.Unmarshal([]byte(output), &peers) != nil {
		return nil
	}
	return peers
}

// Why etcd may be held. The member prints it whenever it is told to start.
const (
	HeldForRestore = "held: a restore is under way; if it was cut off, run etcdgen restore again"
	HeldForReset   = "held: a reset is under way; if it was cut off, run etcdgen member reset again"
	HeldAsRemoved  = "held: this member was removed; to bring it back, run etcdgen member reset"
)

// Hold keeps etcd from starting. It does not stop it.
func (s *Session) Hold(ctx context.Context, why string) error { return s.do(ctx, "place_hold", why) }

// LiftHold undoes [Session.Hold].
func (s *Session) LiftHold(ctx context.Context) error { return s.do(ctx, "lift_hold") }

// Stop stops etcd.
func (s *Session) Stop(ctx context.Context) error { return s.do(ctx, "stop") }

// Disable stops etcd, and takes it out of the machine's boot.
func (s *Session) Disable(ctx context.Context) error { return s.do(ctx, "disable") }

// Release lifts the hold, and enables and starts etcd.
func (s *Session) Release(ctx context.Context) error { return s.do(ctx, "release") }

// SetAside moves a stopped member's data, and tells where to; "" if it had none.
func (s *Session) SetAside(ctx context.Context) (string, error) { return s.call(ctx, "set_aside") }

// Reset stops etcd, sets its data aside and starts it again.
func (s *Session) Reset(ctx context.Context) (string, error) {
	return s.call(ctx, "reset", HeldForReset)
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
