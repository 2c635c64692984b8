package dhcp

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// alike returns MACs whose pools start at the same address.
func alike(count int) (macs []string) {
	subnet := netip.MustParsePrefix("10.20.0.0/24")
	for i := 0; len(macs) < count; i++ {
		if mac := fmt.Sprintf("52:54:00:bb:%02x:%02x", i>>8, i&255); pool(subnet, mac)[0] == pool(subnet, local)[0] {
			macs = append(macs, mac)
		}
	}
	return macs
}

func withoutIPs(macs ...string) *spec.Cluster {
	file := `name: prod
domain: etcd.test
certs: {delivery: embedded}
network: {cidr: 10.20.0.0/24}
pxe: {url: "http://10.20.0.2:8080", version: 1.2.3, installDisk: /dev/sda}
members:
`
	for i, mac := range macs {
		file += fmt.Sprintf("  - {name: m%d, mac: %q}\n", i, mac)
	}
	return must.Get(spec.Parse("cluster.yaml", []byte(file)))
}

// The peers know a member by its address, and firmware does not ask for the one that the system had.
func TestMembersWithoutAnIPKeepTheirAddressesWhenTheServerIsRestarted(t *testing.T) {
	macs := alike(3)
	first, second, unlisted := macs[0], macs[1], macs[2]
	for name, c := range map[string]struct {
		othersAreUp bool
		order       []string
	}{
		"a power cut":              {false, []string{second, first}},
		"one reboot after another": {true, []string{second, first}},
		"a stranger comes first":   {false, []string{unlisted, first, second}},
	} {
		b := newBench(Full)
		b.cluster = withoutIPs(first, second)
		had := map[string]netip.Addr{}
		for _, mac := range []string{first, second} {
			had[mac] = b.offered(mac, bios)
			b.taken[had[mac]] = c.othersAreUp
		}
		b.restart(Full)
		b.Discover = true
		for _, mac := range c.order {
			b.taken[had[mac]] = false
			got := b.offered(mac, bios)
			if b.taken[got] = true; !got.IsValid() || mac != unlisted && got != had[mac] {
				t.Errorf("%s: %s had %s, and gets %s", name, mac, had[mac], got)
			}
		}
	}
}

func TestANewMemberTakesNoAddressFromARunningOne(t *testing.T) {
	macs, b := alike(2), newBench(Full)
	b.cluster = withoutIPs(macs[0])
	had := b.offered(macs[0], bios)
	b.cluster = withoutIPs(macs[1], macs[0])
	if added, again := b.offered(macs[1], bios), b.offered(macs[0], bios); !added.IsValid() || added == had || again != had {
		t.Errorf("it had %s, and gets %s; the new member gets %s", had, again, added)
	}
}
