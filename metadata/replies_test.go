package metadata_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// These replies are written from the platforms' documented shapes. None was recorded on a cloud.

const secondary = "10.20.0.70"

func TestASecondaryAddressCountsOnlyIfAskedFor(t *testing.T) {
	t.Parallel()
	const macs = "/latest/meta-data/network/interfaces/macs/"
	for cloud, service := range map[string]http.Handler{
		"aws": withToken("/latest/api/token", "X-aws-ec2-metadata-token-ttl-seconds", "X-aws-ec2-metadata-token", pages{
			"/latest/meta-data/local-ipv4": first.ip(),
			// The second interface has only IPv6, and so no page.
			macs:                              first.mac + "/\n" + second.mac + "/",
			macs + first.mac + "/local-ipv4s": first.ip() + "\n" + secondary + "\n10.20.0.71",
		}),
		"azure": pages{"/metadata/instance/network/interface?api-version=2021-12-13&format=json": fmt.Sprintf(`[
			{"ipv4":{"ipAddress":[{"privateIpAddress":""}]},"ipv6":{"ipAddress":[{"privateIpAddress":"fd20::5"}]}},
			{"ipv4":{"ipAddress":[{"privateIpAddress":%q},{"privateIpAddress":%q},{"privateIpAddress":"10.20.0.71"}]}}]`,
			first.ip(), secondary)},
		"upcloud": pages{"/metadata/v1.json": fmt.Sprintf(`{"network":{"interfaces":[{"type":"private","mac":%q,
			"ip_addresses":[{"address":%q,"family":"IPv4","dhcp":true},{"address":%q,"family":"IPv4","dhcp":true}]}]}}`,
			first.mac, first.ip(), secondary)},
	} {
		t.Run(cloud, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, cloud, first)
			m.serve(service)
			// The address that is up first must not win for that reason.
			m.lease(first.with(secondary + "/32"))
			m.try().fails(first.ip(), "not up")
			m.lease(first)
			for _, setting := range []string{"PRIVATE_CIDR=", "PRIVATE_CIDR=10.20.0.0/24", "PRIVATE_INTERFACE=eth1"} {
				m.try(setting).finds(first.ip())
			}
			m.try("DECLARED_IP=" + secondary).finds(secondary)
			m.try("PRIVATE_CIDR=10.20.0.64/26").finds(secondary)
			m.try("PRIVATE_CIDR=10.21.0.0/24").fails(first.ip(), secondary)
		})
	}
}

func oracle(vnics ...string) http.Handler {
	return pages{"/opc/v2/vnics/": "[" + strings.Join(vnics, ",") + "]"}
}

func vnic(n nic, more string) string {
	return fmt.Sprintf(`{"macAddr":%q,"privateIp":%q,"subnetCidrBlock":%q%s}`, n.mac, n.ip(), n.address.Masked(), more)
}

func TestOracleVNICWithOnlyIPv6(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "oracle", first, second)
	m.lease(first, second.with("fd20::5/64"), second.with("fd20::6/64"))
	for _, noIPv4 := range []string{"", `"subnetCidrBlock":"<null>",`, `"privateIp":null,`, `"privateIp":"",`} {
		m.serve(oracle(vnic(first, ""),
			fmt.Sprintf(`{"macAddr":%q,%s"ipv6Addresses":["fd20::5","fd20::6"]}`, second.mac, noIPv4)))
		m.try().finds(first.ip())
	}
	m.try("PRIVATE_CIDR=fd20::/64").finds("fd20::5")
	m.try("DECLARED_IP=fd20::6").finds("fd20::6")
}

func TestOracleVLANIsLeftToTheUser(t *testing.T) {
	t.Parallel()
	const choice = "PRIVATE_CIDR=172.30.0.0/24"
	m := newMachine(t, "oracle", first)
	m.lease(first)
	m.serve(oracle(vnic(first, `,"nicIndex":0,"vlanTag":0`), vnic(second, `,"nicIndex":0,"vlanTag":7`)))
	m.try("PRIVATE_CIDR=10.20.0.0/20").finds(first.ip())
	m.try(choice).fails(second.ip(), "VLAN", "your own Butane")
	m.attach(second)
	m.lease(second)
	m.try(choice).finds(second.ip())

	for _, untagged := range []string{`,"nicIndex":1,"vlanTag":0`, `,"vlanTag":7`} {
		m.IP("addr flush dev eth2")
		m.serve(oracle(vnic(first, ""), vnic(second, untagged)))
		m.try(choice).finds(second.ip())
	}
}

