//go:build linux

package boot

import (
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/server4"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

// dnsmasq adds ".0" to the file of a menu's item if that has no dot.
func TestDNSMasqsMenuLeadsToABootServerWhoseNameHasNoDot(t *testing.T) {
	t.Parallel()
	const bootMenu, bootItem = 9, 71
	n := newBootNetwork(t, strings.Replace(common+install, bootURL, "http://boot:8080", 1))
	n.dnsmasqAsProxy()
	// It asks for the item once it has an address from the site's server.
	machine, client, asIPXE := netlab.New(t), dhcpClient{t: t}, dhcpv4.WithUserClass("iPXE", false)
	machine.Plug("eth0", n.bridge, "10.20.0.100/24")
	must.Succeed(t, machine.Do(func() (err error) {
		client.conn, err = server4.NewIPv4UDPConn("eth0", &net.UDPAddr{Port: dhcpv4.ClientPort})
		return err
	}))
	defer client.conn.Close()
	offer, pxe := client.await(memberMAC, iana.INTEL_X86PC, offers("etcdgen"), asIPXE), dhcpv4.Options{}
	must.Succeed(t, pxe.FromBytes(offer.Options.Get(dhcpv4.OptionVendorSpecificInformation)))
	item := pxe[bootMenu]
	reply := client.await(memberMAC, iana.INTEL_X86PC, offers("/ipxe?mac="), asIPXE,
		dhcpv4.WithMessageType(dhcpv4.MessageTypeRequest), dhcpv4.WithClientIP(net.IPv4(10, 20, 0, 100)),
		dhcpv4.WithGeneric(dhcpv4.OptionVendorSpecificInformation, []byte{bootItem, 4, item[0], item[1], 0, 0, 255}))
	if mac := must.Get(url.Parse(reply.BootFileName)).Query().Get("mac"); mac != "${netX/mac:hexhyp}" {
		t.Errorf("iPXE is sent to %s", reply.BootFileName)
	}
}
