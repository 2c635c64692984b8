package dhcp

import (
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"
)

func TestAMemberNeverGetsTheAddressOfTheServerOrItsRelay(t *testing.T) {
	for name, c := range map[string]struct {
		mac, server string
		relay       net.IP
	}{
		"the server's": {local, "10.20.0.211/24", net.IPv4zero},
		"the relay's":  {routed, "10.20.0.2/24", net.IPv4(10, 20, 1, 12)},
	} {
		b := newBench(Full)
		b.Link.Address = netip.MustParsePrefix(c.server)
		given := b.offered(c.mac, bios, dhcpv4.WithGatewayIP(c.relay))
		if log := b.log.String(); given.IsValid() || !strings.Contains(log, "gets no address") {
			t.Errorf("%s: it is offered %s, and the log is %q", name, given, log)
		}
	}
}
