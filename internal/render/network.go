package render

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/render/butane"
	"github.com/etcdgen/etcdgen/internal/spec"
)

func (r *Renderer) staticNetworkFile(m spec.Member) butane.File {
	static := *r.cluster.Network.Static
	address := netip.PrefixFrom(m.IP, r.cluster.Network.CIDR.Bits())
	if r.cluster.OS == spec.Flatcar {
		return plainFile(member.NetworkdConfig, networkdConfig(m, address, static))
	}
	// NetworkManager ignores a profile that others can read.
	return butane.File{Path: member.NetworkManagerProfile, Mode: 0o600, Content: networkManagerProfile(m, address, static)}
}

// iniFile builds the format that NetworkManager and systemd share.
type iniFile struct{ strings.Builder }

func (f *iniFile) line(format string, args ...any) { fmt.Fprintf(f, format+"\n", args...) }

func (f *iniFile) lineIf(condition bool, format string, args ...any) {
	if condition {
		f.line(format, args...)
	}
}

func networkdConfig(m spec.Member, address netip.Prefix, static spec.Static) string {
	var f iniFile
	f.line("[Match]")
	f.lineIf(m.Interface != "", "Name=%s", m.Interface)
	f.lineIf(m.Interface == "", "MACAddress=%s", m.MAC)
	f.lineIf(static.MTU != 0, "\n[Link]\nMTUBytes=%d", static.MTU)
	f.line("\n[Network]\nAddress=%s", address)
	f.lineIf(static.Gateway.IsValid(), "Gateway=%s", static.Gateway)
	// An autoconfigured address would become the source of traffic to the peers.
	f.lineIf(m.IP.Is6(), "IPv6AcceptRA=no")
	for _, server := range static.Nameservers {
		f.line("DNS=%s", server)
	}
	return f.String()
}

func networkManagerProfile(m spec.Member, address netip.Prefix, static spec.Static) string {
	family, other := "ipv4", "ipv6"
	if m.IP.Is6() {
		family, other = other, family
	}
	var f iniFile
	f.line("[connection]\nid=etcd-private\ntype=ethernet\nautoconnect-priority=100")
	f.lineIf(m.Interface != "", "interface-name=%s", m.Interface)
	f.line("\n[ethernet]")
	f.lineIf(m.Interface == "", "mac-address=%s", m.MAC)
	f.lineIf(static.MTU != 0, "mtu=%d", static.MTU)
	f.line("\n[%s]\nmethod=manual\nmay-fail=false\naddress1=%s", family, address)
	f.lineIf(static.Gateway.IsValid(), "gateway=%s", static.Gateway)
	servers := ""
	for _, server := range static.Nameservers {
		servers += server.String() + ";"
	}
	f.lineIf(servers != "", "dns=%s", servers)
	f.line("\n[%s]\nmethod=disabled", other)
	return f.String()
}
