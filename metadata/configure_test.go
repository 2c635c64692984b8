package metadata_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestOnlyTheChosenInterfaceIsSetUp(t *testing.T) {
	t.Parallel()
	for cloud, mtu := range map[string]string{"vultr": "1450", "digitalocean": "1500", "akamai": "1500",
		"oracle": "1500", "upcloud": "1500"} {
		for _, choice := range []string{"PRIVATE_CIDR=172.30.0.0/16", "PRIVATE_INTERFACE=eth2"} {
			t.Run(cloud+"/"+choice, func(t *testing.T) {
				t.Parallel()
				m := newMachine(t, cloud, first, second)
				m.IP("link set dev eth2 down")
				m.tell(first, second)
				routes := m.Run("ip", "route", "show", "default")

				m.try().fails("several")
				equal(t, "eth2 before a choice", m.addresses("eth2"), "")

				m.try(choice).finds(second.ip())
				m.try(choice).finds(second.ip())
				equal(t, "eth2", m.addresses("eth2"), "172.30.0.11/24")
				equal(t, "MTU", m.mtu("eth2"), mtu)
				equal(t, "eth1", m.addresses("eth1"), "")
				equal(t, "default routes", m.Run("ip", "route", "show", "default"), routes)
			})
		}
	}
}

func TestVultrListAndInterfaceComeLate(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "vultr")
	m.tell()
	attempt := m.start().waitsFor("found none")
	m.tell(first)
	attempt.waitsFor("no interface has the MAC " + first.mac)
	m.attach(first)
	attempt.finds(first.ip())
	equal(t, "eth1", m.addresses("eth1"), "10.20.0.11/20")
}

func TestVultrVPCOnlyKeepsItsLease(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "vultr", first)
	m.serve(pages{"/v1.json": fmt.Sprintf(`{"interfaces":[{"mac":%q,"network-type":"evpn",`+
		`"ipv4":{"address":"dhcp","netmask":"","gateway":""}}]}`, first.mac)})
	m.write("/run/systemd/netif/state", "") // a new profile would need networkctl, which is missing

	m.try().fails("eth1 has no address", "DHCP")
	m.lease(first)
	m.try().finds(first.ip())
	equal(t, "MTU", m.mtu("eth1"), "1450")
}

func TestVultrEntryOptions(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "vultr", first)
	entry := func(mac, netmask, more string) {
		m.serve(vultr(fmt.Sprintf(`,{"mac":%q,"network-type":"private","ipv4":{"address":"10.20.0.11","netmask":%q}%s}`,
			mac, netmask, more)))
	}

	entry(first.mac, "255.255.255.0", `,"unconfigured":true`)
	m.try().fails("not up")
	for _, netmask := range []string{"0.0.0.0", "255.0.255.0", "33"} {
		entry(first.mac, netmask, "")
		m.try().fails("netmask")
	}
	entry(public.mac, "255.255.255.0", "")
	m.try().fails("eth0", "default route")
	entry(first.mac, "255.255.255.0", `,"mtu":1`)
	m.try().fails("cannot set 10.20.0.11/24 on eth1")
	equal(t, "eth0", m.addresses("eth0"), public.address.String())
	equal(t, "eth1", m.addresses("eth1"), "")

	entry(strings.ToUpper(first.mac), "255.255.255.0", `,"mtu":1400`)
	m.try().finds(first.ip())
	equal(t, "MTU", m.mtu("eth1"), "1400")
}

func TestAddressSetByTheUserIsLeftAlone(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "vultr", first)
	m.lease(first.with("10.20.0.11/16"))
	m.tell(first)
	m.try().finds(first.ip())
	equal(t, "eth1", m.addresses("eth1"), "10.20.0.11/16")
	equal(t, "MTU", m.mtu("eth1"), "1500")
}

func TestDHCPInterfacesAreAwaitedNotSetUp(t *testing.T) {
	t.Parallel()
	for _, cloud := range []string{"hetzner", "scaleway", "oracle", "upcloud", "akamai"} {
		t.Run(cloud, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, cloud, first)
			switch cloud {
			case "upcloud":
				m.serve(upcloud([]nic{first}, true))
			case "akamai":
				m.serve(akamai("", `,{"purpose":"vpc","label":null,"ipam_address":null}`))
			default:
				m.tell(first)
			}
			m.try().fails("no private address: ")
			equal(t, "eth1", m.addresses("eth1"), "")
			m.lease(first.with("10.20.0.11/32"), first.with("fd20::b/64"))
			m.try().finds(first.ip())
		})
	}
}

func TestAkamaiSharedAddressIsUsedOnlyIfTheUserSetIt(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "akamai")
	m.serve(akamai(`"192.168.130.7/32"`, ""))
	m.try().fails("192.168.130.7 is not up")
	m.lease(public.with("192.168.130.7/17"))
	m.try().finds("192.168.130.7")
}

func TestWaitForTheNetworkManagerIsLoggedOnce(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "vultr", first)
	m.tell(first)
	// This networkd accepts the file and never sets the address.
	m.write("/run/systemd/netif/state", "")
	must.Succeed(t, os.WriteFile(filepath.Join(m.bin, "networkctl"), []byte("#!/bin/bash\necho >>/run/reloads\n"), 0o755))

	attempt := m.start().waitsFor("networkd has not set it")
	m.shows("\n\n", "cat", "/run/reloads") // the second try is waiting
	m.lease(first)
	attempt.finds(first.ip())
	equal(t, "log", attempt.log, "setting the private address: waiting for 10.20.0.11/20 on eth1\n"+
		"no private address: cannot set 10.20.0.11/20 on eth1 (networkd has not set it: no carrier, "+
		"or an earlier .network file matches); set the address in your own Butane\n"+
		"private address: 10.20.0.11 on eth1\n")
}
