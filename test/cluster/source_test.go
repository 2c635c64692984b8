//go:build linux

package cluster

import (
	"fmt"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// Linux sends from the newer address, as from a router's advertisement, and etcd refuses a peer that calls from there.
func TestASecondAddressDoesNotCostAMember(t *testing.T) {
	t.Parallel()
	for network, second := range map[string]string{
		testbed.Private6: "addr add fd00:20::5054:ff:fe00:1%d/64 dev eth1 nodad valid_lft 86400 preferred_lft 14400",
		testbed.Private4: "addr add 10.20.0.10%[1]d/24 dev eth1\nroute replace 10.20.0.0/24 dev eth1 src 10.20.0.10%[1]d",
	} {
		t.Run(network, func(t *testing.T) {
			t.Parallel()
			ipv6 := network == testbed.Private6
			bed := testbed.Start(t, fmt.Sprintf("name: test\ndomain: %s\n%s\nnetwork: {cidr: %q}\n"+
				"members: [{name: etcd-1}, {name: etcd-2}, {name: etcd-3}]\n", testbed.Domain, testbed.Embedded, network))
			for i, m := range bed.Members() {
				if m.IP.Is6() != ipv6 {
					t.Fatalf("%s is at %s", m.Name, m.IP)
				}
				m.Net.IP(fmt.Sprintf(second, i))
			}
			restarted, blank := bed.Machine("etcd-2"), bed.Machine("etcd-3")

			restarted.MustRun("sh", "-c", "systemctl stop etcd-member && rm /run/metadata/etcd && "+
				"systemctl restart etcd-metadata && systemctl start etcd-member")
			bed.WaitForVoters(bed.Members()...)

			blank.MustRun("sh", "-c", "systemctl stop etcd-member && rm -r /var/lib/etcd/member && systemctl start etcd-member")
			bed.WaitForVoters(bed.Members()...)
		})
	}
}
