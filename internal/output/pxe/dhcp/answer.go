package dhcp

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/output/pxe/ipxe"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// ProgramRoute is where the boot server has iPXE's programs, for UEFI's HTTP boot.
const ProgramRoute = "/ipxe/"

// respond returns the reply to a packet and where it goes, or nil.
func (s *Server) respond(packet []byte, peer netip.AddrPort, onPXEPort bool) ([]byte, netip.AddrPort) {
	r, ok := parseRequest(packet)
	if !ok || r.class == "" && (s.Mode == Proxy || onPXEPort) {
		return nil, peer
	}
	c := s.Cluster()
	var m spec.Member
	if i := slices.IndexFunc(c.Members, func(m spec.Member) bool { return m.MAC == r.mac }); i >= 0 {
		m = c.Members[i]
	} else if !s.answersStranger(r) {
		return nil, peer
	}

	var reply *dhcpv4.DHCPv4
	switch kind := r.MessageType(); {
	case onPXEPort && (kind == dhcpv4.MessageTypeRequest || kind == dhcpv4.MessageTypeInform):
		reply = s.bootOnly(r, c, dhcpv4.MessageTypeAck)
	case onPXEPort:
	case s.Mode == Full:
		reply = s.lease(r, c, m)
	case kind == dhcpv4.MessageTypeDiscover:
		reply = s.bootOnly(r, c, dhcpv4.MessageTypeOffer)
	}
	if reply == nil {
		return nil, peer
	}
	to := destination(r, reply, peer, onPXEPort)
	return reply.ToBytes(), to
}

// answersStranger is true, while discovering, for a machine that boots from the network, and later for the system that it booted.
func (s *Server) answersStranger(r request) bool {
	if !s.Discover && r.class != "" {
		s.remark("%s boots from the network, and gets no answer: no member has that mac", r.mac)
	}
	return s.Discover && (r.class != "" || s.leases.knows(r.mac) || r.HostName() == member.DiscoveryHostname)
}

func destination(r request, reply *dhcpv4.DHCPv4, peer netip.AddrPort, onPXEPort bool) netip.AddrPort {
	switch relay, own := address(r.GatewayIPAddr), address(r.ClientIPAddr); {
	case onPXEPort && !peer.Addr().IsUnspecified():
		return peer
	case relay.IsValid():
		// A relay could not reach a client that is given no address in any other way.
		if !address(reply.YourIPAddr).IsValid() {
			reply.SetBroadcast()
		}
		return netip.AddrPortFrom(relay, dhcpv4.ServerPort)
	case own.IsValid() && reply.MessageType() != dhcpv4.MessageTypeNak:
		return netip.AddrPortFrom(own, dhcpv4.ClientPort)
	}
	return netip.AddrPortFrom(broadcast, dhcpv4.ClientPort)
}

func (s *Server) newReply(r request, kind dhcpv4.MessageType) *dhcpv4.DHCPv4 {
	reply := &dhcpv4.DHCPv4{Options: dhcpv4.Options{}}
	for _, modify := range []dhcpv4.Modifier{
		dhcpv4.WithReply(r.DHCPv4), dhcpv4.WithGatewayIP(r.GatewayIPAddr), dhcpv4.WithMessageType(kind),
		dhcpv4.WithOption(dhcpv4.OptServerIdentifier(s.Link.Address.Addr().AsSlice())),
		dhcpv4.WithOptionCopied(r.DHCPv4, dhcpv4.OptionClientIdentifier),
		dhcpv4.WithOptionCopied(r.DHCPv4, dhcpv4.OptionRelayAgentInformation),
	} {
		modify(reply)
	}
	if kind == dhcpv4.MessageTypeAck {
		reply.ClientIPAddr = r.ClientIPAddr
	}
	return reply
}

// bootOnly is a proxy's reply, or nil if it has nothing to offer.
func (s *Server) bootOnly(r request, c *spec.Cluster, kind dhcpv4.MessageType) *dhcpv4.DHCPv4 {
	if reply := s.newReply(r, kind); s.addBoot(reply, r, c) {
		return reply
	}
	return nil
}

// skipMenus is the PXE option "discovery control", with the bit that says to load the named file at once.
var skipMenus = []byte{6, 1, 8, 255}

// maxFileName is what the fixed field holds before its final zero.
const maxFileName = 127

// addBoot names what the client is to load next, and reports whether there is anything.
func (s *Server) addBoot(reply *dhcpv4.DHCPv4, r request, c *spec.Cluster) bool {
	program, hasProgram := s.Programs[r.firmware]
	file := program.Name
	switch {
	case r.class == "":
		return false
	case !slices.Contains(ipxe.Firmwares(c.PXE.Arch), r.firmware):
		s.remark("%s has nothing to boot: its firmware is not for %s, which pxe.arch names", r.mac, c.PXE.Arch)
		return false
	case r.isIPXE:
		file = c.PXE.URL + "/ipxe?mac=" + strings.ReplaceAll(r.mac, ":", "-")
	case !hasProgram:
		s.remark("%s has nothing to boot: iPXE for %s was not found; %s", r.mac, r.firmware, ipxe.Remedy(r.firmware))
		return false
	case r.class == httpClient:
		file = c.PXE.URL + ProgramRoute + file
	case r.firmware == ipxe.BIOS:
		// Many UEFI firmwares ignore an offer that has this. Without it they ask again, on the PXE port.
		reply.UpdateOption(dhcpv4.OptGeneric(dhcpv4.OptionVendorSpecificInformation, skipMenus))
	}
	reply.ServerIPAddr = s.Link.Address.Addr().AsSlice()
	reply.UpdateOption(dhcpv4.OptClassIdentifier(r.class))
	dhcpv4.WithOptionCopied(r.DHCPv4, dhcpv4.OptionClientMachineIdentifier)(reply)
	if len(file) <= maxFileName {
		reply.BootFileName = file
	}
	// Old ROMs read past the end of this option, so it is only for those that need it.
	if len(file) > maxFileName || r.class == httpClient {
		reply.UpdateOption(dhcpv4.OptBootFileName(file))
	}
	s.Booting(r.mac)
	return true
}
