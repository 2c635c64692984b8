package spec

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/scalar"
)

// maxInterfaceName is the kernel's limit.
const maxInterfaceName = 15

var formatInterface = matching(`[A-Za-z0-9_][A-Za-z0-9_.-]{0,14}`, "an interface name",
	"write one such as eth1, of at most 15 characters")

func formatBondPort(text string) (string, *scalar.Error) {
	if mac, err := formatMAC(text); err == nil {
		return mac, nil
	}
	if _, err := formatInterface(text); err != nil {
		return "", scalar.Invalid(text, "an interface name or a MAC address", "write one such as eno1 or 52:54:00:aa:00:11")
	}
	return text, nil
}

// IsMAC tells the two kinds of [Bond.Interfaces] apart.
func IsMAC(port string) bool {
	_, err := net.ParseMAC(port)
	return err == nil && strings.Contains(port, ":")
}

// BondName is the name of the member's bond, if it has one.
func (m Member) BondName() string { return cmp.Or(m.VLANParent, m.Interface) }

// checkInterfaces works out each member's bond and VLAN, and the name of the interface that gets its address.
func (r *reader) checkInterfaces() {
	macs := firstUses{}
	for _, m := range r.Members {
		macs[m.MAC] = m.Name
	}
	for i := range r.Members {
		m := &r.Members[i]
		if r.Network.Static == nil {
			for _, name := range []string{"bond", "subnet", "gateway", "vlan"} {
				if field := memberField(i, name); r.Has(field) && r.IsValid("network.static") {
					r.Fail(field, "needs network.static", "add network.static, and each member's ip")
				}
			}
			continue
		}
		if !r.IsValid("network.static", "network.interface", memberField(i, "interface"), memberField(i, "bond"),
			memberField(i, "vlan")) {
			continue
		}
		field := r.inheritedField(i, "interface", "network.interface")
		r.checkBond(i, m, macs)
		vlan := r.StaticAddress(*m).VLAN
		if vlan != 0 {
			m.Interface = r.vlanParent(field, m.Interface, r.inheritedField(i, "vlan", "network.static.vlan"), vlan)
		}
		r.checkBase(i, field, m)
		if vlan != 0 {
			m.VLANParent, m.Interface = m.Interface, vlanName(m.Interface, vlan)
		}
		if m.Bond != nil && r.IsValid(field) {
			r.checkOwnPort(i, *m)
		}
	}
}

// checkOwnPort needs the final names, which the file may not spell out.
func (r *reader) checkOwnPort(i int, m Member) {
	for j, port := range m.Bond.Interfaces {
		if port == m.BondName() || port == m.Interface {
			r.Fail(item(r.inheritedField(i, "bond.interfaces", "network.static.bond.interfaces"), j),
				port+" is the bond itself, or the VLAN on it", "list the Ethernet interfaces below it, such as [eno1, eno2]")
		}
	}
}

// inheritedField is the member's own field if the file has it, and otherwise the cluster's.
func (r *reader) inheritedField(i int, own, clusters string) string {
	if r.Has(memberField(i, own)) {
		return memberField(i, own)
	}
	return clusters
}

func (r *reader) checkBond(i int, m *Member, macs firstUses) {
	if m.Bond == nil && r.Network.Static.Bond == nil {
		return
	}
	bond, common := *cmp.Or(m.Bond, &Bond{}), cmp.Or(r.Network.Static.Bond, &Bond{})
	if bond.Mode = cmp.Or(bond.Mode, common.Mode); bond.Mode == "" &&
		r.IsValid("network.static.bond.mode", memberField(i, "bond.mode")) {
		r.Fail(r.inheritedField(i, "bond", "network.static.bond"), "has no mode",
			"add `mode: 802.3ad` if the switch has LACP on these ports, and otherwise `mode: active-backup`")
	}
	field := r.inheritedField(i, "bond.interfaces", "network.static.bond.interfaces")
	if !r.Has(memberField(i, "bond.interfaces")) {
		bond.Interfaces = common.Interfaces
	}
	if n := len(bond.Interfaces); n == 0 || n > member.MaxBondPorts {
		r.Fail(field, fmt.Sprintf("lists %d interfaces", n),
			fmt.Sprintf("list the bond's ports, at most %d, such as [eno1, eno2]", member.MaxBondPorts))
	}
	ports := firstUses{}
	for j, port := range bond.Interfaces {
		r.unique(ports, item(field, j), port)
		if owner, taken := macs[port]; IsMAC(port) && taken && owner != m.Name {
			r.Fail(item(field, j), fmt.Sprintf("%s would be a port of both %s and %s", port, owner, m.Name),
				"give each member MAC addresses of its own, or list the interfaces by name")
		}
		macs[port] = m.Name
	}
	m.Bond = &bond
}

// vlanParent takes the VLAN's number off a name such as bond0.20.
func (r *reader) vlanParent(field, name, vlanField string, vlan int) string {
	parent, number, isVLAN := strings.Cut(name, ".")
	if isVLAN && number != strconv.Itoa(vlan) {
		r.Fail(field, fmt.Sprintf("%s is not on VLAN %d, which %s names", name, vlan, vlanField),
			"write "+parent+", or correct the VLAN")
	}
	return parent
}

func vlanName(parent string, vlan int) string {
	if name := fmt.Sprint(parent, ".", vlan); parent != "" && len(name) <= maxInterfaceName {
		return name
	}
	return fmt.Sprint("vlan", vlan)
}

// checkBase checks the bond or the Ethernet interface at the bottom.
func (r *reader) checkBase(i int, field string, m *Member) {
	isNamed := func(pattern string) bool { return regexp.MustCompile(`^(` + pattern + `)$`).MatchString(m.Interface) }
	switch {
	case m.Bond != nil && m.Interface == "":
		m.Interface = "bond0"
	case m.Bond != nil && (slices.Contains(m.Bond.Interfaces, m.Interface) || isNamed(`(en|eth).*|.*\..*`)):
		r.Fail(field, "names the bond when there is one, and "+m.Interface+" looks like another kind of interface",
			"delete the line, and the bond is bond0; its ports go in bond.interfaces, and a VLAN in network.static.vlan")
	case m.Bond != nil: // any other name will do for a bond
	case m.Interface == "" && m.MAC == "" && r.IsValid(memberField(i, "mac")):
		r.Fail(memberField(i, "interface"), "the interface for the static address cannot be determined",
			"set network.interface, or this member's interface or mac")
	case isNamed(`.+\.[0-9]+|(vlan|bond|team)[0-9]+`):
		cause := m.Interface + " looks like a bond or a VLAN, and network.static would set it up as plain Ethernet"
		const hint = "describe it with network.static.bond and network.static.vlan"
		if len(r.Butane)+len(m.Butane) > 0 {
			r.Warn(field, cause, hint+", unless your Butane files create it")
		} else {
			r.Fail(field, cause, hint)
		}
	}
}
