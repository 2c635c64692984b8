package discovery

import (
	"slices"
	"sync"

	"github.com/etcdgen/etcdgen/internal/spec"
)

// MaxMachines bounds an [Inventory].
const MaxMachines = 256

// An Inventory has each machine's last report, in the order of their first. It may be used from several goroutines.
type Inventory struct {
	mu       sync.Mutex
	machines []Machine
}

// Add reports whether the machine is new, and fails if there is no room for it.
func (inv *Inventory) Add(m Machine) (isNew, ok bool) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if i := slices.IndexFunc(inv.machines, m.is); i >= 0 {
		inv.machines[i] = m
		return false, true
	}
	if len(inv.machines) == MaxMachines {
		return false, false
	}
	inv.machines = append(inv.machines, m)
	return true, true
}

// Remove forgets a machine that has become a member, so that it is not suggested again when it is replaced.
func (inv *Inventory) Remove(m Machine) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.machines = slices.DeleteFunc(inv.machines, m.is)
}

// is allows for a machine that boots from another of its interfaces the next time.
func (m Machine) is(other Machine) bool { return other.HasMAC(m.MAC) && m.HasMAC(other.MAC) }

// Unlisted are the machines that are no members of c.
func (inv *Inventory) Unlisted(c *spec.Cluster) []Machine {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(inv.machines), func(machine Machine) bool {
		_, listed := machine.MemberIn(c)
		return listed
	})
}

// MemberIn finds the member that has the MAC of any of the machine's interfaces.
func (m Machine) MemberIn(c *spec.Cluster) (spec.Member, bool) {
	for _, member := range c.Members {
		if m.HasMAC(member.MAC) {
			return member, true
		}
	}
	return spec.Member{}, false
}
