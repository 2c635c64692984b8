package health

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/etcdgen/etcdgen/internal/spec"
)

// ErrNoAddress is why an [Endpoint] that is Unknown gives no answer.
var ErrNoAddress = errors.New("its private address is not known")

// WithFoundAddresses returns the cluster with the addresses that its machines have now.
// For a machine that is out of reach, what the others know is newer than any lock file.
func WithFoundAddresses(c *spec.Cluster, machines map[string]Machine) *spec.Cluster {
	found := spec.Addresses{}
	for name, machine := range machines {
		if address := machine.State.NextAddress(); address.IsValid() {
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
func KnownAddress(c *spec.Cluster, m spec.Member, machines map[string]Machine) (address netip.Addr) {
	var latest Machine
	for _, other := range c.Members {
		machine := machines[other.Name]
		known := machine.State.AddressOf(m)
		if known.IsValid() && (!address.IsValid() || machine.State.Record.AppliedAt.After(latest.State.Record.AppliedAt)) {
			address, latest = known, machine
		}
	}
	return address
}

// addressFault is that of a member whose address has not reached every machine.
func (a *assessment) addressFault(m spec.Member) (Fault, bool) {
	own, inspected := a.evidence.machine(m.Name)
	switch {
	case !a.cluster.FindsAddresses() || !inspected:
		return Fault{}, false
	case own.State.LostAddress:
		cause := fmt.Sprintf("no longer has the address %s, on which etcd listens", own.State.Address())
		return act(startMember, m.Name, cause, runApply, ", which finds the new one"), true
	case !own.State.NextAddress().IsValid():
		return advise(investigate, m.Name, "has found no private address", a.seeJournal(m.Name, "etcd-metadata")), true
	}
	for _, other := range a.cluster.Members {
		if machine, ok := a.evidence.machine(other.Name); ok && machine.State.HasData &&
			machine.State.PeerURL() != "" && machine.State.AddressOf(m) != m.Address() {
			cause := fmt.Sprintf("is at %s, which %s does not know yet", m.Address(), other.Name)
			return act(startMember, m.Name, cause, runApply, ""), true
		}
	}
	return Fault{}, false
}
