package network

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/trial/cloud"
)

// A Plan says who is on the network, and where. The zero Plan is empty.
type Plan struct {
	Platform string `json:"platform"`
	// Services is the router's IPv4 address that every guest reaches.
	Services netip.Addr `json:"services"`
	// Subnets has the router's address in each subnet, with the subnet's length.
	Subnets []netip.Prefix `json:"subnets"`
	// Aliases are the router's other addresses: the file's gateways and name servers.
	Aliases []netip.Addr `json:"aliases,omitempty"`
	Guests  []Guest      `json:"guests"`
	// Names are all that DNS knows, in lower case and without a final dot.
	Names map[string]netip.Addr `json:"names"`
}

// A Guest is one machine.
type Guest struct {
	Name string `json:"name"`
	// Address is its private address.
	Address netip.Addr `json:"address"`
	// Ports are its network cards.
	Ports []Port `json:"ports"`
}

// Subnet is the one in which it reaches the others without a router.
func (g Guest) Subnet() netip.Prefix {
	for _, port := range g.Ports {
		if port.Link == Private && len(port.Addresses) > 0 {
			return port.Addresses[0].Masked()
		}
	}
	return netip.Prefix{}
}

// Order has the indexes of the ports, in the order in which the guest must find them. The kernel
// names the cards eth0, eth1 and so on, and none can be given a name that another has.
func (g Guest) Order() (order []int) {
	for i := range g.Ports {
		order = append(order, i)
	}
	for place := range order {
		if at := slices.IndexFunc(order, func(i int) bool { return g.Ports[i].Name == fmt.Sprint("eth", place) }); at >= 0 {
			order[place], order[at] = order[at], order[place]
		}
	}
	return order
}

// A Link is a set of ports that reach each other without the router.
type Link string

// The links.
const (
	Public  Link = "public"
	Private Link = "private"
)

// A Port is one network card, and the switch's port for it.
type Port struct {
	MAC string `json:"mac"`
	// Name is what the cluster file calls the interface, if anything.
	Name string `json:"name,omitempty"`
	Link Link   `json:"link"`
	// VLANs are those that the switch carries on this port. 0 stands for frames without a tag.
	VLANs []int `json:"vlans"`
	// Addresses has at most one of each family. Of a bond's ports, only the first has any.
	Addresses []netip.Prefix `json:"addresses,omitempty"`
	// DHCP is false if the guest has to set its addresses itself.
	DHCP bool `json:"dhcp,omitempty"`
	// Uplink is true if its lease has the default route and the name server.
	Uplink bool `json:"uplink,omitempty"`
}

// Guest finds a guest by its name.
func (p Plan) Guest(name string) (Guest, bool) {
	if i := p.indexOf(name); i >= 0 {
		return p.Guests[i], true
	}
	return Guest{}, false
}

func (p Plan) indexOf(name string) int {
	return slices.IndexFunc(p.Guests, func(g Guest) bool { return g.Name == name })
}

// guestAt finds the guest that has an address.
func (p Plan) guestAt(address netip.Addr) (Guest, bool) {
	for _, g := range p.Guests {
		for _, port := range g.Ports {
			if slices.ContainsFunc(port.Addresses, func(own netip.Prefix) bool { return own.Addr() == address }) {
				return g, true
			}
		}
	}
	return Guest{}, false
}

// routerFor is the router's address in the narrowest subnet that has the address. It is invalid if none has.
func (p Plan) routerFor(address netip.Addr) netip.Addr {
	var best netip.Prefix
	for _, subnet := range p.Subnets {
		if subnet.Contains(address) && subnet.Bits() > best.Bits() {
			best = subnet
		}
	}
	return best.Addr()
}

