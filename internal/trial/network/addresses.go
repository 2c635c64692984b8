package network

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// privateNetwork is network.cidr, or else the narrowest usual network that has all the members.
// It has the addresses that were chosen for those without an ip, if any network can.
func (p Plan) privateNetwork(c *spec.Cluster) (netip.Prefix, error) {
	if c.Network.CIDR.IsValid() {
		return c.Network.CIDR, nil
	}
	var named, chosen []netip.Addr
	for _, m := range c.Members {
		if m.IP.IsValid() {
			named = append(named, m.IP)
		} else if g, ok := p.Guest(m.Name); ok {
			chosen = append(chosen, g.Address)
		}
	}
	if len(named) == 0 {
		return p.latestSubnet(chosen), nil
	}
	if network := cmp.Or(networkAround(slices.Concat(named, chosen)), networkAround(named)); network.IsValid() {
		return network, nil
	}
	return netip.Prefix{}, problem.New("the members' addresses are in different private ranges, which a trial cannot connect",
		"try a copy of the file with addresses from one range")
}

// latestSubnet is for a file that says nothing of addresses. It prefers one that has all of these.
func (p Plan) latestSubnet(addresses []netip.Addr) netip.Prefix {
	// The first subnet is the public one.
	if len(p.Subnets) < 2 {
		return netip.MustParsePrefix("10.20.0.0/24")
	}
	for _, router := range slices.Backward(p.Subnets[1:]) {
		if hasHosts(router.Masked(), addresses) {
			return router.Masked()
		}
	}
	return p.Subnets[len(p.Subnets)-1].Masked()
}

// networkAround is invalid if the addresses are in different private ranges.
func networkAround(addresses []netip.Addr) netip.Prefix {
	bits := 24
	if addresses[0].Is6() {
		bits = 64
	}
	for ; bits >= 7; bits-- {
		if network := netip.PrefixFrom(addresses[0], bits).Masked(); hasHosts(network, addresses) {
			return network
		}
	}
	return netip.Prefix{}
}

func hasHosts(network netip.Prefix, addresses []netip.Addr) bool {
	return !slices.ContainsFunc(addresses, func(address netip.Addr) bool { return !isHostIn(network, address) })
}

// isHostIn is false for a network's own address and for its last.
func isHostIn(network netip.Prefix, address netip.Addr) bool {
	return network.Contains(address.Prev()) && network.Contains(address.Next())
}

type addressSet map[netip.Addr]bool

// takeFrom adds the subnet's lowest free address to the set.
func (taken addressSet) takeFrom(subnet netip.Prefix) (netip.Addr, error) {
	for address := subnet.Addr().Next(); isHostIn(subnet, address); address = address.Next() {
		if !taken[address] {
			taken[address] = true
			return address, nil
		}
	}
	return netip.Addr{}, problem.New(fmt.Sprintf("%s has too few addresses for the members and the trial's router", subnet),
		"try a copy of the file with a wider network")
}

func stackAddress(address netip.Addr) tcpip.Address { return tcpip.AddrFromSlice(address.AsSlice()) }

func fullAddress(address netip.AddrPort) tcpip.FullAddress {
	return tcpip.FullAddress{Addr: stackAddress(address.Addr()), Port: address.Port()}
}

func protocolOf(address netip.Addr) tcpip.NetworkProtocolNumber {
	if address.Is4() {
		return header.IPv4ProtocolNumber
	}
	return header.IPv6ProtocolNumber
}

func withPrefix(address netip.Prefix) tcpip.AddressWithPrefix {
	return tcpip.AddressWithPrefix{Address: stackAddress(address.Addr()), PrefixLen: address.Bits()}
}
