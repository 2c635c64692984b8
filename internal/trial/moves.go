package trial

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/trial/network"
)

// checkMoves refuses new addresses that take an operator's help, without which a sound change would fail.
// start is the network in which the guests of before boot.
func checkMoves(start network.Plan, before, after *spec.Cluster) error {
	end, err := start.With(after)
	if err != nil {
		return err
	}
	refuse := func(format string, args ...any) error {
		return after.Problem("members", fmt.Sprintf(format, args...),
			"rehearse the rest of the change without it, or play it step by step after `etcdgen try up`")
	}
	var moved []string
	stayed := 0
	for _, m := range after.Members {
		was, _ := start.Guest(m.Name)
		is, _ := end.Guest(m.Name)
		for _, other := range before.Members {
			g, _ := start.Guest(other.Name)
			if shared := cmp.Or(sharedAddress(g, was), sharedAddress(g, is)); shared != "" && other.Name != m.Name {
				return refuse("%s would get the address %s, which %s has in the trial", m.Name, shared, other.Name)
			}
		}
		switch _, isNew := before.Member(m.Name); {
		case isNew != nil:
		case was.Address == is.Address:
			stayed++
		default:
			moved = append(moved, m.Name)
		}
	}
	names := strings.Join(moved, ", ")
	switch {
	case len(moved) == 0:
	case after.Network.Static == nil:
		return refuse("a rehearsal cannot move %s, since apply gives a machine another address only with network.static", names)
	case stayed == 0:
		return refuse("a rehearsal cannot move every member, since apply then needs an sshHost to find one")
	case len(moved) > 1 && !after.Network.NeedsAddresses():
		return refuse("a rehearsal cannot move %s, since its DNS changes all records at once, and apply needs one after another", names)
	}
	if reason := unconnected(start, end, before, after); reason != "" {
		return refuse("%s", reason)
	}
	return nil
}

// unconnected says why the trial's network cannot join the guests of both files. It is empty if it can.
func unconnected(start, end network.Plan, before, after *spec.Cluster) string {
	for _, g := range end.Guests {
		booted, file := g, after
		if _, isNew := before.Member(g.Name); isNew == nil {
			booted, _ = start.Guest(g.Name)
			file = before
		}
		for _, alias := range slices.Concat(start.Aliases, end.Aliases) {
			if alias == booted.Address || alias == g.Address {
				return fmt.Sprintf("%s is the address of %s in one file, and a gateway or name server in the other", alias, g.Name)
			}
		}
		// A static network has routes of its own.
		for _, peer := range end.Guests {
			if file.Network.Static == nil && !booted.Subnet().Contains(peer.Address) {
				return fmt.Sprintf("a rehearsal has no route from %s in %s to %s at %s", g.Name, booted.Subnet(), peer.Name, peer.Address)
			}
		}
	}
	return ""
}

// sharedAddress is an IP or MAC address that both guests have, or else empty.
func sharedAddress(a, b network.Guest) string {
	if a.Address == b.Address {
		return a.Address.String()
	}
	for _, port := range a.Ports {
		if slices.ContainsFunc(b.Ports, func(other network.Port) bool { return other.MAC == port.MAC }) {
			return port.MAC
		}
	}
	return ""
}
