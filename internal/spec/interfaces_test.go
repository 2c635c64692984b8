package spec

import (
	"fmt"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// onStatic has one member, on line 4. Both arguments continue a flow mapping.
func onStatic(network, member string) string {
	return head + "network: {cidr: 10.0.0.0/24, " + network + "}\nmembers: [{name: a, ip: 10.0.0.11, " + member + "}]\n"
}

const lacp = "bond: {mode: 802.3ad, interfaces: [eno1, eno2]}"

func TestTheAddressGoesOnTheTopInterface(t *testing.T) {
	for _, test := range []struct{ network, member, want string }{
		{"static: {" + lacp + "}", "", "bond0 on  &{802.3ad [eno1 eno2]}"},
		{"static: {vlan: 20, " + lacp + "}", "", "bond0.20 on bond0 &{802.3ad [eno1 eno2]}"},
		{"interface: uplink.20, static: {vlan: 20, " + lacp + "}", "", "uplink.20 on uplink &{802.3ad [eno1 eno2]}"},
		{
			"static: {" + lacp + "}", "bond: {interfaces: [52-54-00-AA-00-11, ens2]}",
			"bond0 on  &{802.3ad [52:54:00:aa:00:11 ens2]}",
		},
		{"static: {" + lacp + "}", "bond: {mode: Active-Backup}", "bond0 on  &{active-backup [eno1 eno2]}"},
		{
			"static: {" + lacp + "}", "mac: '52:54:00:aa:00:11', bond: {interfaces: ['52:54:00:aa:00:11']}",
			"bond0 on  &{802.3ad [52:54:00:aa:00:11]}",
		},
		{"static: {}", lacp, "bond0 on  &{802.3ad [eno1 eno2]}"},
		{"interface: eno2, static: {vlan: 20}", "", "eno2.20 on eno2 <nil>"},
		{"interface: eno2.20, static: {vlan: 20}", "", "eno2.20 on eno2 <nil>"},
		{"interface: enp129s0f1np1, static: {vlan: 200}", "", "vlan200 on enp129s0f1np1 <nil>"},
		{"static: {vlan: 20}", "mac: '52:54:00:aa:00:11'", "vlan20 on  <nil>"},
	} {
		m := must.Get(Parse("c.yaml", []byte(reachable(onStatic(test.network, test.member))))).Members[0]
		if got := fmt.Sprint(m.Interface, " on ", m.VLANParent, " ", m.Bond); got != test.want {
			t.Errorf("%s with %q gives %q, want %q", test.network, test.member, got, test.want)
		}
	}
}

func TestABondOrVLANThatCannotWorkIsRefused(t *testing.T) {
	for _, test := range []struct{ network, member, want string }{
		{"interface: bond0.20, static: {}", "", "network.interface: bond0.20 looks like a bond or a VLAN"},
		{"interface: bond0, static: {vlan: 20}", "", "network.interface: bond0 looks like a bond or a VLAN"},
		{"interface: eno1.30, static: {vlan: 20}", "", "eno1.30 is not on VLAN 20"},
		{"interface: eno1, static: {" + lacp + "}", "", "network.interface: names the bond"},
		{"interface: eno1, static: {vlan: 4095}", "", "network.static.vlan"},
		{"static: {bond: {interfaces: [eno1]}}", "", "network.static.bond: has no mode"},
		{"static: {bond: {mode: fast, interfaces: [eno1]}}", "", "is not a choice here"},
		{"static: {bond: {mode: 802.3ad}}", "", "lists 0 interfaces"},
		{"static: {bond: {mode: 802.3ad, interfaces: [eno1, eno1]}}", "", "interfaces[1]: duplicate"},
		{"static: {bond: {mode: 802.3ad, interfaces: [eno1 eno2]}}", "", "an interface name or a MAC address"},
		{"static: {bond: {mode: 802.3ad, interfaces: [eno1, bond0]}}", "", "interfaces[1]: bond0 is the bond itself"},
		{"interface: up, static: {}", "bond: {mode: 802.3ad, interfaces: [up]}", "network.interface: names the bond"},
		{"static: {vlan: 20}", "bond: {mode: 802.3ad, interfaces: [bond0]}", "members[0].bond.interfaces[0]: bond0 is the bond"},
		{"static: {vlan: 20, bond: {mode: 802.3ad, interfaces: [bond0.20]}}", "", "interfaces[0]: bond0.20 is the bond itself"},
		{"interface: eno1", lacp, "members[0].bond: needs network.static"},
		{
			"static: {bond: {mode: 802.3ad, interfaces: ['52:54:00:aa:00:11']}}", "}, {name: b, ip: 10.0.0.12",
			"would be a port of both a and b",
		},
		{
			"static: {" + lacp + "}", "mac: 52-54-00-AA-00-11}, {name: b, ip: 10.0.0.12, bond: {interfaces: ['52:54:00:aa:00:11']}",
			"members[1].bond.interfaces[0]: 52:54:00:aa:00:11 would be a port of both a and b",
		},
		{
			"static: {}", "bond: {mode: 802.3ad, interfaces: ['52:54:00:aa:00:11']}}, {name: b, ip: 10.0.0.12, mac: '52:54:00:aa:00:11'",
			"members[0].bond.interfaces[0]: 52:54:00:aa:00:11 would be a port of both b and a",
		},
	} {
		wantEach(t, problemsOf(t, onStatic(test.network, test.member)), test.want)
	}
}
