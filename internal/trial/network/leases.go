package network

import (
	"context"
	"encoding/binary"
	"math"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv6"
	"github.com/insomniacslk/dhcp/iana"
	"gvisor.dev/gvisor/pkg/tcpip/header"
)

// forever is the time of every lease, so that a guest keeps its address however long it is isolated.
const forever = math.MaxUint32

// routerLinkLocal is the address that routerMAC gives.
var routerLinkLocal = netip.MustParsePrefix("fe80::5054:ff:fee7:1/64")

// configure answers DHCP, DHCPv6 and router solicitations. The port decides on the
// address, since a client's identifier changes when its machine is wiped.
func (n *Network) configure(port Port, frame []byte) (reply []byte) {
	if !port.DHCP {
		return nil
	}
	p := parsePacket(frame)
	if data, ok := p.udpTo(dhcpv4.ServerPort); ok && p.from.Is4() {
		return n.plan.Load().leaseIPv4(port, p, data)
	}
	if data, ok := p.udpTo(dhcpv6.DefaultServerPort); ok && p.from.Is6() {
		return leaseIPv6(port, p, data)
	}
	if p.protocol == header.ICMPv6ProtocolNumber && len(p.payload) > 0 &&
		header.ICMPv6(p.payload).Type() == header.ICMPv6RouterSolicit {
		return advertisement(port)
	}
	return nil
}

func (p Port) address(isFamily func(netip.Addr) bool) (netip.Prefix, bool) {
	if i := slices.IndexFunc(p.Addresses, func(address netip.Prefix) bool { return isFamily(address.Addr()) }); i >= 0 {
		return p.Addresses[i], true
	}
	return netip.Prefix{}, false
}

func (p Plan) leaseIPv4(port Port, asked packet, data []byte) []byte {
	address, ok := port.address(netip.Addr.Is4)
	request, err := dhcpv4.FromBytes(data)
	if !ok || err != nil || request.OpCode != dhcpv4.OpcodeBootRequest {
		return nil
	}
	given, router := net.IP(address.Addr().AsSlice()), p.routerFor(address.Addr())
	kind := dhcpv4.MessageTypeOffer
	switch request.MessageType() {
	case dhcpv4.MessageTypeDiscover:
	case dhcpv4.MessageTypeRequest:
		kind = dhcpv4.MessageTypeNak
		if given.Equal(request.RequestedIPAddress()) || given.Equal(request.ClientIPAddr) {
			kind = dhcpv4.MessageTypeAck
		}
	default:
		return nil
	}
	options := []dhcpv4.Modifier{dhcpv4.WithMessageType(kind), dhcpv4.WithOption(dhcpv4.OptServerIdentifier(router.AsSlice()))}
	if kind != dhcpv4.MessageTypeNak {
		options = append(options, dhcpv4.WithYourIP(given), dhcpv4.WithNetmask(net.CIDRMask(address.Bits(), 32)),
			dhcpv4.WithLeaseTime(forever))
		if port.Uplink {
			options = append(options, dhcpv4.WithRouter(router.AsSlice()), dhcpv4.WithDNS(p.Services.AsSlice()))
		}
	}
	reply, err := dhcpv4.NewReplyFromRequest(request, options...)
	if err != nil {
		return nil
	}
	answer := packet{fromMAC: routerMAC, toMAC: asked.fromMAC, from: router, to: netip.AddrFrom4([4]byte{255, 255, 255, 255})}
	return answer.udpFrame(dhcpv4.ServerPort, dhcpv4.ClientPort, reply.ToBytes())
}

func leaseIPv6(port Port, asked packet, data []byte) []byte {
	address, ok := port.address(netip.Addr.Is6)
	request, err := dhcpv6.MessageFromBytes(data)
	if !ok || err != nil || request.Options.ClientID() == nil {
		return nil
	}
	reply := &dhcpv6.Message{MessageType: dhcpv6.MessageTypeReply, TransactionID: request.TransactionID}
	reply.AddOption(dhcpv6.OptClientID(request.Options.ClientID()))
	reply.AddOption(dhcpv6.OptServerID(&dhcpv6.DUIDLL{HWType: iana.HWTypeEthernet, LinkLayerAddr: net.HardwareAddr(routerMAC)}))
	switch request.MessageType {
	case dhcpv6.MessageTypeSolicit:
		reply.MessageType = dhcpv6.MessageTypeAdvertise
		// The highest preference spares the client its wait for other servers.
		reply.AddOption(&dhcpv6.OptionGeneric{OptionCode: dhcpv6.OptionPreference, OptionData: []byte{255}})
	case dhcpv6.MessageTypeRequest, dhcpv6.MessageTypeRenew, dhcpv6.MessageTypeRebind:
	default:
		return nil
	}
	wanted := request.Options.OneIANA()
	if wanted == nil {
		return nil
	}
	const lifetime = forever * time.Second
	lease := &dhcpv6.OptIANA{IaId: wanted.IaId, T1: lifetime, T2: lifetime}
	lease.Options.Add(&dhcpv6.OptIAAddress{IPv6Addr: address.Addr().AsSlice(), PreferredLifetime: lifetime, ValidLifetime: lifetime})
	reply.AddOption(lease)
	answer := packet{fromMAC: routerMAC, toMAC: asked.fromMAC, from: routerLinkLocal.Addr(), to: asked.from}
	return answer.udpFrame(dhcpv6.DefaultServerPort, dhcpv6.DefaultClientPort, reply.ToBytes())
}

// routerLifetime is the longest that RFC 4861 allows, in seconds.
const routerLifetime = 9000

// advertisement tells a guest that its subnet is on the link, and that its address comes
// by DHCPv6 and is not one of its own making. It is nil for a port that leases no IPv6 address.
func advertisement(port Port) []byte {
	address, ok := port.address(netip.Addr.Is6)
	if !ok || !port.DHCP {
		return nil
	}
	const hopLimit, managed, onLink = 64, 0x80, 0x80
	prefix := binary.BigEndian.AppendUint32([]byte{byte(address.Bits()), onLink}, forever)
	prefix = slices.Concat(binary.BigEndian.AppendUint32(prefix, forever), make([]byte, 4), address.Masked().Addr().AsSlice())
	options := header.NDPOptionsSerializer{header.NDPSourceLinkLayerAddressOption(routerMAC), header.NDPPrefixInformation(prefix)}

	message := make(header.ICMPv6, header.ICMPv6HeaderSize+header.NDPRAMinimumSize+options.Length())
	message.SetType(header.ICMPv6RouterAdvert)
	body := message.MessageBody()
	body[0], body[1] = hopLimit, managed
	binary.BigEndian.PutUint16(body[2:], routerLifetime)
	header.NDPRouterAdvert(body).Options().Serialize(options)
	p := packet{routerMAC, header.EthernetAddressFromMulticastIPv6Address(header.IPv6AllNodesMulticastAddress),
		routerLinkLocal.Addr(), netip.IPv6LinkLocalAllNodes(), header.ICMPv6ProtocolNumber, message}
	message.SetChecksum(p.checksum())
	return p.frame()
}

// advertise keeps the guests' default routes from expiring, and reaches one that has given up asking while it was isolated.
func (n *Network) advertise(ctx context.Context) {
	for tick := time.Tick(30 * time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			n.fabric.toEach(advertisement)
		}
	}
}
