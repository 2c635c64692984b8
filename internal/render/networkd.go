package render

import (
	"fmt"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

func (n staticNetwork) networkdFiles() []butane.File {
	files := []butane.File{plainFile(member.NetworkdConfig, n.networkdPrivate())}
	if n.VLAN != 0 {
		files = append(files, plainFile(member.NetworkdParent, n.networkdParent()), plainFile(member.NetworkdVLAN,
			fmt.Sprintf("[NetDev]\nName=%s\nKind=vlan\n\n[VLAN]\nId=%d\n", n.member.Interface, n.VLAN)))
	}
	if n.Bond == nil {
		return files
	}
	files = append(files, plainFile(member.NetworkdBond,
		fmt.Sprintf("[NetDev]\nName=%s\nKind=bond\n\n[Bond]\nMode=%s\nMIIMonitorSec=%dms\n",
			n.member.BondName(), n.Bond.Mode, linkCheckMilliseconds)))
	for i, port := range n.Bond.Interfaces {
		var f iniFile
		f.networkdMatch(port)
		f.line("\n[Link]\nRequiredForOnline=no\n\n[Network]\nBond=%s", n.member.BondName())
		files = append(files, plainFile(member.NetworkdPort(i+1), f.String()))
	}
	return files
}

// networkdMatch goes by the permanent address, since a bond and a VLAN share the current one.
func (f *iniFile) networkdMatch(nameOrMAC string) {
	f.line("[Match]")
	f.lineIf(spec.IsMAC(nameOrMAC), "PermanentMACAddress=%s", nameOrMAC)
	f.lineIf(!spec.IsMAC(nameOrMAC), "Name=%s", nameOrMAC)
}

func (n staticNetwork) networkdPrivate() string {
	m := n.member
	var f iniFile
	f.line("[Match]")
	f.lineIf(m.Interface != "", "Name=%s", m.Interface)
	f.lineIf(m.Interface == "", "MACAddress=%s", m.MAC)
	f.lineIf(n.MTU != 0, "\n[Link]\nMTUBytes=%d", n.MTU)
	f.line("\n[Network]\nAddress=%s", n.address)
	f.lineIf(n.Gateway.IsValid(), "Gateway=%s", n.Gateway)
	// An autoconfigured address would become the source of traffic to the peers.
	f.lineIf(m.IP.Is6(), "IPv6AcceptRA=no")
	for _, server := range n.Nameservers {
		f.line("DNS=%s", server)
	}
	f.lineIf(n.routed.IsValid(), "\n[Route]\nDestination=%s\nGateway=%s\nPreferredSource=%s", n.routed, n.Gateway, m.IP)
	return f.String()
}

// networkdParent leaves the untagged network on DHCP, as it is on a stock system.
func (n staticNetwork) networkdParent() string {
	var f iniFile
	f.networkdMatch(n.parent())
	f.line("\n[Link]\nRequiredForOnline=no")
	f.lineIf(n.MTU != 0, "MTUBytes=%d", n.parentMTU())
	f.line("\n[Network]\nVLAN=%s\nDHCP=yes", n.member.Interface)
	return f.String()
}
