//go:build linux

package testbed

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

// The networks. A member's ip, if it has one, must lie in a private one, with a
// last number of 10 or more.
const (
	Domain   = "etcd.test"
	Private4 = "10.20.0.0/24"
	Private6 = "fd00:20::/64"
	// JumpHost is the operator's name on the public network.
	JumpHost = "jump.test"

	// gateway is the hub's only address. It serves DNS and the store, and forwards nothing.
	gateway = "192.0.2.1"
)

// PrivateIP returns the private address with the given last number.
func PrivateIP(n int, ipv6 bool) netip.Addr {
	if ipv6 {
		return netip.MustParseAddr(fmt.Sprintf("fd00:20::%d", n))
	}
	return netip.AddrFrom4([4]byte{10, 20, 0, byte(n)})
}

func withLength(ip netip.Addr) string {
	if ip.Is6() {
		return ip.String() + "/64 nodad"
	}
	return ip.String() + "/24"
}

func (b *Bed) buildNetworks() {
	b.hub = netlab.New(b.t)
	b.public = b.hub.Bridge("public", gateway+"/24", metadataHost+"/32")
	b.private = b.hub.Bridge("private")
	b.serveMetadata()
}

// Partition moves machines onto a private network of their own, where they reach
// each other and still have DNS and metadata. The operator stays behind.
func (b *Bed) Partition(machines ...*Machine) {
	b.t.Helper()
	b.islands++
	island := fmt.Sprintf("island%d", b.islands)
	b.hub.Bridge(island)
	b.moveTo(island, machines)
}

// Heal ends every partition.
func (b *Bed) Heal() {
	b.t.Helper()
	b.moveTo("private", b.machines)
}

func (b *Bed) moveTo(bridge string, machines []*Machine) {
	b.t.Helper()
	var commands []string
	for _, m := range machines {
		if m.privatePort != "" {
			commands = append(commands, fmt.Sprintf("link set dev %s master %s", m.privatePort, bridge))
		}
	}
	b.hub.IP(commands...)
}

// Renumber gives a machine that is off another private address. Its DNS record
// follows, unless cluster.yaml or [Bed.SetRecord] gives one.
func (m *Machine) Renumber(ip netip.Addr) {
	m.t.Helper()
	if m.IsOn() {
		m.t.Fatalf("%s must be off to be renumbered", m.Name)
	}
	m.bed.mu.Lock()
	m.IP = ip
	m.bed.mu.Unlock()
	for _, other := range m.bed.machines {
		other.Net.IP("neigh flush all")
	}
	m.bed.publishDNS()
}

// setCables connects or pulls all of the machine's cables.
func (m *Machine) setCables(state string) {
	m.t.Helper()
	var commands []string
	for _, port := range strings.Fields(m.publicPort + " " + m.privatePort) {
		commands = append(commands, fmt.Sprintf("link set dev %s %s", port, state))
	}
	m.bed.hub.IP(commands...)
}

// resetNetwork leaves the interfaces as the operating system would at boot.
// Vultr's private network has no DHCP: there the metadata script must act.
func (m *Machine) resetNetwork() {
	m.t.Helper()
	m.Net.Run("nft", "flush ruleset")
	commands := []string{"addr flush dev eth1 scope global", "link set dev eth1 mtu 1500"}
	if m.bed.Cluster.Platform != "vultr" {
		commands = append(commands, fmt.Sprintf("addr add %s dev eth1", withLength(m.IP)))
	}
	m.Net.IP(commands...)
}
