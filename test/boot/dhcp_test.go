//go:build linux

package boot

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/server4"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

// A bootNetwork has the boot server's machine, at the address of pxe.url.
type bootNetwork struct {
	directory
	host   *netlab.Namespace
	bridge *netlab.Bridge
}

func newBootNetwork(t *testing.T, config string) bootNetwork {
	host := netlab.New(t)
	f := rendered(t, config)
	f.write("assets/ipxe/undionly.kpxe", "iPXE for a BIOS")
	return bootNetwork{f, host, host.Bridge("boot", "10.20.0.2/24")}
}

func (n bootNetwork) serve(flags ...string) process {
	p := start(n.t, n.host.Command(etcdgen, append([]string{"serve", n.path("cluster.yaml"), "--assets", n.path("assets")}, flags...)...))
	p.waitFor("serving prod on")
	return p
}

func (n bootNetwork) dnsmasq(on *netlab.Namespace, flags ...string) {
	netlab.Need(n.t, "dnsmasq")
	start(n.t, on.Command("dnsmasq", append([]string{"--no-daemon", "--port=0", "--no-ping", "--leasefile-ro"}, flags...)...)).
		waitFor("dnsmasq-dhcp: DHCP, ")
}

// A dhcpClient is a machine with no address.
type dhcpClient struct {
	t    testing.TB
	conn net.PacketConn
}

func newDHCPClient(t testing.TB, bridge *netlab.Bridge) dhcpClient {
	machine, c := netlab.New(t), dhcpClient{t: t}
	machine.Plug("eth0", bridge)
	must.Succeed(t, machine.Do(func() (err error) {
		c.conn, err = server4.NewIPv4UDPConn("eth0", &net.UDPAddr{Port: dhcpv4.ClientPort})
		return err
	}))
	t.Cleanup(func() { _ = c.conn.Close() })
	return c
}

func (c dhcpClient) send(packet []byte) {
	must.Get(c.conn.WriteTo(packet, &net.UDPAddr{IP: net.IPv4bcast, Port: dhcpv4.ServerPort}))
}

// discover returns nil if no offer that is wanted comes within a second.
func (c dhcpClient) discover(mac string, arch iana.Arch, wanted func(*dhcpv4.DHCPv4) bool, more ...dhcpv4.Modifier) *dhcpv4.DHCPv4 {
	c.send(must.Get(dhcpv4.NewDiscovery(must.Get(net.ParseMAC(mac)), append(more, dhcpv4.WithBroadcast(true),
		dhcpv4.WithOption(dhcpv4.OptClassIdentifier("PXEClient:Arch")), dhcpv4.WithOption(dhcpv4.OptClientArch(arch)))...)).ToBytes())
	must.Succeed(c.t, c.conn.SetReadDeadline(time.Now().Add(time.Second)))
	for buffer := make([]byte, 2048); ; {
		n, _, err := c.conn.ReadFrom(buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return nil
		}
		if offer := must.Get(dhcpv4.FromBytes(buffer[:n])); offer.ClientHWAddr.String() == mac && wanted(offer) {
			return offer
		}
	}
}

func anyOffer(*dhcpv4.DHCPv4) bool { return true }

func offers(text string) func(*dhcpv4.DHCPv4) bool {
	return func(offer *dhcpv4.DHCPv4) bool { return strings.Contains(string(offer.ToBytes()), text) }
}

func (c dhcpClient) await(mac string, arch iana.Arch, wanted func(*dhcpv4.DHCPv4) bool, more ...dhcpv4.Modifier) (offer *dhcpv4.DHCPv4) {
	c.t.Helper()
	netlab.Eventually(c.t, waitTimeout, "an offer to "+mac, func() error {
		if offer = c.discover(mac, arch, wanted, more...); offer == nil {
			return errors.New("none came")
		}
		return nil
	})
	return offer
}

const memberMAC, strangerMAC = "52:54:00:aa:00:11", "52:54:00:aa:00:99"

