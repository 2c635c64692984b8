package fleet

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// addressTime is how long a machine that has just booted may take to find its address.
const addressTime = 45 * time.Second

// findAddresses puts the machines' addresses into the cluster, where the file has none.
// Only a command that may change the machines has them look again, and waits for them.
func (ms *Machines) findAddresses(ctx context.Context, mayChange bool) {
	if !ms.cluster.FindsAddresses() {
		return
	}
	if mayChange {
		// The plan reports each machine that has no address in the end.
		_ = Each(ms.Reached(), func(m *Machine) error { return m.awaitAddress(ctx, ms.progress) })
	}
	states, _ := ms.states()
	ms.cluster = health.WithFoundAddresses(ms.cluster, states)
	for i, result := range ms.results {
		if result.member = ms.cluster.Members[i]; result.machine != nil {
			result.machine.Member = result.member
		}
	}
}

func (m *Machine) awaitAddress(ctx context.Context, progress Progress) error {
	switch {
	case m.State.LostAddress:
		progress.Logf("%s: no longer has the address %s; finding its new one", m.Name, m.State.NextAddress())
		return errors.Join(m.Session.FindAddress(ctx), m.Refresh(ctx))
	case m.State.NextAddress().IsValid():
		return nil
	}
	progress.Logf("%s: waiting for it to find its private address", m.Name)
	return progress.WaitAtMost(ctx, addressTime, func() error {
		if err := m.Refresh(ctx); err != nil || m.State.NextAddress().IsValid() {
			return Permanent(err)
		}
		return errors.New("it has none")
	})
}

// KnownAddress is the address that the other machines have for a member, if they have one.
func (ms *Machines) KnownAddress(m spec.Member) netip.Addr {
	states, _ := ms.states()
	return health.KnownAddress(ms.cluster, m, states)
}

// AskAt asks whatever listens on a member's client port at another address.
func (e *Etcd) AskAt(ctx context.Context, name string, address netip.Addr) health.Answer {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout/2)
	defer cancel()
	endpoint := e.endpoint(name)
	endpoint.Host, endpoint.Unknown = address.String(), false
	return e.observer.Ask(ctx, endpoint)
}

// OtherPeers are the addresses of the members that are connected to a machine in reach, and are not in reach themselves.
func (ms *Machines) OtherPeers(ctx context.Context) (addresses []netip.Addr) {
	for _, m := range ms.Reached() {
		if m.State.HasData {
			addresses = append(addresses, otherPeers(ctx, m, ms.Reached())...)
		}
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses)
}

func otherPeers(ctx context.Context, of *Machine, known []*Machine) []netip.Addr {
	return slices.DeleteFunc(of.Session.ConnectedPeers(ctx, of.State), func(address netip.Addr) bool {
		return slices.ContainsFunc(known, func(m *Machine) bool { return m.State.Address() == address })
	})
}
