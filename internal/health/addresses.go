package health

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// ErrNoAddress is why an [Endpoint] that is Unknown gives no answer.
var ErrNoAddress = errors.New("its private address is not known")

// WithFoundAddresses returns the cluster with the addresses that its machines have now.
// For a machine that is out of reach, what the others know is newer than any lock file.
func WithFoundAddresses(c *spec.Cluster, machines map[string]observed.State) *spec.Cluster {
	found := spec.Addresses{}
	for name, machine := range machines {
		if address := machine.NextAddress(); address.IsValid() {
			found[name] = address
		}
	}
	for _, m := range c.Members {
		if found[m.Name].IsValid() {
			continue
		}
		address := KnownAddress(c, m, machines)
		if !address.IsValid() {
			address = m.FoundIP
		}
		// Another machine may have been given the address of one that is gone.
		if !slices.Contains(slices.Collect(maps.Values(found)), address) {
			found[m.Name] = address
		}
	}
	return c.WithAddresses(found)
}

// KnownAddress is the address that the latest apply gave the other machines for m, if it gave one.
func KnownAddress(c *spec.Cluster, m spec.Member, machines map[string]observed.State) (address netip.Addr) {
	var latest observed.State
	for _, other := range c.Members {
		machine := machines[other.Name]
		known := machine.AddressOf(m)
		if known.IsValid() && (!address.IsValid() || machine.Record.AppliedAt.After(latest.Record.AppliedAt)) {
			address, latest = known, machine
		}
	}
	return address
}

// addressFault is that of a member whose address has not reached every machine.
func (a *assessment) addressFault(m spec.Member) (Fault, bool) {
	own, inspected := a.evidence.Machines[m.Name]
	switch {
	case !a.cluster.FindsAddresses() || !inspected:
		return Fault{}, false
	case own.LostAddress:
		cause := fmt.Sprintf("no longer has the address %s, on which etcd listens", own.Address())
		return act(startMember, m.Name, cause, runApply, ", which finds the new one"), true
	case !own.NextAddress().IsValid():
		return advise(investigate, m.Name, "has found no private address", a.seeJournal(m.Name, "etcd-metadata")), true
	}
	for _, other := range a.cluster.Members {
		if machine, ok := a.evidence.Machines[other.Name]; ok && machine.HasData &&
			machine.PeerURL() != "" && machine.AddressOf(m) != m.Address() {
			cause := fmt.Sprintf("is at %s, which %s does not know yet", m.Address(), other.Name)
			return act(startMember, m.Name, cause, runApply, ""), true
		}
	}
	return Fault{}, false
}
