package network

import (
	"context"
	"fmt"
	"net"
	"net/netip"

	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/link/ethernet"
	"gvisor.dev/gvisor/pkg/tcpip/network/arp"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv6"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/tcpip/transport/udp"
)

const nicID = 1

// A host is a network stack with one Ethernet interface.
type host struct {
	stack *stack.Stack
	link  *channel.Endpoint
}

// newHost has the largest MTU, so that each guest's own decides.
func newHost(mac tcpip.LinkAddress) (*host, error) {
	h := &host{link: channel.New(1024, 65535, mac), stack: stack.New(stack.Options{
		NetworkProtocols:   []stack.NetworkProtocolFactory{arp.NewProtocol, ipv4.NewProtocol, ipv6.NewProtocol},
		TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol, udp.NewProtocol},
		HandleLocal:        true,
	})}
	sack := tcpip.TCPSACKEnabled(true)
	// What a connection has under way fits into a cable's queue, so that a slow guest loses none of it.
	sendBuffer := tcpip.TCPSendBufferSizeRangeOption{Min: tcp.MinBufferSize, Default: maxQueued / 2, Max: maxQueued / 2}
	for _, option := range []tcpip.SettableTransportProtocolOption{&sack, &sendBuffer} {
		if err := h.stack.SetTransportProtocolOption(tcp.ProtocolNumber, option); err != nil {
			return nil, stackError("set up TCP", err)
		}
	}
	return h, stackError("make an interface", h.stack.CreateNIC(nicID, ethernet.New(h.link)))
}

func stackError(action string, err tcpip.Error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the trial's network cannot %s: %s", action, err)
}

// forward makes the host a router.
func (h *host) forward() error {
	for _, protocol := range []tcpip.NetworkProtocolNumber{ipv4.ProtocolNumber, ipv6.ProtocolNumber} {
		if err := h.stack.SetForwardingDefaultAndAllNICs(protocol, true); err != nil {
			return stackError("route", err)
		}
	}
	return nil
}

func (h *host) addAddress(address netip.Prefix) error {
	return stackError("take "+address.Addr().String(), h.stack.AddProtocolAddress(nicID,
		tcpip.ProtocolAddress{Protocol: protocolOf(address.Addr()), AddressWithPrefix: withPrefix(address)},
		stack.AddressProperties{}))
}

func (h *host) removeAddress(address netip.Addr) error {
	return stackError("give up "+address.String(), h.stack.RemoveAddress(nicID, stackAddress(address)))
}

// setRoutes puts the subnets on the link.
func (h *host) setRoutes(subnets []netip.Prefix) {
	var routes []tcpip.Route
	for _, subnet := range subnets {
		routes = append(routes, tcpip.Route{Destination: withPrefix(subnet).Subnet(), NIC: nicID})
	}
	h.stack.SetRouteTable(routes)
}

func (h *host) listen(address netip.AddrPort) (net.Listener, error) {
	listener, err := gonet.ListenTCP(h.stack, fullAddress(address), protocolOf(address.Addr()))
	if err != nil {
		return nil, err
	}
	return listener, nil
}

// receive copies a frame into the stack.
func (h *host) receive(frame []byte) {
	packet := stack.NewPacketBuffer(stack.PacketBufferOptions{Payload: buffer.MakeWithData(frame)})
	defer packet.DecRef()
	h.link.InjectInbound(0, packet) // the Ethernet layer reads the protocol
}

// transmit passes on the stack's frames until ctx ends. send must not keep a frame.
func (h *host) transmit(ctx context.Context, send func(frame []byte)) {
	for packet := h.link.ReadContext(ctx); packet != nil; packet = h.link.ReadContext(ctx) {
		frame := packet.ToView()
		send(frame.AsSlice())
		frame.Release()
		packet.DecRef()
	}
}

func (h *host) close() { h.stack.Destroy() }
