package spec

import (
	"fmt"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// inRacks has two members. The arguments continue flow mappings.
func inRacks(static, a, b string) string {
	return head + "network: {cidr: 10.0.0.0/16, interface: eno1, static: {" + static + "}}\n" +
		"members: [{name: a, " + a + "}, {name: b, " + b + "}]\n"
}

const (
	rack1 = "ip: 10.0.1.11, subnet: 10.0.1.0/24"
	rack2 = "ip: 10.0.2.11, subnet: 10.0.2.0/24, gateway: 10.0.2.1"
)

func TestAMembersOwnNetworkSettingsComeFirst(t *testing.T) {
	for _, test := range []struct{ static, a, b, want string }{
		{"gateway: 10.0.1.1, vlan: 20", rack1, rack2, "{10.0.1.11/24 10.0.1.1 20} eno1.20"},
		{"gateway: 10.0.2.1, vlan: 20", rack1 + ", gateway: 10.0.1.254, vlan: 21", rack2, "{10.0.1.11/24 10.0.1.254 21} eno1.21"},
		{"", "ip: 10.0.1.11/24, subnet: 10.0.1.0/24, gateway: 10.0.1.1/24", rack2, "{10.0.1.11/24 10.0.1.1 0} eno1"},
		{"", rack1, "ip: 10.0.1.12, subnet: 10.0.1.0/24", "{10.0.1.11/24 invalid IP 0} eno1"},
		{"", "ip: 10.0.1.11, vlan: 7, gateway: 10.0.0.1", "ip: 10.0.2.11", "{10.0.1.11/16 10.0.0.1 7} eno1.7"},
	} {
		c := must.Get(Parse("c.yaml", []byte(reachable(inRacks(test.static, test.a, test.b)))))
		if got := fmt.Sprint(c.StaticAddress(c.Members[0]), " ", c.Members[0].Interface); got != test.want {
			t.Errorf("%q with %q gives %q, want %q", test.static, test.a, got, test.want)
		}
	}
}

func TestRacksThatCannotReachEachOtherAreRefused(t *testing.T) {
	for _, test := range []struct{ static, a, want string }{
		{"", rack1, "members[0].gateway: is required, since b is in another subnet"},
		{"gateway: 10.0.2.1", rack1, "members[0].gateway: is required, since network.static.gateway is outside"},
		{"", rack1 + ", gateway: 10.0.2.1", "members[0].gateway: 10.0.2.1 is outside this member's subnet 10.0.1.0/24"},
		{"", rack1 + ", gateway: 'fe80::1'", "members[0].gateway: fe80::1 is outside"},
		{"", rack1 + ", gateway: 10.0.1.255", "members[0].gateway: 10.0.1.255 is the network or broadcast address"},
		{"", rack1 + ", gateway: 10.0.1.11", "members[0].gateway: 10.0.1.11 is the address of a"},
		{"", "ip: 10.0.1.11", "members[0].subnet: is required, since b has only a part of network.cidr"},
		{"", "ip: 10.0.1.11, subnet: 10.0.0.0/22", "members[0].subnet: 10.0.0.0/22 holds 10.0.2.0/24, the subnet of b"},
		{"", "ip: 10.0.1.11, subnet: 10.1.1.0/24", "members[0].subnet: 10.1.1.0/24 is not within the private network"},
		{"", "ip: 10.0.1.11, subnet: 10.0.0.0/8", "members[0].subnet: 10.0.0.0/8 is not within the private network"},
		{"", "ip: 10.0.1.11, subnet: 10.0.3.0/24", "members[0].ip: 10.0.1.11 is outside this member's subnet"},
		{"", "ip: 10.0.1.255, subnet: 10.0.1.0/24", "members[0].ip: 10.0.1.255 is the network or broadcast address"},
		{"", "ip: 10.0.1.11/16, subnet: 10.0.1.0/24", "has a prefix length that members[0].subnet does not give"},
		{"", rack1 + ", gateway: 10.0.1.1, vlan: 21, interface: eno1.20", "is not on VLAN 21, which members[0].vlan names"},
	} {
		wantEach(t, problemsOf(t, inRacks(test.static, test.a, rack2)), test.want)
	}
	for _, field := range []string{"subnet: 10.0.0.0/25", "gateway: 10.0.0.1", "vlan: 20"} {
		wantEach(t, problemsOf(t, onStatic("interface: eno1", field)), "needs network.static")
	}
}

func TestEachMemberHasOneDiskToInstallTo(t *testing.T) {
	file := func(pxe, a, b string) string {
		return head + pxe + "\nmembers: [{name: a, ip: 10.0.0.11, mac: '52:54:00:00:00:11', " + a +
			"}, {name: b, ip: 10.0.0.12, mac: '52:54:00:00:00:12', " + b + "}]\n"
	}
	const (
		live      = "pxe: {url: 'http://10.0.0.2', version: '1'}"
		installed = "pxe: {url: 'http://10.0.0.2', version: '1', installDisk: /dev/sda}"
		own       = "installDisk: /dev/sdb"
	)
	for text, want := range map[string]string{
		file(installed, own+", dataDisk: /dev/sda", ""): "/dev/sdb /dev/sda",
		file(live, own, own):                            "/dev/sdb /dev/sdb",
	} {
		c := must.Get(Parse("c.yaml", []byte(reachable(text))))
		if got := c.InstallDisk(c.Members[0]) + " " + c.InstallDisk(c.Members[1]); got != want || c.LiveBoot() {
			t.Errorf("%sgives %q, want %q, and a live boot: %v", text, got, want, c.LiveBoot())
		}
	}
	for text, want := range map[string]string{
		file("", own, ""):                               "members[0].installDisk: needs pxe",
		file(live, own, "dataDisk: /dev/sdb"):           "members[1].installDisk: is required, since other members have one",
		file(installed, own+", dataDisk: /dev/sdb", ""): "members[0].installDisk: is also the data disk of a",
	} {
		wantEach(t, problemsOf(t, text), want)
	}
}
