package metadata_test

import (
	"slices"
	"testing"

	"github.com/etcdgen/etcdgen/metadata"
)

// The script runs under set -u. These tests leave out whatever may be missing.

func TestOptionalSettingsMayBeUnsetOrEmpty(t *testing.T) {
	t.Parallel()
	empty := []string{
		"PRIVATE_CIDR=", "PRIVATE_INTERFACE=", "DECLARED_IP=", "METRICS_PORT=", "LOOPBACK=",
		"FIREWALL=", "ATTEMPT_SECONDS=",
	}
	for _, platform := range metadata.Names() {
		t.Run(platform, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, platform, first)
			m.lease(first)
			var needed []string
			if platform == "metal" {
				needed = []string{"PRIVATE_INTERFACE=eth1"}
			} else {
				m.tell(first)
			}
			unset := m.startWithDefaults(needed...).finds(first.ip())
			equal(t, "file", m.startWithDefaults(slices.Concat(empty, needed)...).finds(first.ip()), unset)
		})
	}
}

func TestAttemptHasADefaultLength(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "metal", first)
	attempt := m.startWithDefaults("PRIVATE_INTERFACE=eth1").waitsFor("need one")
	m.lease(first)
	attempt.finds(first.ip())
}

func TestFirewallNeedsNoMetricsPortNorDefaultRoute(t *testing.T) {
	g := newGuarded(t, "10.20.0.11/24")
	equal(t, "default routes", g.Run("ip", "route", "show", "default"), "")
	g.try("FIREWALL=true", "PRIVATE_INTERFACE=eth1").finds("10.20.0.11")
	g.shows("tcp dport { 2379, 2380 } jump other", "nft", "list", "table", "inet", "etcdgen")
}

func TestMachineWithoutEthernetInterfaces(t *testing.T) {
	t.Parallel()
	for platform, cause := range map[string]string{
		"metal":    "found none",
		"vultr":    "no interface has the MAC " + first.mac,
		"akamai":   "no interface has the MAC", // it names a position, which does not exist
		"scaleway": "found none",
	} {
		t.Run(platform, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, platform)
			m.IP("link del eth0")
			if platform != "metal" {
				m.tell(first)
			}
			m.try("PRIVATE_CIDR=10.0.0.0/8").fails(cause)
		})
	}
}
