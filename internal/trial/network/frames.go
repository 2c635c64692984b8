package network

import (
	"net/netip"
	"slices"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/checksum"
	"gvisor.dev/gvisor/pkg/tcpip/header"
)

// A packet is what an Ethernet frame with IPv4 or IPv6 holds.
type packet struct {
	fromMAC, toMAC tcpip.LinkAddress
	from, to       netip.Addr
	protocol       tcpip.TransportProtocolNumber
	// payload begins with the protocol's header.
	payload []byte
}

// parsePacket takes a frame without a tag. It returns the zero packet for a fragment or a frame without IP.
func parsePacket(frame []byte) packet {
	link, rest := header.Ethernet(frame), frame[header.EthernetMinimumSize:]
	var ip header.Network
	if v4 := header.IPv4(rest); link.Type() == header.IPv4ProtocolNumber && v4.IsValid(len(rest)) &&
		!v4.More() && v4.FragmentOffset() == 0 {
		ip = v4
	} else if v6 := header.IPv6(rest); link.Type() == header.IPv6ProtocolNumber && v6.IsValid(len(rest)) {
		ip = v6
	} else {
		return packet{}
	}
	plain := func(address tcpip.Address) netip.Addr {
		result, _ := netip.AddrFromSlice(address.AsSlice())
		return result
	}
	return packet{link.SourceAddress(), link.DestinationAddress(), plain(ip.SourceAddress()), plain(ip.DestinationAddress()),
		ip.TransportProtocol(), ip.Payload()}
}

// udpTo returns the packet's data, if it is UDP for that port.
func (p packet) udpTo(port uint16) ([]byte, bool) {
	if p.protocol != header.UDPProtocolNumber || len(p.payload) < header.UDPMinimumSize ||
		header.UDP(p.payload).DestinationPort() != port {
		return nil, false
	}
	return header.UDP(p.payload).Payload(), true
}

// udpFrame is the frame with the packet's addresses and this data.
func (p packet) udpFrame(fromPort, toPort uint16, data []byte) []byte {
	udp := header.UDP(slices.Concat(make([]byte, header.UDPMinimumSize), data))
	udp.Encode(&header.UDPFields{SrcPort: fromPort, DstPort: toPort, Length: uint16(len(udp))})
	p.protocol, p.payload = header.UDPProtocolNumber, udp
	// Zero would mean that there is no checksum.
	if udp.SetChecksum(p.checksum()); udp.Checksum() == 0 {
		udp.SetChecksum(0xffff)
	}
	return p.frame()
}

// checksum is for a payload whose own field for it is still zero.
func (p packet) checksum() uint16 {
	return ^checksum.Checksum(p.payload,
		header.PseudoHeaderChecksum(p.protocol, stackAddress(p.from), stackAddress(p.to), uint16(len(p.payload))))
}

func (p packet) frame() []byte {
	link := make(header.Ethernet, header.EthernetMinimumSize)
	link.Encode(&header.EthernetFields{SrcAddr: p.fromMAC, DstAddr: p.toMAC, Type: protocolOf(p.from)})
	if p.from.Is6() {
		ip := make(header.IPv6, header.IPv6MinimumSize)
		ip.Encode(&header.IPv6Fields{PayloadLength: uint16(len(p.payload)), TransportProtocol: p.protocol,
			HopLimit: header.NDPHopLimit, SrcAddr: stackAddress(p.from), DstAddr: stackAddress(p.to)})
		return slices.Concat[[]byte](link, ip, p.payload)
	}
	ip := make(header.IPv4, header.IPv4MinimumSize)
	ip.Encode(&header.IPv4Fields{TotalLength: uint16(len(ip) + len(p.payload)), TTL: 64, Protocol: uint8(p.protocol),
		SrcAddr: stackAddress(p.from), DstAddr: stackAddress(p.to)})
	ip.SetChecksum(^ip.CalculateChecksum())
	return slices.Concat[[]byte](link, ip, p.payload)
}

// confineARP keeps the router, which is on both links, from learning an address on the wrong one.
// Linux speaks for all its addresses on each card, and a member's firewall drops what comes by the public one.
// It may change the frame, and returns false if the router must not get it.
func (p Plan) confineARP(from Port, frame []byte) bool {
	arp := header.ARP(frame[header.EthernetMinimumSize:])
	if header.Ethernet(frame).Type() != header.ARPProtocolNumber || !arp.IsValid() {
		return true
	}
	own, _ := from.address(netip.Addr.Is4)
	switch sender := netip.AddrFrom4([4]byte(arp.ProtocolAddressSender())); {
	case sender == own.Addr() || sender.IsUnspecified():
	case from.Link == Public:
		// A question still needs its answer.
		copy(arp.ProtocolAddressSender(), own.Addr().AsSlice())
	case p.publicSubnet().Contains(sender):
		return false
	}
	return true
}
