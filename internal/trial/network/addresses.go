package network

import (
	"fmt"
	"net/netip"
	"slices"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// privateNetwork is network.cidr, or else the narrowest usual network that has all the members.
// A file that says nothing of addresses leaves the guests where they are.
func (p Plan) privateNetwork(c *spec.Cluster) (netip.Prefix, error) {
	if c.Network.CIDR.IsValid() {
		return c.Network.CIDR, nil
	}
	var addresses []netip.Addr
	for _, m := range c.Members {
		if m.IP.IsValid() {
			addresses = append(addresses, m.IP)
		}
	}
	// The first subnet is the public one.
	if len(addresses) == 0 && len(p.Subnets) > 1 {
		return p.Subnets[len(p.Subnets)-1].Masked(), nil
	}
	if len(addresses) == 0 {
		return netip.MustParsePrefix("10.20.0.0/24"), nil
	}
	bits := 24
	if addresses[0].Is6() {
		bits = 64
	}
	for ; bits >= 7; bits-- {
		network := netip.PrefixFrom(addresses[0], bits).Masked()
		if !slices.ContainsFunc(addresses, func(address netip.Addr) bool { return !isHostIn(network, address) }) {
			return network, nil
		}
	}
	return netip.Prefix{}, problem.New("the members' addresses are in different private ranges, which a trial cannot connect",
		"try a copy of the file with addresses from one range")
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