func TestDHCPAnswersOnlyMembersAndOnlyOnTheInterfaceOfTheURL(t *testing.T) {
	t.Parallel()
	n := newBootNetwork(t, common+install)
	client, elsewhere := newDHCPClient(t, n.bridge), newDHCPClient(t, n.host.Bridge("office", "192.0.2.1/24"))
	server := n.serve("--dhcp", "full")
	for _, noise := range []string{"", "\x01", "\x01\x01\xff" + strings.Repeat("\xff", 1400)} {
		client.send([]byte(noise))
	}
	if offer := client.await(memberMAC, iana.INTEL_X86PC, offers("undionly.kpxe")); offer.YourIPAddr.String() != "10.20.0.11" {
		t.Error(offer.Summary())
	}
	server.waitFor("a: is booting from the network (step 1 of 6)")
	if elsewhere.discover(memberMAC, iana.INTEL_X86PC, anyOffer) != nil || client.discover(strangerMAC, iana.INTEL_X86PC, anyOffer) != nil {
		t.Error("another network, or a stranger, got an offer")
	}
	if sockets := n.host.Run("ss", "-Hlun"); strings.Count(sockets, "%boot:") != 3 || strings.Count(sockets, "\n") != 3 {
		t.Errorf("it listens on:\n%s", sockets)
	}

	n.write("cluster.yaml", common+"  - {name: c, ip: 10.20.0.13, mac: '"+strangerMAC+"'}\n"+install)
	client.await(strangerMAC, iana.INTEL_X86PC, anyOffer)
}

func TestAnAddressThatAMachineHasByHandIsNotHandedOut(t *testing.T) {
	t.Parallel()
	netlab.Need(t, "nft")
	n := newBootNetwork(t, common+install)
	client, server := newDHCPClient(t, n.bridge), n.serve("--dhcp", "full", "--discover")
	first := client.await(strangerMAC, iana.INTEL_X86PC, anyOffer).YourIPAddr
	server.stop()
	silent := netlab.New(t)
	silent.Plug("eth0", n.bridge, first.String()+"/24")
	silent.Run("nft", "add table ip t; add chain ip t c { type filter hook input priority 0; policy drop; }")
	// The kernel would repeat the first server's unanswered ARP request only after a second.
	n.host.IP("neighbour flush dev boot nud all")
	n.serve("--dhcp", "full", "--discover")
	other := func(offer *dhcpv4.DHCPv4) bool { return offer.TransactionID == dhcpv4.TransactionID{1} }
	if second := client.await(strangerMAC, iana.INTEL_X86PC, other, dhcpv4.WithTransactionID(dhcpv4.TransactionID{1})); second.YourIPAddr.Equal(first) {
		t.Errorf("%s was offered", first)
	}
}

func TestAProxyCanShareItsMachineWithTheSitesServer(t *testing.T) {
	t.Parallel()
	n := newBootNetwork(t, common+install)
	n.dnsmasq(n.host, "--conf-file=/dev/null", "--bind-interfaces", "--interface=boot", "--dhcp-range=10.20.0.100,10.20.0.150")
	got := finish(n.host.Command("timeout", "60", etcdgen, "serve", n.path("cluster.yaml"), "--dhcp", "full"))
	wantText(t, "the error of --dhcp full", got.stderr, "UDP port 67 on boot is in use")
	n.serve("--dhcp", "proxy")
	client := newDHCPClient(t, n.bridge)
	client.await(memberMAC, iana.INTEL_X86PC, offers("undionly.kpxe"))
	client.await(memberMAC, iana.INTEL_X86PC, func(offer *dhcpv4.DHCPv4) bool { return !offer.YourIPAddr.IsUnspecified() })
}

func TestAMemberInAnotherRackIsServedThroughARelay(t *testing.T) {
	t.Parallel()
	head, _, _ := strings.Cut(common, "members:")
	n := newBootNetwork(t, head+install+"network: {cidr: 10.20.0.0/16, static: {}}\n"+
		"members: [{name: a, mac: '"+memberMAC+"', ip: 10.20.1.11, subnet: 10.20.1.0/24, gateway: 10.20.1.1}]\n")
	router := netlab.New(t)
	router.Plug("eth0", n.bridge, "10.20.0.1/24")
	client := newDHCPClient(t, router.Bridge("rack", "10.20.1.1/24"))
	n.host.IP("route add 10.20.1.0/24 via 10.20.0.1")
	netlab.Need(t, "dnsmasq")
	start(t, router.Command("dnsmasq", "--no-daemon", "--port=0", "--conf-file=/dev/null", "--dhcp-relay=10.20.1.1,10.20.0.2"))
	for mode, want := range map[string]string{"full": "10.20.1.11 [10.20.1.1]", "proxy": "0.0.0.0 []"} {
		server := n.serve("--dhcp", mode)
		client.await(memberMAC, iana.INTEL_X86PC, func(offer *dhcpv4.DHCPv4) bool {
			return offer.BootFileName == "undionly.kpxe" && fmt.Sprint(offer.YourIPAddr, offer.Router()) == want
		})
		server.stop()
	}
}

