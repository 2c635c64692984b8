package render

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A staticNetwork is one member's part of network.static.
type staticNetwork struct {
	spec.Static
	member  spec.Member
	address netip.Prefix
	// routed is the private network, if the gateway leads to the rest of it. It has a route of its own,
	// because another interface may have the better default route.
	routed netip.Prefix
}

func (r *Renderer) staticNetworkFiles(m spec.Member) []butane.File {
	own := r.cluster.StaticAddress(m)
	n := staticNetwork{Static: *r.cluster.Network.Static, member: m, address: own.Address}
	n.Bond, n.Gateway, n.VLAN = m.Bond, own.Gateway, own.VLAN
	if cidr := r.cluster.Network.CIDR; own.Gateway.IsValid() && own.Address.Masked() != cidr {
		n.routed = cidr
	}
	if r.cluster.OS == spec.Flatcar {
		return n.networkdFiles()
	}
	return n.networkManagerFiles()
}

// parent is the name or the MAC address of the bond or interface at the bottom.
func (n staticNetwork) parent() string {
	if n.VLAN == 0 {
		return cmp.Or(n.member.Interface, n.member.MAC)
	}
	return cmp.Or(n.member.VLANParent, n.member.MAC)
}

// parentMTU has room for the VLAN's, and never lowers that of the untagged network. It is 0 if none is set.
func (n staticNetwork) parentMTU() int {
	const ethernetMTU = 1500
	if n.MTU == 0 {
		return 0
	}
	return max(n.MTU, ethernetMTU)
}

// linkCheckMilliseconds is how often a bond checks its ports. By default it never does,
// and would go on sending into a pulled cable.
const linkCheckMilliseconds = 100

// iniFile builds the format that NetworkManager and systemd share.
type iniFile struct{ strings.Builder }

func (f *iniFile) line(format string, args ...any) { fmt.Fprintf(f, format+"\n", args...) }

func (f *iniFile) lineIf(condition bool, format string, args ...any) {
	if condition {
		f.line(format, args...)
	}
}