// With returns the plan with each file's members added in turn. It keeps the guests, cards, subnets,
// gateways and VLANs that it had, so that a running cluster can be changed from an earlier file to these.
func (p Plan) With(clusters ...*spec.Cluster) (_ Plan, err error) {
	running, taken := p, p.takenAddresses(clusters)
	for _, c := range clusters {
		if p, err = p.with(c, taken); err == nil {
			err = p.checkChosenAddresses(running, c)
		}
		if err != nil {
			return Plan{}, err
		}
	}
	// Only now, since a later file may be the first to name a card's MAC.
	for number, g := range p.Guests {
		for i, port := range g.Ports {
			if port.MAC == "" {
				g.Ports[i].MAC = fmt.Sprintf("52:54:00:e7:%02x:%02x", number+1, i)
			}
		}
	}
	return p, nil
}

// with chooses only addresses that are not taken, and adds them to that set.
func (p Plan) with(c *spec.Cluster, taken addressSet) (Plan, error) {
	if p.Platform != "" && p.Platform != c.Platform {
		return Plan{}, problem.New(fmt.Sprintf("the trial's machines are on %s, and cannot move to %s", p.Platform, c.Platform),
			"try each platform in a trial of its own")
	}
	p.Platform = c.Platform
	p.Subnets, p.Aliases, p.Guests = slices.Clone(p.Subnets), slices.Clone(p.Aliases), slices.Clone(p.Guests)
	names := map[string]netip.Addr{}
	maps.Copy(names, p.Names)
	p.Names = names

	private, err := p.privateNetwork(c)
	if err != nil {
		return Plan{}, err
	}
	if err := p.addPublicSubnet(private); err != nil {
		return Plan{}, err
	}
	earlier := slices.Clone(p.Subnets)
	p.addAliases(c)
	// The router takes its addresses first, and so has the lowest, as routers do.
	for _, m := range c.Members {
		if err := p.addSubnet(cmp.Or(m.Subnet, private), c.StaticAddress(m).Gateway, taken); err != nil {
			return Plan{}, err
		}
	}
	// A guest may still be in a subnet that the file no longer has, and whose router has made way for a member.
	for _, router := range earlier {
		if err := p.addSubnet(router.Masked(), netip.Addr{}, taken); err != nil {
			return Plan{}, err
		}
	}
	for _, m := range c.Members {
		if err := p.addGuest(c, m, cmp.Or(m.Subnet, private), taken); err != nil {
			return Plan{}, err
		}
	}
	return p, nil
}

// checkChosenAddresses is for an ip that an edit adds, since a running guest keeps the address and the router that were chosen for it.
func (p Plan) checkChosenAddresses(running Plan, c *spec.Cluster) error {
	const hint = "use another address, or start a new trial from the changed file"
	for _, m := range c.Members {
		if running.isLeasedRouter(m.IP) {
			return c.Problem("members", fmt.Sprintf("the guests' router has %s in the trial, which is the ip of %s", m.IP, m.Name), hint)
		}
		if m.IP.IsValid() {
			continue
		}
		g, _ := p.Guest(m.Name)
		if i := slices.IndexFunc(c.Members, func(other spec.Member) bool { return other.IP == g.Address }); i >= 0 {
			return c.Problem("members", fmt.Sprintf("%s has %s in the trial, which is the ip of %s", m.Name, g.Address, c.Members[i].Name), hint)
		}
		if was, runs := running.Guest(m.Name); runs && was.Address != g.Address && !c.Network.CIDR.IsValid() {
			return c.Problem("members", fmt.Sprintf("%s has %s in the trial, which is in another range than the others' addresses", m.Name, was.Address), hint)
		}
	}
	return nil
}

// isLeasedRouter reports whether a guest's default route may lead to the address. In IPv6 it leads to a link-local one.
func (p Plan) isLeasedRouter(address netip.Addr) bool {
	i := slices.IndexFunc(p.Subnets, func(router netip.Prefix) bool { return router.Addr() == address })
	return i >= 0 && address.Is4() && slices.ContainsFunc(p.Guests, func(g Guest) bool {
		return p.Subnets[i].Contains(g.Address) && slices.ContainsFunc(g.Ports, func(port Port) bool { return port.Link == Private && port.Uplink })
	})
}

