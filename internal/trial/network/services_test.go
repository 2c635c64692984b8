package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv6"
	"golang.org/x/net/dns/dnsmessage"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/link/ethernet"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv6"
	"gvisor.dev/gvisor/pkg/tcpip/stack"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func (c *tap) packet(toMAC tcpip.LinkAddress, from, to string) packet {
	return packet{fromMAC: c.mac, toMAC: toMAC, from: netip.MustParseAddr(from), to: netip.MustParseAddr(to)}
}

func dhcp4(c *tap, message *dhcpv4.DHCPv4) []byte {
	return c.packet(broadcast, "0.0.0.0", "255.255.255.255").udpFrame(68, 67, message.ToBytes())
}

func dhcp6(c *tap, message *dhcpv6.Message) []byte {
	return c.packet("\x33\x33\x00\x01\x00\x02", "fe80::2", "ff02::1:2").udpFrame(546, 547, message.ToBytes())
}

func discover(c *tap) []byte { return dhcp4(c, must.Get(dhcpv4.NewDiscovery(net.HardwareAddr(c.mac)))) }
func solicit(c *tap) []byte  { return dhcp6(c, must.Get(dhcpv6.NewSolicit(net.HardwareAddr(c.mac)))) }

func routerSolicitation(c *tap) []byte {
	p := c.packet("\x33\x33\x00\x00\x00\x02", "fe80::2", "ff02::2")
	p.protocol, p.payload = header.ICMPv6ProtocolNumber, []byte{133, 0, 0, 0, 0, 0, 0, 0}
	header.ICMPv6(p.payload).SetChecksum(p.checksum())
	return p.frame()
}

func query(c *tap, from, to string) []byte {
	message := dnsmessage.Message{Questions: []dnsmessage.Question{
		{Name: dnsmessage.MustNewName("a.etcd.test."), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}}}
	return c.packet(routerMAC, from, to).udpFrame(1234, 53, must.Get(message.Pack()))
}

// nextUDP is the data of the next frame, whose checksums must be right.
func (c *tap) nextUDP(port uint16) []byte {
	c.t.Helper()
	frame := c.next()
	p := parsePacket(frame)
	data, ok := p.udpTo(port)
	if !ok || p.checksum() != 0 || p.from.Is4() && !header.IPv4(frame[header.EthernetMinimumSize:]).IsChecksumValid() {
		c.t.Fatalf("the frame is no valid UDP for port %d: %x", port, frame)
	}
	return data
}

func TestDHCP(t *testing.T) {
	for name, test := range map[string]struct {
		file string
		port int
		want string
	}{
		"the public port has the default route": {flat, 1, "192.0.2.12 ffffff00 [192.0.2.1] [192.0.2.1]"},
		"the private port beside it has none":   {flat, 0, "10.20.0.12 ffffff00 [] []"},
		"the only port has it":                  {"platform: aws\n" + flat, 0, "10.20.0.12 ffffff00 [10.20.0.1] [192.0.2.1]"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newSite(t, test.file).tap("b", test.port)
			exchange := func(frame []byte, want dhcpv4.MessageType) *dhcpv4.DHCPv4 {
				c.send(frame)
				reply := must.Get(dhcpv4.FromBytes(c.nextUDP(68)))
				if reply.MessageType() != want {
					t.Fatalf("the reply is %s, want %s", reply.MessageType(), want)
				}
				return reply
			}
			request := must.Get(dhcpv4.NewRequestFromOffer(exchange(discover(c), dhcpv4.MessageTypeOffer)))
			lease := exchange(dhcp4(c, request), dhcpv4.MessageTypeAck)
			if got := fmt.Sprint(lease.YourIPAddr, lease.SubnetMask(), lease.Router(), lease.DNS()); got != test.want {
				t.Errorf("the lease is %s, want %s", got, test.want)
			}
			request.UpdateOption(dhcpv4.OptRequestedIPAddress(net.IPv4(10, 20, 0, 11)))
			exchange(dhcp4(c, request), dhcpv4.MessageTypeNak)
		})
	}
}

func TestNoDHCPWhereTheRealNetworkHasNone(t *testing.T) {
	for file, port := range map[string]int{"platform: vultr\n" + flat: 1, bonded: 0} {
		s := newSite(t, file)
		c, last := s.tap("a", port), note(routerMAC, broadcast, "last")
		s.inject("a", port, discover(c))
		s.fabric.fromRouter(last)
		c.wantNext(last)
	}
}

const onIPv6 = `
network: {cidr: "fd00:20::/56"}
members: [{name: a, ip: "fd00:20::11"}]`

func TestDHCPv6(t *testing.T) {
	c := newSite(t, onIPv6).tap("a", 0)
	c.send(solicit(c))
	c.send(dhcp6(c, must.Get(dhcpv6.NewRequestFromAdvertise(must.Get(dhcpv6.MessageFromBytes(c.nextUDP(546)))))))
	reply := must.Get(dhcpv6.MessageFromBytes(c.nextUDP(546)))
	if lease := reply.Options.OneIANA().Options.OneAddress(); reply.MessageType != dhcpv6.MessageTypeReply ||
		lease.IPv6Addr.String() != "fd00:20::11" || lease.ValidLifetime.Hours() < 1e6 {
		t.Errorf("the reply is %s", reply.Summary())
	}
}

// A discovery is what a stack has learned from router advertisements.
type discovery struct {
	ipv6.NDPDispatcher
	learned []string
}