// openstack has DHCP on the first link, which is named a, and a second link named b.
func openstack(moreLinks, moreNetworks string) http.Handler {
	return pages{
		"/latest/meta-data/local-ipv4": first.ip(),
		"/openstack/2018-08-27/network_data.json": fmt.Sprintf(`{"links":[
			{"id":"a","type":"ovs","mtu":null,"ethernet_mac_address":%q},
			{"id":"b","type":"phy","mtu":1442,"ethernet_mac_address":%q}%s],
			"networks":[{"link":"a","type":"ipv4_dhcp"}%s]}`, first.mac, second.mac, moreLinks, moreNetworks),
	}
}

func TestOpenStackPortWithOnlyIPv6(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "openstack", first, second)
	m.lease(first, second.with("fd20::5/64"))
	for _, network := range []string{
		`"ipv6_dhcpv6-stateless"`, `"ipv6_slaac"`, `"ipv6","ip_address":"fd20:0::5","netmask":"ffff:ffff:ffff:ffff::"`,
	} {
		m.serve(openstack("", `,{"link":"b","type":`+network+`}`))
		m.try().finds(first.ip())
		m.try("PRIVATE_CIDR=fd20::/64").finds("fd20::5")
	}
}

func TestOpenStackPortWithoutDHCP(t *testing.T) {
	t.Parallel()
	const choice = "PRIVATE_CIDR=172.30.0.0/16"
	m := newMachine(t, "openstack", first, second)
	m.lease(first)
	for _, address := range []string{`"172.30.0.11","netmask":"255.255.255.0"`, `"172.30.0.11/24"`} {
		m.IP("addr flush dev eth2")
		m.serve(openstack("", `,{"link":"b","type":"ipv4","ip_address":`+address+`}`))
		m.forgetAddress()
		m.try().fails("several")
		m.try("PRIVATE_CIDR=10.20.0.0/20").finds(first.ip())
		equal(t, "eth2 before it is chosen", m.addresses("eth2"), "")
		m.try(choice).finds(second.ip())
		equal(t, "eth2", m.addresses("eth2")+" "+m.mtu("eth2"), "172.30.0.11/24 1442")
	}
	m.lease(second.with("172.30.0.99/32"))
	m.try(choice).finds(second.ip())
	m.IP("addr del 172.30.0.11/24 dev eth2")
	m.try(choice).finds("172.30.0.99")
}

func TestOpenStackBondsAndVLANsAreFoundButNotMade(t *testing.T) {
	t.Parallel()
	const choice = "PRIVATE_CIDR=172.30.0.0/16"
	links := fmt.Sprintf(`,{"id":"bond","type":"bond","bond_links":["b"],"ethernet_mac_address":%[1]q},
		{"id":"vlan","type":"vlan","vlan_link":"bond","vlan_id":20,"vlan_mac_address":%[1]q}`, second.mac)
	// The script tells the kinds apart only by their MAC, so any second interface that has it will do.
	stacked := nic{name: "bond0", mac: second.mac, address: second.address}
	m := newMachine(t, "openstack", first, second, stacked)
	m.lease(first)
	for _, link := range []string{"bond", "vlan"} {
		for _, network := range []string{`"ipv4_dhcp"`, `"ipv4","ip_address":"172.30.0.11","netmask":"255.255.255.0"`} {
			m.IP("addr flush dev bond0")
			m.serve(openstack(links, fmt.Sprintf(`,{"link":%q,"type":%s}`, link, network)))
			m.try().fails()
			m.try(choice).fails()
			equal(t, "the port", m.addresses("eth2"), "")
			m.lease(stacked)
			m.try(choice).finds(second.ip())
			m.try("PRIVATE_INTERFACE=bond0").finds(second.ip())
		}
	}
}

func TestVultrFallbackLeaseIsNoPrivateAddress(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "vultr", first)
	m.serve(pages{"/v1.json": fmt.Sprintf(`{"interfaces":[
		{"mac":%q,"network-type":"evpn","ipv4":{"address":"dhcp","netmask":"","gateway":""}},
		{"mac":%q,"network-type":"private","ipv4":{"address":"","netmask":""}}]}`, first.mac, second.mac)})
	m.lease(first.with("100.64.0.7/24"))
	m.try().fails("100.64.0.7", "outside the VPC")
	m.try("PRIVATE_INTERFACE=eth1").fails("outside the VPC")
	m.try("PRIVATE_CIDR=100.64.0.0/24").finds("100.64.0.7")
	m.lease(first)
	m.try().finds(first.ip())
}
