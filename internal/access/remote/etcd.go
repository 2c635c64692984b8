package remote

import (
	"context"
	"encoding/json"
	"net"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// Restart returns when the old etcd has stopped, not when the new one serves.
func (s *Session) Restart(ctx context.Context) error { return s.do(ctx, "restart") }

// Serves asks the member's etcd, from its own machine, whether it has a quorum.
func (s *Session) Serves(ctx context.Context, state observed.State) bool {
	output, _ := s.call(ctx, "ask", spec.URL(state.ClientListener())+"/health?exclude=NOSPACE")
	return strings.Contains(output, `"health":"true"`)
}

// HasNoWatches is false also if the member does not tell.
func (s *Session) HasNoWatches(ctx context.Context, state observed.State) bool {
	output, _ := s.call(ctx, "ask", spec.URL(state.ClientListener())+"/metrics")
	return strings.Contains(output, "\netcd_debugging_mvcc_watch_stream_total 0\n")
}

// Listens reports whether something has the member's client port open.
func (s *Session) Listens(ctx context.Context, state observed.State) bool {
	host, port := state.ClientListener()
	return host != "" && s.do(ctx, "listens", net.JoinHostPort(host, strconv.Itoa(port))) == nil
}

// Peers is the member's own list, which it gives without a quorum; none if it gives none.
func (s *Session) Peers(ctx context.Context, state observed.State) []observed.Peer {
	var peers []observed.Peer
	output, err := s.call(ctx, "ask", spec.URL(state.PeerListener())+"/members")
	if err != nil || json.Unmarshal([]byte(output), &peers) != nil {
		return nil
	}
	return peers
}

// Hold keeps etcd from starting. It does not stop it.
func (s *Session) Hold(ctx context.Context, why member.Hold) error {
	return s.do(ctx, "place_hold", why.Text())
}

// LiftHold undoes [Session.Hold].
func (s *Session) LiftHold(ctx context.Context) error { return s.do(ctx, "lift_hold") }

// Disable stops etcd, and takes it out of the machine's boot.
func (s *Session) Disable(ctx context.Context) error { return s.do(ctx, "disable") }

// Enable puts etcd back into the machine's boot, and does not start it.
func (s *Session) Enable(ctx context.Context) error { return s.do(ctx, "enable_etcd") }

// Release lifts the hold, and enables and starts etcd.
func (s *Session) Release(ctx context.Context) error { return s.do(ctx, "release") }

// Retire stops and disables etcd, and then holds it.
func (s *Session) Retire(ctx context.Context, why member.Hold) error {
	return s.do(ctx, "retire", why.Text())
}

// Rejoin stops etcd, sets its data aside or discards it, lifts any hold and starts
// etcd again. It tells where the data went. If the data cannot be moved, etcd is
// left running or stopped as it was. Otherwise it forgets any unfinished restore.
func (s *Session) Rejoin(ctx context.Context, discard bool) (aside string, err error) {
	if discard {
		return s.call(ctx, "reset_member", "discard")
	}
	return s.call(ctx, "reset_member", "keep")
}
