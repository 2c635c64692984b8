package spec

import (
	"net/netip"
	"slices"
)

// Addresses maps members' names to the private addresses that their machines have found.
type Addresses map[string]netip.Addr

// FindsAddresses reports whether the members need each other's addresses, and the file
// lacks some. apply then reads them from the machines, and no machine starts etcd before that.
func (c *Cluster) FindsAddresses() bool {
	return c.Network.NeedsAddresses() && slices.ContainsFunc(c.Members, func(m Member) bool { return !m.IP.IsValid() })
}

// NeedsAddresses reports whether the members find each other without DNS.
func (n Network) NeedsAddresses() bool { return n.HostsFile || n.Advertise == AdvertiseIP }

// WithAddresses returns the cluster with these found addresses in place of any earlier
// ones. It is c itself unless [Cluster.FindsAddresses].
func (c *Cluster) WithAddresses(found Addresses) *Cluster {
	if !c.FindsAddresses() {
		return c
	}
	with := *c
	with.Members = slices.Clone(c.Members)
	for i, m := range with.Members {
		if !m.IP.IsValid() {
			with.Members[i].FoundIP = found[m.Name]
		}
	}
	return &with
}

// FoundAddresses are those that [Cluster.WithAddresses] has set.
func (c *Cluster) FoundAddresses() Addresses {
	found := Addresses{}
	for _, m := range c.Members {
		if m.FoundIP.IsValid() {
			found[m.Name] = m.FoundIP
		}
	}
	return found
}

// Address is the member's private address, declared or found. It is invalid if neither is known.
func (m Member) Address() netip.Addr {
	if m.IP.IsValid() {
		return m.IP
	}
	return m.FoundIP
}

// LacksAddress reports whether the others need m's address, and it has not been found yet.
func (c *Cluster) LacksAddress(m Member) bool {
	return c.Network.NeedsAddresses() && !m.Address().IsValid()
}
