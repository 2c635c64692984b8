package remote

import (
	"context"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// SwitchNetwork ends the session. The member then stops etcd, activates its
// pending network files and starts etcd. If nobody logs in within the grace time, it goes back
// to its earlier files, unless it reaches its gateway, a peer, and each peer that it reached before.
func (s *Session) SwitchNetwork(
	ctx context.Context, changed member.ChangedFiles, grace time.Duration, peers []netip.AddrPort,
) error {
	defer s.Close()
	return s.do(ctx, networkRequest("switch_network", changed, grace, peers)...)
}

// GuardNetwork comes before the network files change. From then until the change is settled,
// a boot counts as a [Session.SwitchNetwork], and so the member can go back after it.
func (s *Session) GuardNetwork(
	ctx context.Context, changed member.ChangedFiles, grace time.Duration, peers []netip.AddrPort,
) error {
	return s.do(ctx, networkRequest("guard_network", changed, grace, peers)...)
}

func networkRequest(function string, changed member.ChangedFiles, grace time.Duration, peers []netip.AddrPort) []string {
	addresses := make([]string, len(peers))
	for i, peer := range peers {
		addresses[i] = peer.String()
	}
	request := []string{function, fmt.Sprint(int(grace.Seconds())), strings.Join(addresses, " ")}
	return append(request, activateArguments(changed)...)
}

// FindAddress has the machine look for its private address again. etcd goes on as it is.
func (s *Session) FindAddress(ctx context.Context) error {
	return s.do(ctx, "activate", string(member.FindAddress))
}

// HasSwitched fails until the latest [Session.SwitchNetwork] has been carried out.
func (s *Session) HasSwitched(ctx context.Context) error { return s.do(ctx, "has_switched") }

// ConnectedPeers are the addresses that are connected to the member's peer port; none if it cannot tell.
func (s *Session) ConnectedPeers(ctx context.Context, state observed.State) []netip.Addr {
	_, port := state.PeerListener()
	output, _ := s.call(ctx, "connections", fmt.Sprint(port))
	var peers []netip.Addr
	for word := range strings.FieldsSeq(output) {
		if end, err := netip.ParseAddrPort(word); err == nil && int(end.Port()) != port &&
			!slices.Contains(peers, end.Addr()) {
			peers = append(peers, end.Addr())
		}
	}
	return peers
}

var activePeer = regexp.MustCompile(`(?m)^etcd_network_active_peers\{.*Remote="([0-9a-f]+)".*\} 1$`)

// ActivePeers are the IDs of the members with which its etcd exchanges messages; none if it does not tell.
func (s *Session) ActivePeers(ctx context.Context, state observed.State) (ids []uint64) {
	output, _ := s.call(ctx, "ask", spec.URL(state.ClientListener())+"/metrics")
	for _, match := range activePeer.FindAllStringSubmatch(output, -1) {
		if id, err := strconv.ParseUint(match[1], 16, 64); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// Resolve looks names up as the member does.
func (s *Session) Resolve(ctx context.Context, names ...string) (map[string][]netip.Addr, error) {
	output, err := s.call(ctx, append([]string{"resolve"}, names...)...)
	found := map[string][]netip.Addr{}
	for line := range strings.Lines(output) {
		name, addresses, _ := strings.Cut(line, " ")
		found[name] = route.Addresses(addresses)
	}
	return found, err
}
