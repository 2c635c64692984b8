package dhcp

import (
	"bytes"
	"fmt"
	"math"
	"net"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/output/pxe/ipxe"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

const (
	local, routed, tagged, stranger = "52:54:00:aa:00:11", "52:54:00:aa:00:12", "52:54:00:aa:00:13", "52:54:00:aa:00:99"

	racks = `name: prod
domain: etcd.test
certs: {delivery: embedded}
network: {cidr: 10.20.0.0/16, static: {nameservers: [10.20.0.200]}}
pxe: {url: "http://10.20.0.2:8080", version: 1.2.3, installDisk: /dev/sda}
members:
  - {name: a, mac: "` + local + `", ip: 10.20.0.211, subnet: 10.20.0.0/24, gateway: 10.20.0.254}
  - {name: b, mac: "` + routed + `", ip: 10.20.1.12, subnet: 10.20.1.0/25, gateway: 10.20.1.1}
  - {name: c, mac: "` + tagged + `", ip: 10.20.2.13, subnet: 10.20.2.0/24, gateway: 10.20.2.1, vlan: 22}
`
)

type bench struct {
	*Server
	cluster *spec.Cluster
	log     strings.Builder
	// taken are the addresses that machines have by hand.
	taken map[netip.Addr]bool
}

func newBench(mode Mode) *bench {
	b := &bench{cluster: must.Get(spec.Parse("cluster.yaml", []byte(racks))), taken: map[netip.Addr]bool{}}
	b.restart(mode)
	return b
}

func (b *bench) restart(mode Mode) {
	b.Server = newServer(Config{
		Mode: mode, Link: Link{"eth0", netip.MustParsePrefix("10.20.0.2/24")},
		Programs: ipxe.Programs{ipxe.BIOS: {Name: "undionly.kpxe"}, ipxe.UEFI: {Name: "snponly.efi"}},
		Cluster:  func() *spec.Cluster { return b.cluster }, Booting: func(string) {},
		Logf: func(format string, args ...any) { fmt.Fprintf(&b.log, format+"\n", args...) },
	}, func(a netip.Addr, _ string) bool { return b.taken[a] })
}

var uuid = append([]byte{0}, "0123456789abcdef"...)

func firmware(class string, arch iana.Arch) dhcpv4.Modifier {
	return func(m *dhcpv4.DHCPv4) {
		m.UpdateOption(dhcpv4.OptClassIdentifier(fmt.Sprintf("%s:Arch:%05d:UNDI:002001", class, uint16(arch))))
		m.UpdateOption(dhcpv4.OptClientArch(arch))
		m.UpdateOption(dhcpv4.OptGeneric(dhcpv4.OptionClientMachineIdentifier, uuid))
	}
}

var (
	bios      = firmware(pxeClient, iana.INTEL_X86PC)
	uefi      = firmware(pxeClient, iana.EFI_X86_64)
	asIPXE    = dhcpv4.WithUserClass("iPXE", false)
	asRequest = dhcpv4.WithMessageType(dhcpv4.MessageTypeRequest)
	nobody    = netip.MustParseAddrPort("0.0.0.0:68")
)

func wants(ip net.IP) dhcpv4.Modifier { return dhcpv4.WithOption(dhcpv4.OptRequestedIPAddress(ip)) }

func message(mac string, modifiers ...dhcpv4.Modifier) []byte {
	return must.Get(dhcpv4.NewDiscovery(must.Get(net.ParseMAC(mac)), modifiers...)).ToBytes()
}

// ask returns nil if there is no answer.
func (b *bench) ask(mac string, modifiers ...dhcpv4.Modifier) (reply *dhcpv4.DHCPv4, to string) {
	packet, destination := b.respond(message(mac, modifiers...), nobody, false)
	if packet == nil {
		return nil, ""
	}
	return must.Get(dhcpv4.FromBytes(packet)), destination.String()
}

func (b *bench) offered(mac string, modifiers ...dhcpv4.Modifier) netip.Addr {
	if reply, _ := b.ask(mac, modifiers...); reply != nil {
		return address(reply.YourIPAddr)
	}
	return netip.Addr{}
}

func TestEachFirmwareIsOfferedItsOwnKind(t *testing.T) {
	const script = "http://10.20.0.2:8080/ipxe?mac=52-54-00-aa-00-11"
	for name, c := range map[string]struct {
		client      []dhcpv4.Modifier
		class, file string
		skipsMenus  bool
	}{
		"BIOS":      {[]dhcpv4.Modifier{bios}, pxeClient, "undionly.kpxe", true},
		"UEFI":      {[]dhcpv4.Modifier{uefi}, pxeClient, "snponly.efi", false},
		"UEFI as 9": {[]dhcpv4.Modifier{firmware(pxeClient, iana.EFI_BC)}, pxeClient, "snponly.efi", false},
		"HTTP boot": {[]dhcpv4.Modifier{firmware(httpClient, iana.EFI_X86_64_HTTP)}, httpClient, "http://10.20.0.2:8080/ipxe/snponly.efi", false},
		"iPXE":      {[]dhcpv4.Modifier{bios, asIPXE}, pxeClient, script, false},
		"iPXE that can start a kernel": {
			[]dhcpv4.Modifier{uefi, asIPXE, dhcpv4.WithGeneric(dhcpv4.OptionEtherboot, []byte{0x13, 1, 1, 0x24, 1, 1})}, pxeClient, script, false,
		},
		"iPXE that cannot": {
			[]dhcpv4.Modifier{bios, asIPXE, dhcpv4.WithGeneric(dhcpv4.OptionEtherboot, []byte{0x13, 1, 1})}, pxeClient, "undionly.kpxe", true,
		},
	} {
		for _, mode := range []Mode{Proxy, Full} {
			reply, to := newBench(mode).ask(local, c.client...)
			if reply == nil || reply.MessageType() != dhcpv4.MessageTypeOffer || to != "255.255.255.255:68" ||
				reply.BootFileName != c.file || reply.ClassIdentifier() != c.class ||
				reply.Options.Has(dhcpv4.OptionVendorSpecificInformation) != c.skipsMenus ||
				reply.ServerIPAddr.String() != "10.20.0.2" || reply.ServerIdentifier().String() != "10.20.0.2" ||
				!bytes.Equal(reply.Options.Get(dhcpv4.OptionClientMachineIdentifier), uuid) ||
				address(reply.YourIPAddr).IsValid() != (mode == Full) {
				t.Errorf("%s, %s: to %s: %v", name, mode, to, reply)
			}
		}
	}
}

func TestUEFIGetsItsProgramOnThePXEPort(t *testing.T) {
	peer := netip.MustParseAddrPort("10.20.0.77:4011")
	packet, to := newBench(Proxy).respond(message(local, uefi, asRequest), peer, true)
	reply := must.Get(dhcpv4.FromBytes(packet))
	if to != peer || reply.MessageType() != dhcpv4.MessageTypeAck || reply.BootFileName != "snponly.efi" {
		t.Errorf("to %s: %s", to, reply.Summary())
	}
}

func TestALongURLIsNotCutOff(t *testing.T) {
	b := newBench(Proxy)
	b.cluster.PXE.URL += strings.Repeat("/long", 30)
	if reply, _ := b.ask(local, bios, asIPXE); reply.BootFileName != "" || reply.BootFileNameOption() != b.cluster.PXE.URL+"/ipxe?mac=52-54-00-aa-00-11" {
		t.Error(reply.Summary())
	}
}

func TestWhoGetsNoAnswer(t *testing.T) {
	other := dhcpv4.WithOption(dhcpv4.OptServerIdentifier(net.IPv4(10, 20, 0, 1)))
	for name, c := range map[string]struct {
		mode     Mode
		discover bool
		mac      string
		client   []dhcpv4.Modifier
		logged   string
	}{
		"a stranger, from a proxy":         {Proxy, false, stranger, []dhcpv4.Modifier{bios}, "no member has that mac"},
		"a stranger, for an address":       {Full, false, stranger, []dhcpv4.Modifier{uefi}, "no member has that mac"},
		"a laptop, while discovering":      {Full, true, stranger, nil, ""},
		"a member's system, from a proxy":  {Proxy, false, local, nil, ""},
		"a request, from a proxy":          {Proxy, false, local, []dhcpv4.Modifier{bios, asRequest}, ""},
		"another processor":                {Proxy, false, local, []dhcpv4.Modifier{firmware(pxeClient, iana.EFI_ARM64)}, "pxe.arch"},
		"a request to another server":      {Full, false, local, []dhcpv4.Modifier{asRequest, other}, "use --dhcp proxy"},
		"a network that the file lacks":    {Full, false, local, []dhcpv4.Modifier{dhcpv4.WithGatewayIP(net.IPv4(10, 9, 9, 1))}, "neither"},
		"a message that is itself a reply": {Full, true, local, []dhcpv4.Modifier{func(m *dhcpv4.DHCPv4) { m.OpCode = dhcpv4.OpcodeBootReply }}, ""},
	} {
		b := newBench(c.mode)
		b.Discover = c.discover
		for range 2 {
			if reply, _ := b.ask(c.mac, c.client...); reply != nil {
				t.Errorf("%s: %s", name, reply.Summary())
			}
		}
		if log := b.log.String(); !strings.Contains(log, c.logged) || strings.Count(log, "\n") != min(len(c.logged), 1) {
			t.Errorf("%s: the log is %q", name, log)
		}
	}
}

func TestAMemberGetsItsOwnAddressForGood(t *testing.T) {
	b := newBench(Full)
	relay := dhcpv4.WithGatewayIP(net.IPv4(10, 20, 1, 2))
	for _, c := range []struct {
		mac  string
		via  dhcpv4.Modifier
		want string
	}{
		{local, wants(net.IPv4(10, 20, 0, 211)), "ACK 10.20.0.211 ffffff00 [10.20.0.254] [10.20.0.200] to 255.255.255.255:68"},
		{local, dhcpv4.WithClientIP(net.IPv4(10, 20, 0, 211)), "ACK 10.20.0.211 ffffff00 [10.20.0.254] [10.20.0.200] to 10.20.0.211:68"},
		{local, dhcpv4.WithClientIP(net.IPv4(10, 20, 0, 99)), "NAK 0.0.0.0 <nil> [] [] to 255.255.255.255:68"},
		{routed, func(m *dhcpv4.DHCPv4) { relay(m); wants(net.IPv4(10, 20, 1, 12))(m) },
			"ACK 10.20.1.12 ffffff80 [10.20.1.1] [10.20.0.200] to 10.20.1.2:67"},
	} {
		reply, to := b.ask(c.mac, asRequest, c.via)
		got := fmt.Sprint(reply.MessageType(), reply.YourIPAddr, reply.SubnetMask(), reply.Router(), reply.DNS()) + " to " + to
		if got != c.want || got[0] == 'A' && reply.IPAddressLeaseTime(0) != math.MaxUint32*time.Second {
			t.Errorf("got %s for %v, want %s", got, reply.IPAddressLeaseTime(0), c.want)
		}
	}
}

func TestAnAddressFromThePoolIsFreeAndStays(t *testing.T) {
	b := newBench(Full)
	first := b.offered(tagged)
	if b.restart(Full); b.offered(tagged) != first || !netip.MustParsePrefix("10.20.0.128/25").Contains(first) {
		t.Fatalf("got %s, and after a restart %s", first, b.offered(tagged))
	}
	b.restart(Full)
	b.taken[first] = true
	second := b.offered(tagged)
	b.ask(tagged, dhcpv4.WithMessageType(dhcpv4.MessageTypeDecline), wants(second.AsSlice()))
	third := b.offered(tagged)
	if second == first || third == second || third == first || !third.IsValid() {
		t.Errorf("got %s, %s and %s", first, second, third)
	}
	b.restart(Full)
	if renewed := b.offered(tagged, asRequest, dhcpv4.WithClientIP(third.AsSlice())); renewed != third {
		t.Errorf("a restarted server renews %s as %s", third, renewed)
	}
}

func TestAWaitingMachineKeepsItsAddressWhenTheServerIsRestarted(t *testing.T) {
	asDiscovery := dhcpv4.WithOption(dhcpv4.OptHostName(member.DiscoveryHostname))
	for name, relay := range map[string]net.IP{"on the link": net.IPv4zero, "behind a relay": net.IPv4(10, 20, 1, 2)} {
		b, via := newBench(Full), dhcpv4.WithGatewayIP(relay)
		restart := func() { b.restart(Full); b.Discover = true }
		restart()
		had := b.offered(stranger, bios, via)
		restart()
		if got := b.offered(stranger, asDiscovery, via); got != had || !got.IsValid() {
			t.Errorf("%s: once its lease of %s has ended, it gets %s", name, had, got)
		}
		restart()
		// Beyond a router, nothing shows that the machine which answers there is the one that asks.
		b.taken[had] = !relay.IsUnspecified()
		if got := b.offered(stranger, asDiscovery, asRequest, dhcpv4.WithClientIP(had.AsSlice())); got != had {
			t.Errorf("%s: %s is renewed as %s", name, had, got)
		}
	}
}

func TestStrangersShareNoAddressAndCannotTakeAMembers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, given := newBench(Full), map[string]int{}
		b.Discover = true
		for i := range 200 {
			given[b.offered(fmt.Sprintf("52:54:00:bb:00:%02x", i), bios, wants(net.IPv4(10, 20, 0, 211))).String()]++
		}
		// The upper half, less the broadcast address, the member, the gateway and the DNS server.
		const size = 128 - 4
		if len(given) != size+1 || given["invalid IP"] != 200-size ||
			given["10.20.0.211"]+given["10.20.0.254"]+given["10.20.0.200"]+given["10.20.0.255"] > 0 {
			t.Errorf("handed out %v", given)
		}
		if !b.offered(local).IsValid() || !b.offered("52:54:00:bb:00:01").IsValid() {
			t.Error("a member, or the system of a machine that is being discovered, gets no address")
		}
		time.Sleep(leaseTime + time.Second)
		if !b.offered(stranger, bios).IsValid() {
			t.Error("no lease has ended")
		}
	})
}

