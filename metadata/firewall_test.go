package metadata_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

const otherPort = 22

var etcdPorts = []uint16{2379, 2380, 2381}

// A guarded machine listens on its private address, on etcd's ports and one more.
type guarded struct {
	*machine
	private netip.Addr
}

func newGuarded(t *testing.T, private string) guarded {
	t.Helper()
	t.Parallel()
	m := newMachine(t, "metal", first, second)
	m.lease(first.with(private))
	m.IP("addr flush dev eth0")
	g := guarded{m, first.with(private).address.Addr()}
	for _, port := range append([]uint16{otherPort}, etcdPorts...) {
		m.Listen(netip.AddrPortFrom(g.private, port).String())
	}
	return g
}

func (g guarded) boot(settings ...string) {
	g.t.Helper()
	g.try(append(settings, "METRICS_PORT=2381", "DECLARED_IP="+g.private.String())...).finds(g.private.String())
}

// neighbour puts a host on the link of one of g's interfaces, in a network whose
// addresses begin with prefix. It routes to the private address through g.
func (g guarded) neighbour(on nic, prefix string) *netlab.Namespace {
	length := "/24"
	if g.private.Is6() {
		length = "/64"
	}
	g.lease(on.with(prefix + "21" + length))
	n := netlab.New(g.t)
	n.Plug("eth0", g.links[on.name], prefix+"66"+length)
	n.IP(fmt.Sprintf("route add %s via %s21", g.private, prefix))
	return n
}

func (g guarded) dial(from *netlab.Namespace, port uint16, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(g.t.Context(), limit)
	defer cancel()
	conn, err := from.DialContext(ctx, "tcp", netip.AddrPortFrom(g.private, port).String())
	if err == nil {
		err = conn.Close()
	}
	return err
}

func (g guarded) isOpenTo(from *netlab.Namespace) {
	g.t.Helper()
	for _, port := range etcdPorts {
		must.Succeed(g.t, g.dial(from, port, time.Minute))
	}
}

// isClosedTo first connects to another port, which shows that the way is clear
// and that an answer would come at once.
func (g guarded) isClosedTo(from *netlab.Namespace) {
	g.t.Helper()
	must.Succeed(g.t, g.dial(from, otherPort, time.Minute))
	for _, port := range etcdPorts {
		var timeout net.Error
		if err := g.dial(from, port, 150*time.Millisecond); !errors.As(err, &timeout) || !timeout.Timeout() {
			g.t.Errorf("port %d was not dropped: %v", port, err)
		}
	}
}

// inBothFamilies runs a test with the beginnings of a public network's addresses,
// of another private network's, and of the members' own.
func inBothFamilies(t *testing.T, test func(g guarded, internet, lan, own string)) {
	t.Parallel()
	t.Run("IPv4", func(t *testing.T) { test(newGuarded(t, "10.20.0.11/24"), "192.0.2.", "192.168.1.", "10.20.0.") })
	t.Run("IPv6", func(t *testing.T) { test(newGuarded(t, "fd20::11/64"), "2001:db8::", "fd99::", "fd20::") })
}

func TestFirewallStopsANeighbourOnThePublicLink(t *testing.T) {
	inBothFamilies(t, func(g guarded, internet, _, own string) {
		outsider, peer := g.neighbour(public, internet), g.neighbour(first, own)
		g.IP("route add default via " + internet + "1")

		g.boot()
		g.isOpenTo(outsider) // binding to the private address is not enough

		g.boot("FIREWALL=true")
		g.isClosedTo(outsider)
		g.isOpenTo(peer)
		g.isOpenTo(g.Namespace)

		g.boot()
		g.isOpenTo(outsider)
	})
}

func TestFirewallHoldsWhenTheDefaultRouteComesLater(t *testing.T) {
	inBothFamilies(t, func(g guarded, internet, lan, _ string) {
		g.boot("FIREWALL=true")
		outsider := g.neighbour(public, internet)
		g.IP("route add default via " + internet + "1 metric 10")
		g.isClosedTo(outsider)

		// Behind NAT an uplink has private addresses. A macvlan stands for its
		// hardware, since a veth is what containers use.
		uplink := nic{name: "uplink"}
		g.Run("sh", "-c", "echo 1 >/proc/sys/net/ipv4/conf/eth2/arp_ignore") // or it answers for the macvlan
		g.IP("link add link eth2 name uplink up type macvlan")
		g.links[uplink.name] = g.links[second.name]
		behindNAT := g.neighbour(uplink, lan)
		g.IP("route add default via " + lan + "1")
		g.isClosedTo(behindNAT)

		g.boot()
		g.isOpenTo(behindNAT)
	})
}

func TestFirewallClosesASpareUplink(t *testing.T) {
	inBothFamilies(t, func(g guarded, _, lan, own string) {
		behindNAT := g.neighbour(second, lan)
		g.IP("route add default via "+own+"1 metric 10", "route add default via "+lan+"1 metric 20")
		g.boot("FIREWALL=true")
		g.isClosedTo(behindNAT)
	})
}

func TestFirewallLeavesContainerBridgesOpen(t *testing.T) {
	inBothFamilies(t, func(g guarded, internet, lan, _ string) {
		g.neighbour(public, internet)
		g.IP("route add default via " + internet + "1")
		g.boot("FIREWALL=true")
		g.links["cni0"] = g.Bridge("cni0")
		g.isOpenTo(g.neighbour(nic{name: "cni0"}, lan))
	})
}

func TestFirewallSparesAPrivateInterfaceWithTheDefaultRoute(t *testing.T) {
	inBothFamilies(t, func(g guarded, internet, _, own string) {
		g.IP("route add default via " + own + "1")
		g.boot("FIREWALL=true")
		g.isOpenTo(g.neighbour(first, own))
		g.isOpenTo(g.neighbour(first, internet))
	})
}

func TestFirewallTouchesOnlyItsOwnTable(t *testing.T) {
	g := newGuarded(t, "10.20.0.11/24")
	outsider := g.neighbour(public, "192.0.2.")
	g.Run("nft", "table inet filter { chain input { type filter hook input priority -10; tcp dport 2379 accept; }; }")
	users := g.Run("nft", "list", "ruleset")

	g.boot("FIREWALL=true", "PEER_PORT=9999")
	g.boot("FIREWALL=true")
	g.isClosedTo(outsider)
	ours := g.Run("nft", "list", "table", "inet", "etcdgen")
	if strings.Contains(ours, "9999") {
		t.Errorf("old rules remain:\n%s", ours)
	}
	equal(t, "rules", g.Run("nft", "list", "ruleset"), users+ours)

	g.try("FIREWALL=true", "DECLARED_IP=10.20.0.12").fails("need 10.20.0.12")
	g.try("FIREWALL=true", "DECLARED_IP=10.20.0.11", "PEER_PORT=99999").fails("cannot load the firewall")
	equal(t, "rules after failed attempts", g.Run("nft", "list", "ruleset"), users+ours)

	g.boot()
	equal(t, "rules without the firewall", g.Run("nft", "list", "ruleset"), users)
}

func TestNftIsNeededOnlyForTheFirewall(t *testing.T) {
	g := newGuarded(t, "10.20.0.11/24")
	must.Succeed(t, os.Remove(filepath.Join(g.bin, "nft")))
	g.boot()
	g.try("FIREWALL=true", "DECLARED_IP=10.20.0.11").fails("cannot load the firewall", "network.firewall")
}
