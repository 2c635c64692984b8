package doctor

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
)

// A machine is what was measured on one. Each error says why the fields before it are empty.
type machine struct {
	*fleet.Machine

	clockOffset, clockMargin time.Duration
	clockErr                 error

	fsyncs   []time.Duration
	fsyncErr error
	// earlier and later are etcd's histograms before and after the other measurements.
	earlier, later string
	space          *observed.Space

	// mtu is 0 if the machine has no private address.
	mtu   int
	paths []path

	resolved    map[string][]netip.Addr
	resolveErr  error
	firewall    string
	firewallErr error
}

type path struct {
	remote.Path
	to *machine
}

type machines []*machine

func (all machines) named(name string) *machine {
	if i := slices.IndexFunc(all, func(m *machine) bool { return m.Name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

// measure takes one kind of measurement at a time, so that none disturbs another.
func measure(ctx context.Context, f *fleet.Fleet) (all machines) {
	for _, m := range f.Machines.Reached() {
		all = append(all, &machine{Machine: m})
	}
	each := func(do func(*machine)) {
		_ = fleet.Each(f.Machines.Reached(), func(m *fleet.Machine) error { // each check reports its own error
			do(all.named(m.Name))
			return nil
		})
	}
	var names []string
	for _, m := range f.Cluster.Members {
		names = append(names, m.Hostname)
	}
	each(func(m *machine) { m.clockOffset, m.clockMargin, m.clockErr = m.Session.ClockOffset(ctx) })
	each(func(m *machine) {
		m.earlier = m.Session.DiskHistograms(ctx, m.State)
		m.fsyncs, m.fsyncErr = m.Session.ProbeFsync(ctx)
		m.space, _ = m.Session.Space(ctx)
		m.firewall, m.firewallErr = m.Session.Firewall(ctx)
		m.resolved, m.resolveErr = m.Session.Resolve(ctx, names...)
		if m.State.Address().IsValid() {
			m.mtu, _ = m.Session.MTU(ctx, m.State.Address())
		}
	})
	each(func(m *machine) {
		m.measurePaths(ctx, all)
		m.later = m.Session.DiskHistograms(ctx, m.State)
	})
	return all
}

func (m *machine) measurePaths(ctx context.Context, all machines) {
	for _, peer := range all {
		if peer == m || m.mtu == 0 || peer.mtu == 0 {
			continue
		}
		_, port := peer.State.PeerListener()
		// A session that has ended shows as a peer that is out of reach.
		result, _ := m.Session.ProbePath(ctx, netip.AddrPortFrom(peer.State.Address(), uint16(port)), m.mtu)
		m.paths = append(m.paths, path{result, peer})
	}
}