func TestDHCPRefusesToStart(t *testing.T) {
	t.Parallel()
	n := newBootNetwork(t, common+install)
	for _, c := range []struct{ url, flags, want string }{
		{"http://10.20.0.3", "--dhcp proxy", "no interface of this machine has the address 10.20.0.3"},
		{"http://127.0.0.1:8080", "--dhcp full", "127.0.0.1 is on lo, where no machine can ask for DHCP"},
		{"http://[fd00::2]", "--dhcp full", "has no IPv4 address"},
		{"https://10.20.0.2", "--dhcp proxy", "give --listen the address"},
		{bootURL, "--dhcp on", "--dhcp is proxy"},
	} {
		n.write("cluster.yaml", strings.Replace(common+install, bootURL, c.url, 1))
		got := finish(n.host.Command("timeout", append([]string{"60", etcdgen, "serve", n.path("cluster.yaml")}, strings.Fields(c.flags)...)...))
		wantText(t, c.url, got.stderr, c.want)
	}
}

func TestDNSMasqAsAProxyOffersWithTheRenderedFiles(t *testing.T) {
	t.Parallel()
	n := newBootNetwork(t, common+install)
	wantText(t, "dnsmasq.conf", n.read("out/prod/dns/dnsmasq.conf"), "dnsmasq-proxy.conf")
	n.dnsmasqAsProxy()
	client := newDHCPClient(t, n.bridge)
	client.await(memberMAC, iana.INTEL_X86PC, offers("iPXE"))
	client.await(memberMAC, iana.EFI_X86_64, offers("PXEClient"))
	client.await(memberMAC, iana.EFI_X86_64, offers(bootURL+"/ipxe?mac="), dhcpv4.WithUserClass("iPXE", false))
	if offer := client.discover(strangerMAC, iana.INTEL_X86PC, anyOffer); offer != nil {
		t.Errorf("a stranger got %s", offer.Summary())
	}
}

func (n bootNetwork) dnsmasqAsProxy() {
	n.dnsmasq(n.host, "--conf-file="+n.path("out/prod/dns/dnsmasq.conf"), "--conf-file="+n.path("out/prod/dns/dnsmasq-proxy.conf"),
		"--dhcp-range=tag:etcdgen.prod,10.20.0.0,proxy")
}

// Beside a server that only hands out addresses, QEMU's BIOS and iPXE reach the kernel by way of a proxy.
func TestRealIPXEBootsByAProxy(t *testing.T) {
	t.Parallel()
	netlab.Need(t, "qemu-system-x86_64")
	for _, proxy := range []string{"serve", "dnsmasq"} {
		t.Run(proxy, func(t *testing.T) {
			t.Parallel()
			n := newBootNetwork(t, common+live+flatcar)
			n.write("assets/flatcar/1.2.3/flatcar_production_pxe.vmlinuz", kernel(announce("=network=")))
			n.write("assets/flatcar/1.2.3/flatcar_production_pxe_image.cpio.gz", "initrd")
			router := netlab.New(t)
			router.Plug("eth0", n.bridge, "10.20.0.1/24")
			n.dnsmasq(router, "--conf-file=/dev/null", "--dhcp-range=10.20.0.100,10.20.0.150")
			flags := []string{"--dhcp", "proxy"}
			if proxy == "dnsmasq" {
				n.dnsmasqAsProxy()
				flags = []string{"--listen", "10.20.0.2:8080"}
			}
			server := n.serve(flags...)
			n.host.IP("tuntap add tap0 mode tap", "link set tap0 master boot up")
			start(t, n.host.Command("qemu-system-x86_64", strings.Fields(fmt.Sprintf(
				`-accel tcg -M pc,graphics=off -m 128 -nodefaults -display none -serial stdio -boot strict=on,reboot-timeout=0
				-netdev tap,id=boot,ifname=tap0,script=no,downscript=no -device virtio-net-pci,netdev=boot,mac=%s,bootindex=1`,
				memberMAC))...)).waitFor("=network=")
			wantText(t, "serve's log", server.log(), "a: is loading the operating system (step 3 of 4)")
		})
	}
}
