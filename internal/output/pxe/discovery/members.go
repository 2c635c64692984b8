package discovery

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/yamltext"
)

// Members is a block that replaces the members of the cluster file. It keeps all that the
// file says of them. The machines go to those that have no MAC, and the rest are added.
// With pinAddresses, a member without an ip gets the address that its machine has.
func Members(c *spec.Cluster, machines []Machine, pinAddresses bool) []byte {
	list := &yaml.Node{Kind: yaml.SequenceNode, Content: c.MemberNodes()}
	members, places := slices.Clone(c.Members), match(c.Members, machines)
	for i, machine := range machines {
		next, matched := places[i]
		if !matched {
			next = len(members)
			members = append(members, spec.Member{Name: freeName(members), DataDisk: c.DataDisk})
			list.Content = append(list.Content, &yaml.Node{Kind: yaml.MappingNode})
			set(list.Content[next], "name", members[next].Name, "")
		}
		m, node := &members[next], list.Content[next]
		m.MAC, node.Style = machine.MAC, 0
		isFree := !slices.ContainsFunc(members, func(other spec.Member) bool { return other.IP == machine.Address })
		isPrivate := c.Network.CIDR.Contains(machine.Address) || !c.Network.CIDR.IsValid() && machine.Address.IsPrivate()
		if pinAddresses && !m.IP.IsValid() && isFree && isPrivate {
			m.IP = machine.Address
			set(node, "ip", m.IP.String(), "")
		}
		set(node, "mac", machine.MAC, "").Style = yaml.DoubleQuotedStyle
		chosen := setDisks(node, c, *m, machine)
		node.HeadComment = strings.TrimSpace(node.HeadComment + "\n" + machine.describe(chosen))
	}
	root := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{{Kind: yaml.ScalarNode, Value: "members"}, list}}
	return yamltext.Encode("", root)
}

// match maps machines to members without a MAC, both by index. A machine goes to the member whose
// address it has, or else to one in whose subnet it is, or else to the first that is not in another rack.
func match(members []spec.Member, machines []Machine) map[int]int {
	inSubnet := func(m spec.Member, a netip.Addr) bool { return m.Subnet.Contains(a) }
	places, taken := map[int]int{}, map[int]bool{}
	for _, fits := range []func(spec.Member, netip.Addr) bool{
		func(m spec.Member, a netip.Addr) bool { return m.IP == a },
		inSubnet,
		func(_ spec.Member, a netip.Addr) bool {
			return !slices.ContainsFunc(members, func(m spec.Member) bool { return inSubnet(m, a) })
		},
	} {
		for i, machine := range machines {
			for j, m := range members {
				if _, placed := places[i]; !placed && !taken[j] && m.MAC == "" && fits(m, machine.Address) {
					places[i], taken[j] = j, true
				}
			}
		}
	}
	return places
}

func freeName(members []spec.Member) string {
	for number := len(members) + 1; ; number++ {
		name := fmt.Sprint("etcd-", number)
		if !slices.ContainsFunc(members, func(m spec.Member) bool { return m.Name == name }) {
			return name
		}
	}
}

// setDisks names the disks that m needs, and returns their paths.
func setDisks(node *yaml.Node, c *spec.Cluster, m spec.Member, machine Machine) []string {
	// A file that names no disk at all is taken to install.
	hasDataDisk := func(m spec.Member) bool { return m.DataDisk != "" }
	isLive := c.InstallDisk(m) == "" && c.LiveBoot() && (c.DataDisk != "" || slices.ContainsFunc(c.Members, hasDataDisk))
	var system, data string
	if !isLive {
		system = setDisk(node, "installDisk", c.InstallDisk(m), m.DataDisk, machine)
	}
	if (isLive || hasDataDisk(m)) && !isVolume(m.DataDisk) {
		data = setDisk(node, "dataDisk", m.DataDisk, system, machine)
	}
	return []string{system, data}
}

// setDisk keeps the disk that the file names if the machine has it, and otherwise suggests another than taken.
func setDisk(node *yaml.Node, field, named, taken string, machine Machine) string {
	d, ok := suggest(machine.disks, taken)
	note := ""
	if i := slices.IndexFunc(machine.disks, func(d disk) bool { return d.is(named) }); i >= 0 {
		d, ok = machine.disks[i], true
	} else if named != "" {
		note = "; the machine has no " + named
	}
	if !ok {
		node.HeadComment = strings.TrimSpace(node.HeadComment + "\n# no disk was found for " + field + note)
		return ""
	}
	set(node, field, d.path(), "# "+d.String()+note)
	return d.path()
}

// set gives a field of a mapping a new value, and returns that.
func set(mapping *yaml.Node, key, value, comment string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value, LineComment: comment}
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			mapping.Content[i+1] = node
			return node
		}
	}
	mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, node)
	return node
}

// describe is the comment above a member.
func (m Machine) describe(chosenDisks []string) string {
	title := cmp.Or(strings.TrimSpace(m.vendor+" "+m.product), "A machine")
	if m.serial != "" {
		title += ", serial " + m.serial
	}
	lines := []string{title + ", now at " + m.Address.String()}
	for _, i := range m.interfaces {
		lines = append(lines, "  interface "+i.name+": "+i.mac)
	}
	for _, d := range m.disks {
		if !slices.Contains(chosenDisks, d.path()) {
			lines = append(lines, "  other disk "+d.path()+": "+d.String())
		}
	}
	return "# " + strings.Join(lines, "\n# ")
}
