package cloud

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
)

func akamai(w http.ResponseWriter, r *http.Request, m Machine) {
	type nic struct {
		Purpose string       `json:"purpose"`
		Address netip.Prefix `json:"ipam_address,omitzero"`
	}
	var reply struct {
		Interfaces []nic `json:"interfaces"`
	}
	for _, i := range m.Interfaces {
		n := nic{Purpose: "public"}
		if i.Private {
			n = nic{"vlan", i.ipv4()}
		}
		reply.Interfaces = append(reply.Interfaces, n)
	}
	pages{"/v1/network": asJSON(reply)}.serveWithToken(w, r, "/v1/token", "Metadata-Token-Expiry-Seconds", "Metadata-Token")
}

func aws(w http.ResponseWriter, r *http.Request, m Machine) {
	const macs = "/latest/meta-data/network/interfaces/macs/"
	p := pages{}
	for position, i := range m.private() {
		if position == 0 {
			p.addAddress("/latest/meta-data/local-ipv4", i.ipv4())
			p.addAddress("/latest/meta-data/ipv6", i.ipv6())
		}
		p[macs] += i.MAC + "/\n"
		p.addAddress(macs+i.MAC+"/local-ipv4s", i.ipv4())
		p.addAddress(macs+i.MAC+"/ipv6s", i.ipv6())
	}
	p.serveWithToken(w, r, "/latest/api/token", "X-aws-ec2-metadata-token-ttl-seconds", "X-aws-ec2-metadata-token")
}

func azure(w http.ResponseWriter, r *http.Request, m Machine) {
	type address struct {
		Private netip.Addr `json:"privateIpAddress"`
	}
	type family struct {
		Addresses []address `json:"ipAddress"`
	}
	type nic struct {
		IPv4 family `json:"ipv4"`
		IPv6 family `json:"ipv6"`
		MAC  string `json:"macAddress"`
	}
	familyOf := func(p netip.Prefix) family {
		if !p.IsValid() {
			return family{[]address{}}
		}
		return family{[]address{{p.Addr()}}}
	}
	reply := []nic{}
	for _, i := range m.private() {
		reply = append(reply, nic{familyOf(i.ipv4()), familyOf(i.ipv6()), strings.ToUpper(strings.ReplaceAll(i.MAC, ":", ""))})
	}
	pages{"/metadata/instance/network/interface": asJSON(reply)}.serveWithHeader(w, r, "Metadata", "true")
}

func digitalOcean(w http.ResponseWriter, r *http.Request, m Machine) {
	type address struct {
		Address netip.Addr `json:"ip_address"`
		Netmask string     `json:"netmask"`
	}
	type nic struct {
		MAC  string  `json:"mac"`
		Type string  `json:"type"`
		IPv4 address `json:"ipv4"`
	}
	reply := struct {
		Interfaces map[string][]nic `json:"interfaces"`
	}{map[string][]nic{}}
	for _, i := range m.Interfaces {
		if ipv4 := i.ipv4(); ipv4.IsValid() {
			reply.Interfaces[i.kind()] = append(reply.Interfaces[i.kind()], nic{i.MAC, i.kind(), address{ipv4.Addr(), netmask(ipv4)}})
		}
	}
	pages{"/metadata/v1.json": asJSON(reply)}.serve(w, r)
}

func gcp(w http.ResponseWriter, r *http.Request, m Machine) {
	p := pages{}
	for position, i := range m.private() {
		path := fmt.Sprint("/computeMetadata/v1/instance/network-interfaces/", position)
		p.addAddress(path+"/ip", i.ipv4())
		p.addAddress(path+"/ipv6s", i.ipv6())
	}
	w.Header().Set("Metadata-Flavor", "Google")
	p.serveWithHeader(w, r, "Metadata-Flavor", "Google")
}

func hetzner(w http.ResponseWriter, r *http.Request, m Machine) {
	var list strings.Builder
	for position, i := range m.private() {
		if ipv4 := i.ipv4(); ipv4.IsValid() {
			fmt.Fprintf(&list, "- ip: %s\n  alias_ips: []\n  interface_num: %d\n  mac_address: %s\n  subnet: %s\n",
				ipv4.Addr(), position+1, i.MAC, ipv4.Masked())
		}
	}
	pages{"/hetzner/v1/metadata/private-networks": cmp.Or(list.String(), "[]\n")}.serve(w, r)
}