func (d *discovery) OnOffLinkRouteUpdated(_ tcpip.NICID, to tcpip.Subnet, via tcpip.Address, _ header.NDPRoutePreference) {
	d.learned = append(d.learned, fmt.Sprint(to, " via ", via))
}

func (d *discovery) OnOnLinkPrefixDiscovered(_ tcpip.NICID, prefix tcpip.Subnet) {
	d.learned = append(d.learned, prefix.String())
}

func (d *discovery) OnDHCPv6Configuration(_ tcpip.NICID, kind ipv6.DHCPv6ConfigurationFromNDPRA) {
	d.learned = append(d.learned, kind.String())
}

func TestAnotherStackAcceptsTheRouterAdvertisement(t *testing.T) {
	c := newSite(t, onIPv6).tap("a", 0)
	c.send(routerSolicitation(c))

	guest, d := host{link: channel.New(10, 1500, c.mac)}, new(discovery)
	guest.stack = stack.New(stack.Options{NetworkProtocols: []stack.NetworkProtocolFactory{
		ipv6.NewProtocolWithOptions(ipv6.Options{NDPDisp: d, NDPConfigs: ipv6.NDPConfigurations{
			HandleRAs: ipv6.HandlingRAsAlwaysEnabled, DiscoverDefaultRouters: true, DiscoverOnLinkPrefixes: true,
			AutoGenGlobalAddresses: true,
		}})}})
	must.Succeed(t, stackError("listen", guest.stack.CreateNIC(nicID, ethernet.New(guest.link))))
	guest.receive(c.next())
	const want = "[DHCPv6ManagedAddress ::/0 via fe80::5054:ff:fee7:1 fd00:20::/56]"
	if got := fmt.Sprint(d.learned); got != want {
		t.Errorf("it has learned %s, want %s", got, want)
	}
}

func TestDNS(t *testing.T) {
	for _, test := range []struct{ file, gateway, server, want string }{
		{racks, "10.20.1.1", "192.0.2.1:53", "10.20.2.11"},
		{racks, "10.20.1.1", "10.9.9.9:53", "10.20.2.11"},
		{racks6, "fd00:20:0:1::1", "[fd00:9::9]:53", "fd00:20:0:2::11"},
	} {
		guest := newSite(t, test.file).boot("a", 0, test.gateway)
		resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return guest.DialContext(ctx, "udp", test.server)
		}}
		if got, err := resolver.LookupHost(t.Context(), "B.etcd.test."); len(got) != 1 || got[0] != test.want {
			t.Errorf("%s says %v, want %s: %v", test.server, got, test.want, err)
		}
		_, err := resolver.LookupHost(t.Context(), "other.test.")
		if refusal, ok := errors.AsType[*net.DNSError](err); !ok || !refusal.IsNotFound {
			t.Errorf("%s says of another name: %v", test.server, err)
		}
	}
}

func (c *tap) arp(op header.ARPOp, sender, target string) []byte {
	arp := make(header.ARP, header.ARPSize)
	arp.SetIPv4OverEthernet()
	arp.SetOp(op)
	copy(arp.HardwareAddressSender(), c.mac)
	copy(arp.ProtocolAddressSender(), netip.MustParseAddr(sender).AsSlice())
	copy(arp.ProtocolAddressTarget(), netip.MustParseAddr(target).AsSlice())
	return append([]byte(broadcast+c.mac+"\x08\x06"), arp...)
}

func (c *tap) wantARP(op header.ARPOp, sender string) {
	c.t.Helper()
	frame, _, _ := untag(c.next())
	arp := header.ARP(frame[header.EthernetMinimumSize:])
	if !arp.IsValid() || arp.Op() != op || net.IP(arp.ProtocolAddressSender()).String() != sender {
		c.t.Fatalf("the next frame is %x, want ARP %d from %s", frame, op, sender)
	}
}

// A guest that heard another answer for its own address would not take that address.
func TestTheRouterAnswersARPOnlyForItself(t *testing.T) {
	c := newSite(t, flat).tap("a", 0)
	c.send(c.arp(header.ARPRequest, "0.0.0.0", "10.20.0.11"))
	c.send(c.arp(header.ARPRequest, "10.20.0.11", "10.20.0.12"))
	c.send(c.arp(header.ARPRequest, "10.20.0.11", "10.20.0.1"))
	c.wantARP(header.ARPReply, "10.20.0.1")
}

// A guest with a strict reverse path filter would not answer another address.
func TestTheRouterAsksFromTheGuestsOwnSubnet(t *testing.T) {
	s := newSite(t, racks)
	a, b := s.tap("a", 0), s.tap("b", 0)
	a.send(query(a, "10.20.1.11", "10.20.2.11"))
	b.wantARP(header.ARPRequest, "10.20.2.254")
}

func TestTheRouterFindsEachAddressOnItsOwnLink(t *testing.T) {
	s := newSite(t, flat)
	private, public := s.tap("a", 0), s.tap("a", 1)
	s.inject("a", 0, private.arp(header.ARPRequest, "10.20.0.11", "10.20.0.1"))
	private.wantARP(header.ARPReply, "10.20.0.1")
	s.inject("a", 1, public.arp(header.ARPRequest, "10.20.0.11", "192.0.2.1"))
	public.wantARP(header.ARPReply, "192.0.2.1")
	s.inject("a", 0, private.arp(header.ARPRequest, "192.0.2.11", "10.20.0.1"))

	s.inject("a", 1, query(public, "10.20.0.11", "192.0.2.1"))
	private.nextUDP(1234)
	s.inject("a", 1, query(public, "192.0.2.11", "192.0.2.1"))
	public.nextUDP(1234)
}
