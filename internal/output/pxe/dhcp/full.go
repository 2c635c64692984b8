package dhcp

import (
	"cmp"
	"math"
	"net"
	"net/netip"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/etcdgen/etcdgen/internal/spec"
)

// A network is the subnet from which a request has come.
type network struct {
	subnet netip.Prefix
	// router is not set if the file names none there.
	router netip.Addr
	// reserved are the addresses that the file or the server has a use for.
	reserved map[netip.Addr]bool
	// intended has the MAC of the member without an ip for which an address of the pool is meant.
	intended map[netip.Addr]string
}

// networkOf is the link's own subnet, or behind a relay one that a member has.
func (s *Server) networkOf(r request, c *spec.Cluster) (n network, ok bool) {
	relay, own := address(r.GatewayIPAddr), s.Link.Address.Addr()
	// A client that renews its lease goes past the relay.
	from := cmp.Or(relay, address(r.ClientIPAddr), own)
	n.reserved = map[netip.Addr]bool{own: true, relay: true}
	if s.Link.Address.Contains(from) {
		n.subnet = s.Link.Address.Masked()
	}
	var gateways []netip.Addr
	for _, m := range c.Members {
		static := c.StaticAddress(m)
		// A member that is being discovered may have a subnet and no ip yet.
		if subnet := cmp.Or(m.Subnet, static.Address.Masked()); !n.subnet.IsValid() && subnet.Contains(from) {
			n.subnet = subnet
		}
		n.reserved[m.Address()], gateways = true, append(gateways, static.Gateway)
	}
	if static := c.Network.Static; static != nil {
		gateways = append(gateways, static.Gateway)
		for _, server := range static.Nameservers {
			n.reserved[server] = true
		}
	}
	for _, gateway := range append(gateways, relay) {
		if n.reserved[gateway] = true; n.subnet.Contains(gateway) {
			n.router = cmp.Or(n.router, gateway)
		}
	}
	if !n.subnet.IsValid() {
		return n, false
	}
	n.intended = n.intendedFor(c.Members)
	return n, true
}

// intendedFor goes by the file's order, since two MACs may lead to one address, and machines boot in any order.
func (n network) intendedFor(members []spec.Member) map[netip.Addr]string {
	intended := map[netip.Addr]string{}
	for _, m := range members {
		if m.MAC == "" || m.Address().IsValid() {
			continue
		}
		for _, a := range pool(n.subnet, m.MAC) {
			if !n.reserved[a] && intended[a] == "" {
				intended[a] = m.MAC
				break
			}
		}
	}
	return intended
}

// lease is the reply of a server that hands out addresses, or nil. m is empty for a machine that is being discovered.
func (s *Server) lease(r request, c *spec.Cluster, m spec.Member) *dhcpv4.DHCPv4 {
	wanted := cmp.Or(address(r.RequestedIPAddress()), address(r.ClientIPAddr))
	if server := address(r.ServerIdentifier()); server.IsValid() && server != s.Link.Address.Addr() {
		s.remark("warning: %s has chosen the DHCP server %s; beside that one, use --dhcp proxy", r.mac, server)
		return nil
	}
	kind := dhcpv4.MessageTypeOffer
	switch r.MessageType() {
	case dhcpv4.MessageTypeDiscover:
	case dhcpv4.MessageTypeRequest:
		kind = dhcpv4.MessageTypeAck
	case dhcpv4.MessageTypeDecline:
		s.remark("warning: %s refuses the address %s, which another machine has", r.mac, wanted)
		s.leases.decline(r.mac, wanted)
		return nil
	default:
		return nil
	}
	n, ok := s.networkOf(r, c)
	if !ok {
		s.remark("%s gets no address: it asks from a network that is neither %s nor a member's subnet",
			r.mac, s.Link.Address.Masked())
		return nil
	}

	// A member must keep its private address when this server is stopped, and etcd with it.
	given, isPrivate := m.Address(), m.Name != "" && c.Network.Static == nil
	// The address of a member on a VLAN is not for the untagged network on which it boots.
	if n.subnet.Contains(given) && c.StaticAddress(m).VLAN == 0 {
		if given == s.Link.Address.Addr() || given == address(r.GatewayIPAddr) {
			s.remark("%s gets no address: its ip %s is that of this server or of the relay; change one of them", m.Name, given)
			return nil
		}
		isPrivate = true
	} else if given, ok = s.leases.take(n, r, wanted, isPrivate); !ok {
		s.remark("%s gets no address: none is free in the upper half of %s", r.mac, n.subnet)
		return nil
	}
	if kind == dhcpv4.MessageTypeAck && wanted != given {
		return s.newReply(r, dhcpv4.MessageTypeNak)
	}

	reply := s.newReply(r, kind)
	reply.YourIPAddr = given.AsSlice()
	seconds := uint32(leaseTime / time.Second)
	if isPrivate {
		seconds = math.MaxUint32
	}
	dhcpv4.WithLeaseTime(seconds)(reply)
	addNetwork(reply, n, c)
	s.addBoot(reply, r, c)
	if kind == dhcpv4.MessageTypeAck {
		s.remark("%s has the address %s", cmp.Or(m.Name, r.mac), given)
	}
	return reply
}

func addNetwork(reply *dhcpv4.DHCPv4, n network, c *spec.Cluster) {
	reply.UpdateOption(dhcpv4.OptSubnetMask(net.CIDRMask(n.subnet.Bits(), 32)))
	if n.router.IsValid() {
		reply.UpdateOption(dhcpv4.OptRouter(n.router.AsSlice()))
	}
	if c.Network.Static == nil {
		return
	}
	var servers []net.IP
	for _, server := range c.Network.Static.Nameservers {
		if server.Is4() {
			servers = append(servers, server.AsSlice())
		}
	}
	if len(servers) > 0 {
		reply.UpdateOption(dhcpv4.OptDNS(servers...))
	}
}