func openStack(w http.ResponseWriter, r *http.Request, m Machine) {
	type link struct {
		ID   string `json:"id"`
		Type string `json:"type"`
		MAC  string `json:"ethernet_mac_address"`
	}
	type network struct {
		Link    string     `json:"link"`
		Type    string     `json:"type"`
		Address netip.Addr `json:"ip_address,omitzero"`
		Netmask string     `json:"netmask,omitempty"`
	}
	reply := struct {
		Links    []link    `json:"links"`
		Networks []network `json:"networks"`
	}{[]link{}, []network{}}
	// The page is there, and empty, on a machine without IPv4.
	const localIPv4 = "/latest/meta-data/local-ipv4"
	p := pages{localIPv4: ""}
	for position, i := range m.private() {
		if position == 0 {
			p.addAddress(localIPv4, i.ipv4())
		}
		id := fmt.Sprint("tap", position)
		reply.Links = append(reply.Links, link{id, "ovs", i.MAC})
		for _, address := range i.Addresses {
			static, leased := "ipv4", "ipv4_dhcp"
			if address.Addr().Is6() {
				static, leased = "ipv6", "ipv6_dhcpv6-stateful"
			}
			n := network{id, static, address.Addr(), netmask(address)}
			if i.DHCP {
				n = network{Link: id, Type: leased}
			}
			reply.Networks = append(reply.Networks, n)
		}
	}
	p["/openstack/2018-08-27/network_data.json"] = asJSON(reply)
	p.serve(w, r)
}

func oracle(w http.ResponseWriter, r *http.Request, m Machine) {
	type vnic struct {
		MAC    string       `json:"macAddr"`
		IPv4   netip.Addr   `json:"privateIp,omitzero"`
		Subnet netip.Prefix `json:"subnetCidrBlock,omitzero"`
		IPv6   []netip.Addr `json:"ipv6Addresses,omitempty"`
	}
	reply := []vnic{}
	for _, i := range m.private() {
		v := vnic{MAC: strings.ToUpper(i.MAC), IPv4: i.ipv4().Addr(), Subnet: i.ipv4().Masked()}
		if i.ipv6().IsValid() {
			v.IPv6 = []netip.Addr{i.ipv6().Addr()}
		}
		reply = append(reply, v)
	}
	pages{"/opc/v2/vnics/": asJSON(reply)}.serveWithHeader(w, r, "Authorization", "Bearer Oracle")
}

func scaleway(w http.ResponseWriter, r *http.Request, m Machine) {
	type nic struct {
		MAC string `json:"mac_address"`
	}
	reply := struct {
		NICs []nic `json:"private_nics"`
	}{[]nic{}}
	for _, i := range m.private() {
		reply.NICs = append(reply.NICs, nic{i.MAC})
	}
	pages{"/conf": asJSON(reply)}.serve(w, r)
}

func upCloud(w http.ResponseWriter, r *http.Request, m Machine) {
	type address struct {
		Address  netip.Addr   `json:"address"`
		Family   string       `json:"family"`
		Network  netip.Prefix `json:"network"`
		DHCP     bool         `json:"dhcp"`
		Floating bool         `json:"floating"`
	}
	type nic struct {
		MAC       string    `json:"mac"`
		Type      string    `json:"type"`
		Addresses []address `json:"ip_addresses"`
	}
	var reply struct {
		Network struct {
			Interfaces []nic `json:"interfaces"`
		} `json:"network"`
	}
	for _, i := range m.Interfaces {
		n := nic{MAC: i.MAC, Type: i.kind()}
		for _, a := range i.Addresses {
			family := "IPv4"
			if a.Addr().Is6() {
				family = "IPv6"
			}
			n.Addresses = append(n.Addresses, address{Address: a.Addr(), Family: family, Network: a.Masked(), DHCP: i.DHCP})
		}
		reply.Network.Interfaces = append(reply.Network.Interfaces, n)
	}
	pages{"/metadata/v1.json": asJSON(reply)}.serve(w, r)
}

func vultr(w http.ResponseWriter, r *http.Request, m Machine) {
	type address struct {
		Address netip.Addr `json:"address"`
		Netmask string     `json:"netmask"`
	}
	type nic struct {
		MAC  string  `json:"mac"`
		Type string  `json:"network-type"`
		IPv4 address `json:"ipv4"`
	}
	var reply struct {
		Interfaces []nic `json:"interfaces"`
	}
	for _, i := range m.Interfaces {
		reply.Interfaces = append(reply.Interfaces, nic{i.MAC, i.kind(), address{i.ipv4().Addr(), netmask(i.ipv4())}})
	}
	pages{"/v1.json": asJSON(reply)}.serve(w, r)
}
