package metadata_test

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/etcdgen/etcdgen/internal/trial/cloud"
)

// A trial's machines run these scripts against the services of package cloud.
func TestTheServicesOfATrial(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, name string) {
		layout, known := cloud.LayoutOf(name)
		if !known {
			t.Fatal("a trial has no service for this platform")
		}
		m := newMachine(t, name, first)
		tell := func(private nic) {
			var machine cloud.Machine
			if layout.PublicFirst {
				machine.Interfaces = []cloud.Interface{{MAC: public.mac, DHCP: true, Addresses: []netip.Prefix{public.address}}}
			}
			machine.Interfaces = append(machine.Interfaces,
				cloud.Interface{MAC: private.mac, Private: true, DHCP: layout.DHCP, Addresses: []netip.Prefix{private.address}})
			m.serve(cloud.Handler(name, func(netip.Addr) (cloud.Machine, bool) { return machine, true }))
			if layout.DHCP {
				m.lease(private)
			}
		}
		tell(first)
		m.try().finds(first.ip())
		equal(t, "addresses", m.addresses(first.name), first.address.String())

		if !slices.Contains([]string{"akamai", "digitalocean", "hetzner", "vultr"}, name) {
			tell(first.with("fd00:20::11/64"))
			m.try("PRIVATE_CIDR=fd00:20::/64").finds("fd00:20::11")
		}
	})
}