func (p Plan) publicSubnet() netip.Prefix { return netip.PrefixFrom(p.Services, 24).Masked() }

// addPublicSubnet takes a range that is kept for documentation, which no member's script takes for a private one.
func (p *Plan) addPublicSubnet(private netip.Prefix) error {
	for _, text := range []string{"192.0.2.1/24", "198.51.100.1/24", "203.0.113.1/24"} {
		if public := netip.MustParsePrefix(text); !p.Services.IsValid() && !public.Overlaps(private) {
			p.Services, p.Subnets = public.Addr(), append(p.Subnets, public)
		}
	}
	if public := p.publicSubnet(); public.Overlaps(private) {
		return problem.New(fmt.Sprintf("%s overlaps the trial's public network %s", private, public),
			"use another network.cidr")
	}
	return nil
}

// aliasesOf has the file's gateways and name servers.
func aliasesOf(c *spec.Cluster) (aliases []netip.Addr) {
	if static := c.Network.Static; static != nil {
		aliases = append(aliases, static.Nameservers...)
	}
	for _, m := range c.Members {
		aliases = append(aliases, c.StaticAddress(m).Gateway)
	}
	return aliases
}

// addAliases gives the router those of the file, and takes from it what is now a member's.
func (p *Plan) addAliases(c *spec.Cluster) {
	p.Aliases = append(p.Aliases, aliasesOf(c)...)
	members := map[netip.Addr]bool{}
	for _, m := range c.Members {
		members[m.IP] = true
	}
	p.Subnets = slices.DeleteFunc(p.Subnets, func(router netip.Prefix) bool { return members[router.Addr()] })
	p.Aliases = slices.DeleteFunc(p.Aliases, func(alias netip.Addr) bool {
		return members[alias] || !alias.IsGlobalUnicast() && !alias.IsLinkLocalUnicast()
	})
	slices.SortFunc(p.Aliases, netip.Addr.Compare)
	p.Aliases = slices.Compact(p.Aliases)
}

// takenAddresses are those that the plan has, or that any of the files names.
func (p Plan) takenAddresses(clusters []*spec.Cluster) addressSet {
	taken := addressSet{}
	for _, router := range p.Subnets {
		taken[router.Addr()] = true
	}
	for _, alias := range p.Aliases {
		taken[alias] = true
	}
	for _, g := range p.Guests {
		taken[g.Address] = true
	}
	for _, c := range clusters {
		for _, m := range c.Members {
			taken[m.IP] = true
		}
		for _, alias := range aliasesOf(c) {
			taken[alias] = true
		}
	}
	return taken
}

func (p *Plan) addSubnet(subnet netip.Prefix, gateway netip.Addr, taken addressSet) (err error) {
	if slices.ContainsFunc(p.Subnets, func(router netip.Prefix) bool { return router.Masked() == subnet }) {
		return nil
	}
	if !subnet.Contains(gateway) {
		if gateway, err = taken.takeFrom(subnet); err != nil {
			return err
		}
	}
	p.Subnets = append(p.Subnets, netip.PrefixFrom(gateway, subnet.Bits()))
	return nil
}

func (p *Plan) addGuest(c *spec.Cluster, m spec.Member, subnet netip.Prefix, taken addressSet) (err error) {
	number := p.indexOf(m.Name)
	if number < 0 {
		number, p.Guests = len(p.Guests), append(p.Guests, Guest{Name: m.Name})
	}
	g := &p.Guests[number]
	if g.Address = cmp.Or(m.IP, g.Address); !subnet.Contains(g.Address) {
		if g.Address, err = taken.takeFrom(subnet); err != nil {
			return err
		}
	}
	if c.Network.Static == nil {
		subnet = p.widest(subnet)
	}
	public := p.Services.As4()
	public[3] = byte(11 + number)
	g.Ports = keepCards(g.Ports, portsOf(c, m, netip.PrefixFrom(g.Address, subnet.Bits()),
		netip.PrefixFrom(netip.AddrFrom4(public), 24)))
	if m.Hostname != "" {
		p.Names[m.Hostname] = g.Address
	}
	return nil
}

