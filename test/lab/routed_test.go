//go:build lab && linux

package lab

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// With embedded keys the members start side by side, and agents would only slow the emulator down.
const inRacks = embedded + `
network: {cidr: 10.20.0.0/16, static: {}, hostsFile: true}
updates: {strategy: staggered}
maintenance: {defrag: "off"}
dataDisk: ` + dataDiskPath + `
etcd: {options: {` + slowElections + `}}
`

// A rack is one guest's subnet, 10.20.NUMBER.0/24.
type rack struct{ number, gateway, vlan int }

func (r rack) address(last int) netip.Addr {
	return netip.AddrFrom4([4]byte{10, 20, byte(r.number), byte(last)})
}

func (r rack) settings() string {
	text := fmt.Sprintf("subnet: %s/24\n    gateway: %s", r.address(0), r.address(r.gateway))
	if r.vlan != 0 {
		text += fmt.Sprint("\n    vlan: ", r.vlan)
	}
	return text
}

func TestRoutedRacks(t *testing.T) {
	for _, system := range systems {
		t.Run(string(system), func(t *testing.T) { routedRacks(t, system) })
	}
}

func routedRacks(t *testing.T, system spec.OS) {
	c := newCluster(t, system, inRacks)
	c.pinned = true
	// The hub routes between the racks, and forwards nothing from the public network.
	racks := map[*guest]*rack{}
	for i := 1; i <= 3; i++ {
		g, r := c.newGuest(fmt.Sprint("etcd-", i), system), &rack{number: i, gateway: 1}
		g.privateIP, racks[g], c.members = r.address(g.number), r, append(c.members, g)
		c.hub.IP("link set " + g.tap("private") + " nomaster")
		if i < 3 {
			c.route(g.tap("private"), r.address(1))
		}
	}
	all, second, third := c.members, c.members[1], c.members[2]
	racks[third].vlan = 23
	c.hub.Bridge("rack3")
	c.hub.IP("link set " + third.tap("private") + " master rack3")
	c.route(c.addVLAN(t, "rack3", 23), racks[third].address(1))
	c.memberSettings = func(g *guest) string { return racks[g].settings() }
	c.save(t)
	c.renderFor(t, all)
	c.serveImage(c.spec.Etcd.Image, "etcd")

	var voters membership
	step(t, "a cluster forms across three subnets", func(t *testing.T) {
		powerOn(t, all...)
		voters = c.awaitVoters(t, all...)
		for _, g := range all {
			wantText(t, "the address", g.run(t, "ip -br addr"), g.privateIP.String()+"/24")
			wantText(t, "the route", g.run(t, "ip route show 10.20.0.0/16"), "via "+racks[g].address(1).String())
		}
		wantText(t, "the VLAN", third.run(t, "ip -d link show vlan23"), "id 23")
		if system == spec.Flatcar {
			wantText(t, "the interface", second.run(t, "ip -br link show "+privateNIC), "eth1")
		}
	})
	writes := c.startWriter(t, all...)

	// The operator is on the router, so the member loses its peers and not the login.
	step(t, "apply takes back a wrong gateway", func(t *testing.T) {
		racks[second].gateway = 99
		c.save(t)
		out, err := c.command("apply", c.file(), "--yes", "--timeout", "1m").CombinedOutput()
		wantText(t, fmt.Sprint("apply's output (", err, ")"), string(out), "etcd-2: it has its earlier files again")
		c.wantVoters(t, voters, all...)
		wantText(t, "the route", second.run(t, "ip route show 10.20.0.0/16"), "via 10.20.2.1 ")
	})

	step(t, "apply changes a gateway, and moves a member to another subnet and VLAN", func(t *testing.T) {
		racks[second].gateway = 254
		c.route(second.tap("private"), racks[second].address(254))
		third.logOut()
		*racks[third] = rack{number: 4, gateway: 1, vlan: 24}
		third.privateIP = racks[third].address(third.number)
		c.route(c.addVLAN(t, "rack3", 24), racks[third].address(1))
		c.save(t)
		c.apply(t)
		c.wantVoters(t, voters, all...)
		for _, g := range []*guest{second, third} {
			routes, r := g.run(t, "ip route"), racks[g]
			wantText(t, "the routes", routes, "10.20.0.0/16 via "+r.address(r.gateway).String())
			if strings.Contains(routes, "10.20.2.1 ") || strings.Contains(routes, "vlan23") {
				t.Errorf("%s has routes from before:\n%s", g.name, routes)
			}
		}
		writes.awaitMore(t)
		writes.verify(t, all...)
	})

	step(t, "a member sends from its own address, whichever the route prefers", func(t *testing.T) {
		second.run(t, "sudo ip addr add 10.20.2.77/24 dev "+privateNIC+
			" && sudo ip route add 10.20.0.0/17 via 10.20.2.254 src 10.20.2.77 && sudo systemctl restart etcd-member")
		c.wantVoters(t, voters, all...)
		eventually(t, "etcd-2 to call etcd-1", func() error {
			if calls := all[0].run(t, "ss -Htn state established 'sport = :2380'"); !strings.Contains(calls, second.privateIP.String()) {
				return fmt.Errorf("the connections are:\n%s", calls)
			}
			return nil
		})
	})

	step(t, "a member comes back from a reboot, and fills its enlarged disk", func(t *testing.T) {
		third.shutDown(t)
		must.Succeed(t, os.Truncate(third.dataDisk(), 2<<30))
		third.powerOn(t)
		c.wantVoters(t, voters, all...)
		wantText(t, "the file system's size", third.run(t, "df -h --output=size /var/lib/etcd"), "2.0G")
		writes.verify(t, all...)
	})
}

// route makes the hub a router with that address on one of its interfaces.
func (s *site) route(device string, address netip.Addr) {
	s.hub.IP("addr add "+address.String()+"/24 dev "+device, "link set "+device+" up")
	// Otherwise the hub would answer for its address in any rack.
	s.hub.Run("sh", "-c", `cd /proc/sys/net/ipv4/conf/"$0" && echo 1 >forwarding && echo 1 >arp_ignore`, device)
}