func TestEverySizeOfSubnetHasAPoolWithinIt(t *testing.T) {
	for bits := range 33 {
		subnet := netip.PrefixFrom(netip.MustParseAddr("10.20.0.2"), bits).Masked()
		addresses := pool(subnet, local)
		for _, a := range addresses {
			if !subnet.Contains(a) || !subnet.Contains(a.Next()) || a == subnet.Addr() {
				t.Fatalf("%s has %s", subnet, a)
			}
		}
		if (len(addresses) > 0) != (bits <= 30) {
			t.Errorf("%s has %d addresses", subnet, len(addresses))
		}
	}
}

func FuzzRespond(f *testing.F) {
	for _, mac := range []string{local, tagged, stranger} {
		f.Add(message(mac, bios), false, false)
		f.Add(message(mac, uefi, asRequest), false, true)
		f.Add(message(mac, bios, asIPXE, dhcpv4.WithGeneric(dhcpv4.OptionEtherboot, []byte{0x13, 1, 1})), true, false)
		f.Add(message(mac, asRequest, wants(net.IPv4(10, 20, 0, 211)), dhcpv4.WithGatewayIP(net.IPv4(10, 20, 1, 2))), true, false)
	}
	b := newBench(Proxy)
	f.Fuzz(func(t *testing.T, packet []byte, discover, onPXEPort bool) {
		for _, mode := range []Mode{Proxy, Full} {
			b.restart(mode)
			b.Discover = discover
			b.log.Reset()
			answer, _ := b.respond(packet, nobody, onPXEPort)
			if log := b.log.String(); strings.ContainsFunc(log, func(r rune) bool { return r != '\n' && (r < ' ' || r > '~') }) {
				t.Errorf("the log is %q", log)
			}
			if answer == nil {
				continue
			}
			reply := must.Get(dhcpv4.FromBytes(answer))
			if mac := reply.ClientHWAddr.String(); !discover && mac != local && mac != routed && mac != tagged ||
				mode == Proxy && address(reply.YourIPAddr).IsValid() ||
				mac != local && reply.YourIPAddr.Equal(net.IPv4(10, 20, 0, 211)) {
				t.Errorf("%s answers %s", mode, reply.Summary())
			}
		}
	})
}