// widest is the largest subnet around this one that any file has had. A guest keeps the subnet
// that it booted with, and has no private route to a peer outside it.
func (p Plan) widest(subnet netip.Prefix) netip.Prefix {
	for _, router := range p.Subnets {
		if router.Overlaps(subnet) && router.Bits() < subnet.Bits() {
			subnet = router.Masked()
		}
	}
	return subnet
}

// portsOf lays a member's cards out as its platform does. Only those have a MAC that the file gives one.
func portsOf(c *spec.Cluster, m spec.Member, private, public netip.Prefix) []Port {
	layout, isCloud := cloud.LayoutOf(c.Platform)
	isStatic := c.Network.Static != nil
	ports := privatePorts(m, c.StaticAddress(m).VLAN)
	ports[0].Addresses, ports[0].DHCP = []netip.Prefix{private}, !isStatic && (layout.DHCP || !isCloud)

	uplink := Port{Link: Public, VLANs: []int{0}, Addresses: []netip.Prefix{public}, DHCP: true, Uplink: true}
	switch {
	case layout.PublicFirst:
		return slices.Insert(ports, 0, uplink)
	case !isCloud || isStatic:
		// A static network need not have a gateway or a name server, and the image still has to come.
		return append(ports, uplink)
	case private.Addr().Is6():
		// The metadata service has only IPv4.
		ports[0].Addresses = append(ports[0].Addresses, public)
	}
	ports[0].Uplink = true
	return ports
}

func privatePorts(m spec.Member, vlan int) (ports []Port) {
	if m.Bond == nil {
		name := m.Interface
		if vlan != 0 {
			name = m.VLANParent
		}
		return []Port{{MAC: m.MAC, Name: name, Link: Private, VLANs: []int{vlan}}}
	}
	for i, name := range m.Bond.Interfaces {
		port := Port{Name: name, Link: Private, VLANs: []int{vlan}}
		if spec.IsMAC(name) {
			port.MAC, port.Name = name, ""
		} else if i == 0 && !slices.Contains(m.Bond.Interfaces, m.MAC) {
			port.MAC = m.MAC
		}
		ports = append(ports, port)
	}
	return ports
}

// keepCards gives a guest's cards the wanted settings. A card keeps its place and its MAC, and missing ones come last.
func keepCards(cards, wanted []Port) []Port {
	cards = slices.Clone(cards)
	places := placesOf(cards, wanted)
	for i, card := range cards {
		if card.Link == Private && !slices.Contains(places, i) {
			cards[i].Addresses, cards[i].DHCP = nil, false
		}
	}
	for j, port := range wanted {
		if slices.ContainsFunc(cards, func(card Port) bool { return card.MAC == port.MAC }) {
			port.MAC = ""
		}
		i := places[j]
		if i < 0 {
			i, cards = len(cards), append(cards, Port{})
		}
		port.MAC, port.Name = cmp.Or(cards[i].MAC, port.MAC), cmp.Or(port.Name, cards[i].Name)
		port.VLANs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(cards[i].VLANs, port.VLANs))))
		cards[i] = port
	}
	return cards
}

// placesOf finds the card of each wanted port: by its name, or by its MAC, or else the first that is left. It has -1 for none.
func placesOf(cards, wanted []Port) []int {
	places := slices.Repeat([]int{-1}, len(wanted))
	for _, key := range []func(Port) string{
		func(p Port) string { return p.Name }, func(p Port) string { return p.MAC }, func(p Port) string { return string(p.Link) },
	} {
		for j, port := range wanted {
			for i, card := range cards {
				if places[j] < 0 && key(port) != "" && key(port) == key(card) && !slices.Contains(places, i) {
					places[j] = i
				}
			}
		}
	}
	return places
}
