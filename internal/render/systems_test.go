package render

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
)

func wantLines(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part+"\n") {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func TestARoutedMemberReachesThePrivateNetworkThroughItsGateway(t *testing.T) {
	const racks = `os: %s
network: {cidr: "%s", interface: eno1, static: {}}
members: [{name: a, ip: "%s", subnet: "%s", gateway: "%s", vlan: 21}]
`
	for _, n := range []struct{ cidr, ip, subnet, gateway string }{
		{"10.0.0.0/16", "10.0.1.11", "10.0.1.0/24", "10.0.1.1"},
		{"fd00::/48", "fd00:0:0:1::11", "fd00:0:0:1::/64", "fe80::1"},
	} {
		on := func(system string) map[string]string {
			return rendererOf(demo + fmt.Sprintf(racks, system, n.cidr, n.ip, n.subnet, n.gateway)).onMember(0)
		}
		address := n.ip + n.subnet[strings.Index(n.subnet, "/"):]
		wantLines(t, on("fcos")[member.NetworkManagerProfile],
			"id=21", "address1="+address, "gateway="+n.gateway, "route1="+n.cidr+","+n.gateway)
		wantLines(t, on("flatcar")[member.NetworkdConfig],
			"Name=eno1.21", "Address="+address+"\nGateway="+n.gateway, "[Route]\nDestination="+n.cidr+"\nGateway="+n.gateway)
	}
}

func TestFlatcarOnGCPKeepsAnyHostsFileThatIsWritten(t *testing.T) {
	const (
		gcp   = "os: flatcar\nplatform: gcp\n"
		hosts = "storage: {files: [{path: /etc/hosts, overwrite: true, contents: {inline: 10.9.9.9 registry}}]}"
	)
	for _, test := range []struct {
		cluster, butane string
		keeps           bool
	}{
		{gcp + "network: {hostsFile: true}\n", "{}", true},
		{gcp, hosts, true},
		{gcp, "{}", false},
		{"platform: gcp\nnetwork: {hostsFile: true}\n", "{}", false},
	} {
		r := withButane(t, test.cluster, test.butane)
		if keeps := delivered(r)[member.KeepHostsDropIn] != ""; keeps != test.keeps {
			t.Errorf("%swith %s: the drop-in is there: %t", test.cluster, test.butane, keeps)
		}
	}
}

// No test runs with SELinux on. These follow Fedora's policy.
func TestWhatSELinuxRequires(t *testing.T) {
	files := delivered(rendererOf(demo + "platform: gcp\nagent: {}\n" + clustertest.Numbered(1)))
	if unit := files[member.UnitDir+member.AgentUnit]; !strings.Contains(unit, "\nExecStart=setpriv ") {
		t.Errorf("systemd may execute nothing on the data disk itself:\n%s", unit)
	}
	wantLines(t, files[member.FCOSBinDir+"/etcd-metadata"], "mkdir -pZ /run/metadata || return")
}

func TestTheDataDiskIsGrownAtEachBoot(t *testing.T) {
	files := onDisk(t, checkUserData(t, rendererOf(demo+"platform: gcp\ndataDisk: /dev/sdb\n"+clustertest.Numbered(1))))
	wantLines(t, files[member.UnitDir+"var-lib-etcd.mount"], "Wants=systemd-growfs@var-lib-etcd.service")
}

// What a release could render must still render, so the scripts of the placeholder may not grow.
func TestAWSHasAsMuchRoomAsItHad(t *testing.T) {
	for system, room := range map[string]int{"fcos": 10_474, "flatcar": 10_506} {
		r := rendererOf(demo + "platform: aws\nos: " + system + "\ndataDisk: /dev/sdb\n" + clustertest.Numbered(1) + keyFiller(t, "", room))
		if _, err := r.Member(r.cluster.Members[0]); err != nil {
			t.Errorf("%s: %v", system, err)
		}
	}
}
