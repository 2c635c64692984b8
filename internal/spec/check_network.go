package spec

import (
	"fmt"
	"net/netip"
	"strconv"
)

func (r *reader) checkNetwork() {
	n := r.Network
	if r.Domain == "" && r.IsValid("network.advertise", "network.hostsFile") {
		if n.Advertise == AdvertiseDNS {
			r.Fail("domain", "is required", "add one such as etcd.example.internal, or set network.advertise to ip")
		} else if n.HostsFile {
			r.Fail("domain", "is required with network.hostsFile", "add one such as etcd.example.internal")
		}
	}
	r.checkCIDR()
	r.checkStatic()
	r.checkInterfaces()
	r.checkPrefixLengths()

	addresses := firstUses{}
	var first netip.Addr
	for i, m := range r.Members {
		at := memberField(i, "ip")
		if !m.IP.IsValid() {
			r.checkWithoutIP(i, m)
			continue
		}
		r.checkIP(at, m.IP)
		r.unique(addresses, at, m.IP.String())
		if !first.IsValid() && r.IsValid(at) {
			first = m.IP
		} else if first.IsValid() && first.Is4() != m.IP.Is4() {
			r.Fail(at, fmt.Sprintf("%s and %s are not both IPv4 or both IPv6", m.IP, first),
				"put all members on one private network")
		}
	}
	r.checkSubnets()
}

// checkPrefixLengths checks the addresses that are written as `ip address` shows them.
func (r *reader) checkPrefixLengths() {
	for field, length := range r.prefixLengths {
		network, source := r.Network.CIDR, "network.cidr"
		for i, m := range r.Members {
			if subnet := memberField(i, "subnet"); parent(field) == parent(subnet) && r.Has(subnet) {
				network, source = m.Subnet, subnet
			}
		}
		if (!network.IsValid() || length != strconv.Itoa(network.Bits())) && r.IsValid(source) {
			hint := "write the address alone; the network goes in " + source
			if r.Network.Static != nil && source == "network.cidr" {
				hint += ", and a member's own part of it in its subnet"
			}
			r.Fail(field, "has a prefix length that "+source+" does not give", hint)
		}
	}
}

func (r *reader) checkCIDR() {
	cidr := r.Network.CIDR
	switch {
	case !cidr.IsValid(), isPrivate(cidr):
	case !cidr.Addr().IsGlobalUnicast() || cidr.Bits() < 8 || cidr.Addr().Is6() && cidr.Bits() < 32:
		r.Fail("network.cidr", cidr.String()+" cannot be a private network",
			"name the one network that the members share, such as 10.20.0.0/24")
	default:
		r.Warn("network.cidr", cidr.String()+" is not within a private range",
			"make sure that it cannot be reached from outside")
	}
}

func (r *reader) checkIP(field string, ip netip.Addr) {
	cidr := r.Network.CIDR
	private := isPrivate(netip.PrefixFrom(ip, ip.BitLen()))
	switch {
	case !ip.IsGlobalUnicast():
		r.Fail(field, ip.String()+" cannot be reached from other machines", "use this member's private address")
	case !r.IsValid("network.cidr"):
	case !cidr.IsValid() && !private:
		r.Fail(field, ip.String()+" is a public address",
			"use this member's private address; if this range is private to you, name it in network.cidr")
	case !cidr.IsValid():
	case !cidr.Contains(ip) && !private:
		r.Fail(field, fmt.Sprintf("%s is a public address, outside the private network %s", ip, cidr),
			"use this member's private address")
	case !cidr.Contains(ip):
		r.Fail(field, fmt.Sprintf("%s is outside the private network %s", ip, cidr),
			"use this member's private address, or widen network.cidr")
	case isEdge(ip, cidr):
		r.Fail(field, fmt.Sprintf("%s is the network or broadcast address of %s", ip, cidr),
			"use this member's own address")
	case r.Network.Static != nil && ip == r.Network.Static.Gateway:
		r.Fail(field, ip.String()+" is the gateway's address", "use this member's own address")
	}
}

func (r *reader) checkWithoutIP(i int, m Member) {
	n, at := r.Network, memberField(i, "ip")
	const hint = "add this member's private address"
	switch {
	case n.NeedsAddresses() && r.LiveBoot():
		r.Fail(at, "is required for a live boot without DNS, which would forget the others' addresses at each reboot",
			hint+", or install to a disk with pxe.installDisk")
	case n.Static != nil:
		r.Fail(at, "is required with network.static", hint)
	case r.Platform == Metal && !n.CIDR.IsValid() && m.Interface == "" &&
		r.IsValid("platform", "network.cidr", "network.interface", memberField(i, "interface")):
		r.Fail(at, "this member's private address cannot be determined",
			"set its ip, network.cidr, network.interface, or a cloud platform")
	}
}

func (r *reader) checkStatic() {
	static, cidr := r.Network.Static, r.Network.CIDR
	if static == nil || !r.IsValid("network.static") {
		return
	}
	if !cidr.IsValid() {
		r.Fail("network.cidr", "is required with network.static", "add the private network, such as 10.20.0.0/24")
	}
	if gateway := static.Gateway; gateway.IsValid() && r.IsValid("network.cidr") && !isOnLink(gateway, cidr) {
		r.Fail("network.static.gateway", fmt.Sprintf("%s is outside the private network %s", gateway, cidr),
			"name a router on that network, or delete the line")
	}
	for i, server := range static.Nameservers {
		if server.IsValid() && r.IsValid("network.cidr") && server.Is4() != cidr.Addr().Is4() {
			r.Fail(item("network.static.nameservers", i), fmt.Sprintf("%s and %s are not both IPv4 or both IPv6",
				server, cidr), "name a server that this interface can reach")
		}
	}
	if r.IPv6() && static.MTU != 0 && static.MTU < 1280 {
		r.Fail("network.static.mtu", "is too small for IPv6", "use 1280 or more")
	}
}
