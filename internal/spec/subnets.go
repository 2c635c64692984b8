package spec

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

// A StaticAddress is where one member sits on a static network.
type StaticAddress struct {
	// Address is the member's ip, with the length of its subnet.
	Address netip.Prefix
	// Gateway is invalid if there is none.
	Gateway netip.Addr
	// VLAN is 0 if there is none.
	VLAN int
}

// StaticAddress has m's own values, and the cluster's where it has none. It is zero without network.static.
func (c *Cluster) StaticAddress(m Member) StaticAddress {
	static := c.Network.Static
	if static == nil {
		return StaticAddress{}
	}
	return StaticAddress{
		Address: netip.PrefixFrom(m.IP, cmp.Or(m.Subnet, c.Network.CIDR).Bits()),
		Gateway: cmp.Or(m.Gateway, static.Gateway),
		VLAN:    cmp.Or(m.VLAN, static.VLAN),
	}
}

func isOnLink(gateway netip.Addr, network netip.Prefix) bool {
	return network.Contains(gateway) || network.Addr().Is6() && gateway.Is6() && gateway.IsLinkLocalUnicast()
}

// checkSubnets makes sure that each member has a way to each other one.
func (r *reader) checkSubnets() {
	if r.Network.Static == nil || !r.Network.CIDR.IsValid() || !r.IsValid("network.cidr", "network.static.gateway") {
		return
	}
	for i, m := range r.Members {
		if m.Subnet.IsValid() {
			r.checkSubnet(i, m)
		}
	}
	for i, m := range r.Members {
		if r.IsValid(memberField(i, "subnet")) {
			r.checkOverlap(i, m)
		}
		if r.IsValid(memberField(i, "subnet"), memberField(i, "gateway"), memberField(i, "ip")) {
			r.checkGateway(i, m)
		}
	}
}

func (r *reader) checkSubnet(i int, m Member) {
	cidr, ip := r.Network.CIDR, memberField(i, "ip")
	switch {
	case !cidr.Contains(m.Subnet.Addr()) || m.Subnet.Bits() < cidr.Bits():
		r.Fail(memberField(i, "subnet"), fmt.Sprintf("%s is not within the private network %s", m.Subnet, cidr),
			"widen network.cidr, so that it covers all the members' subnets")
	case !m.IP.IsValid() || !r.IsValid(ip):
	case !m.Subnet.Contains(m.IP):
		r.Fail(ip, fmt.Sprintf("%s is outside this member's subnet %s", m.IP, m.Subnet), "correct one of them")
	case isEdge(m.IP, m.Subnet):
		r.Fail(ip, fmt.Sprintf("%s is the network or broadcast address of %s", m.IP, m.Subnet),
			"use this member's own address")
	}
}

// checkOverlap blames the wider of two subnets, whose member would look for the other on its own link.
func (r *reader) checkOverlap(i int, m Member) {
	own, field := cmp.Or(m.Subnet, r.Network.CIDR), memberField(i, "subnet")
	for j, other := range r.Members {
		if !own.Overlaps(other.Subnet) || own.Bits() >= other.Subnet.Bits() || !r.IsValid(memberField(j, "subnet")) {
			continue
		}
		if m.Subnet.IsValid() {
			r.Fail(field, fmt.Sprintf("%s holds %s, the subnet of %s", own, other.Subnet, other.Name),
				"give two members the same subnet, or two that do not overlap")
		} else {
			r.Fail(field, fmt.Sprintf("is required, since %s has only a part of network.cidr", other.Name),
				"add the subnet that this member is in")
		}
		return
	}
}

func (r *reader) checkGateway(i int, m Member) {
	field := memberField(i, "gateway")
	subnet, gateway := cmp.Or(m.Subnet, r.Network.CIDR), r.StaticAddress(m).Gateway
	hint := "name the router in " + subnet.String()
	beyond := slices.IndexFunc(r.Members, func(other Member) bool {
		return r.Network.CIDR.Contains(other.IP) && other.Subnet.IsValid() && !subnet.Overlaps(other.Subnet)
	})
	holder := slices.IndexFunc(r.Members, func(other Member) bool { return other.IP == gateway })
	switch {
	case !gateway.IsValid() && beyond >= 0:
		r.Fail(field, "is required, since "+r.Members[beyond].Name+" is in another subnet", hint)
	case !gateway.IsValid():
	case !isOnLink(gateway, subnet) && !m.Gateway.IsValid():
		r.Fail(field, fmt.Sprintf("is required, since network.static.gateway is outside this member's subnet %s", subnet), hint)
	case !isOnLink(gateway, subnet):
		r.Fail(field, fmt.Sprintf("%s is outside this member's subnet %s", gateway, subnet), hint)
	// Linux can route through it, so a stored file with this may have a working cluster.
	case isEdge(gateway, subnet) && gateway == subnet.Addr() && !m.Gateway.IsValid():
		r.Warn("network.static.gateway", fmt.Sprintf("%s is the network address of %s", gateway, subnet), hint)
	case isEdge(gateway, subnet):
		r.Fail(r.inheritedField(i, "gateway", "network.static.gateway"),
			fmt.Sprintf("%s is the network or broadcast address of %s", gateway, subnet), hint)
	case holder >= 0 && m.Gateway.IsValid():
		r.Fail(field, fmt.Sprintf("%s is the address of %s", gateway, r.Members[holder].Name), hint)
	}
}
