package render

import (
	"fmt"
	"math"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

func (n staticNetwork) networkManagerFiles() []butane.File {
	// NetworkManager ignores a profile that others can read.
	profile := func(path string, f *iniFile) butane.File {
		return butane.File{Path: path, Mode: 0o600, Content: f.String()}
	}
	files := []butane.File{profile(member.NetworkManagerProfile, n.privateProfile())}
	if n.VLAN != 0 {
		files = append(files, profile(member.NetworkManagerParent, n.parentProfile()))
	}
	if n.Bond != nil {
		for i, port := range n.Bond.Interfaces {
			var f iniFile
			// The newer names of these two keys need NetworkManager 1.46.
			f.ethernetProfile(fmt.Sprint("port-", i+1), port, 0, "master="+n.member.BondName(), "slave-type=bond")
			files = append(files, profile(member.NetworkManagerPort(i+1), &f))
		}
	}
	return files
}

func (f *iniFile) connection(id, kind string) {
	f.line("[connection]\nid=etcd-%s\ntype=%s\nautoconnect-priority=100", id, kind)
}

func (f *iniFile) ethernetProfile(id, nameOrMAC string, mtu int, more ...string) {
	f.connection(id, "ethernet")
	f.lineIf(!spec.IsMAC(nameOrMAC), "interface-name=%s", nameOrMAC)
	for _, setting := range more {
		f.line("%s", setting)
	}
	f.line("\n[ethernet]")
	f.lineIf(spec.IsMAC(nameOrMAC), "mac-address=%s", nameOrMAC)
	f.lineIf(mtu != 0, "mtu=%d", mtu)
}

// baseProfile begins the profile of the bond, or else of the Ethernet interface.
func (n staticNetwork) baseProfile(id string, mtu int) *iniFile {
	var f iniFile
	if n.Bond == nil {
		f.ethernetProfile(id, n.parent(), mtu)
		return &f
	}
	f.connection(id, "bond")
	f.line("interface-name=%s\nautoconnect-slaves=1", n.member.BondName())
	f.line("\n[bond]\nmode=%s\nmiimon=%d", n.Bond.Mode, linkCheckMilliseconds)
	f.lineIf(mtu != 0, "\n[ethernet]\nmtu=%d", mtu)
	return &f
}

func (n staticNetwork) vlanProfile() *iniFile {
	var f iniFile
	f.connection("private", "vlan")
	f.line("interface-name=%s\n\n[vlan]\nid=%d", n.member.Interface, n.VLAN)
	byMAC := spec.IsMAC(n.parent())
	f.lineIf(!byMAC, "parent=%s", n.parent())
	f.lineIf(byMAC || n.MTU != 0, "\n[ethernet]")
	f.lineIf(byMAC, "mac-address=%s", n.parent())
	f.lineIf(n.MTU != 0, "mtu=%d", n.MTU)
	return &f
}

func (n staticNetwork) privateProfile() *iniFile {
	family, other := "ipv4", "ipv6"
	if n.member.IP.Is6() {
		family, other = other, family
	}
	f := n.baseProfile("private", n.MTU)
	if n.VLAN != 0 {
		f = n.vlanProfile()
	}
	f.line("\n[%s]\nmethod=manual\nmay-fail=false\naddress1=%s", family, n.address)
	f.lineIf(n.Gateway.IsValid(), "gateway=%s", n.Gateway)
	f.lineIf(n.routed.IsValid(), "route1=%s,%s\nroute1_options=src=%s", n.routed, n.Gateway, n.member.IP)
	// By default a route from DHCP on Ethernet, at 100, would win over a bond's or a VLAN's.
	f.lineIf(n.Gateway.IsValid() && (n.Bond != nil || n.VLAN != 0), "route-metric=50")
	servers := ""
	for _, server := range n.Nameservers {
		servers += server.String() + ";"
	}
	f.lineIf(servers != "", "dns=%s", servers)
	f.line("\n[%s]\nmethod=disabled", other)
	return f
}

// parentProfile leaves the untagged network on DHCP, as it is on a stock system. Without
// a server the profile must not fail, since that would take the VLAN down: so DHCP never
// times out, and a link-local address is enough.
func (n staticNetwork) parentProfile() *iniFile {
	f := n.baseProfile("parent", n.parentMTU())
	f.line("\n[ipv4]\nmethod=auto\ndhcp-timeout=%d\n\n[ipv6]\nmethod=link-local", math.MaxInt32)
	return f
}
