package apply

import (
	"context"
	"errors"
	"net/netip"
	"os"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// nodesOf has only what the logins have shown.
func nodesOf(f *fleet.Fleet) (nodes planner.Nodes) {
	for _, declared := range f.Cluster.Members {
		n := &planner.Node{Member: declared, Cluster: f.Cluster}
		if m, err := f.Machines.Get(n.Name); err == nil {
			n.State = m.State
		} else {
			n.Unreachable = err
		}
		nodes = append(nodes, n)
	}
	return nodes
}

// Inspect compares every member's files with the render. Unless they may found a cluster, those have no bootstrap.
func Inspect(ctx context.Context, f *fleet.Fleet, report *health.Report, mayFound bool) (planner.Nodes, error) {
	nodes := nodesOf(f)
	for _, n := range nodes {
		n.Running, _ = etcdconfig.ParseVersion(report.Member(n.Name).Version)
	}
	err := fleet.Each(f.Machines.Reached(), func(m *fleet.Machine) error {
		n := nodes.Named(m.Name)
		findPredecessor(ctx, n, f, report)
		if n.State.HasData && !report.Member(n.Name).Answered {
			return inspectSilent(ctx, n, m, report)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, n := range nodes.Reached() {
		if err := n.Render(f.Secrets, nodes, mayFound); err != nil {
			return nil, err
		}
	}
	return nodes, fleet.Each(f.Machines.Reached(), func(m *fleet.Machine) error {
		n := nodes.Named(m.Name)
		if err := inspectArchive(ctx, n, m); err != nil {
			return err
		}
		return machine{f, m, n}.Refresh(ctx)
	})
}

// inspectSilent finds out on the machine what its etcd did not tell.
func inspectSilent(ctx context.Context, n *planner.Node, m *fleet.Machine, report *health.Report) error {
	n.ServesUnseen = n.State.Active && m.Session.Serves(ctx, n.State)
	series, err := m.Session.DataSeries(ctx)
	n.Running = planner.VersionOfData(series, n, report)
	return err
}

// findPredecessor looks for the member where the cluster knows it, if its machine is blank and elsewhere.
func findPredecessor(ctx context.Context, n *planner.Node, f *fleet.Fleet, report *health.Report) {
	seen := report.Member(n.Name)
	if n.State.HasData || seen.ID == 0 {
		return
	}
	isElsewhere := func(address netip.Addr) bool { return address.IsValid() && address != n.State.NextAddress() }
	known, err := netip.ParseAddr(planner.HostOf(seen.PeerURL))
	if err != nil {
		known = f.Machines.KnownAddress(n.Member)
	}
	// Where the members find each other by DNS, the new machine takes the place of a dead one by itself.
	if f.Cluster.FindsAddresses() && n.Address().IsValid() && isElsewhere(known) {
		n.Predecessor.Address = known
	}
	for _, address := range append(f.Machines.OtherPeers(ctx), known) {
		if isElsewhere(address) && f.Etcd.AskAt(ctx, n.Name, address).MemberID() == seen.ID {
			n.Predecessor = planner.Predecessor{Address: address, Runs: true}
			return
		}
	}
}

// inspectArchive finds out whether the member needs etcd.pull.archive, and then that it is at hand.
func inspectArchive(ctx context.Context, n *planner.Node, m *fleet.Machine) error {
	c := n.Cluster
	if c.Etcd.Pull.Archive == "" {
		return nil
	}
	has, err := m.Session.HasArchive(ctx, c.Etcd.Image)
	if n.LacksArchive = !has; err != nil || has {
		return err
	}
	path := c.Input(c.Etcd.Pull.Archive)
	if _, err := os.Stat(path); err != nil {
		return problem.New("needs the archive "+path+": "+problem.Cause(err), c.ArchiveHint())
	}
	return nil
}

// inspectUnlisted leaves out an adoption's old members, whose machines are not etcdgen's.
func inspectUnlisted(ctx context.Context, f *fleet.Fleet, report *health.Report, access *planner.Access) (all []planner.Unlisted) {
	for _, seen := range report.Where(func(m health.Member) bool { return !m.InFile && !m.Old }) {
		u := planner.Unlisted{Member: seen, Unreachable: errors.New("it does not answer")}
		// A login to a machine that is gone takes long, and is worth that only to learn its certificates.
		if seen.Answered || seen.ListedAs != "" && !access.HasNamesOf(seen.ListedAs) {
			var m *fleet.Machine
			if m, u.Unreachable = f.Machines.KeepUnlisted(ctx, seen); m != nil {
				u.State = m.State
				access.AddMachine(m.State)
			}
		}
		own := access.Record.Where(func(e credentials.Entry) bool { return e.Member != "" && e.Member == seen.ListedAs })
		access.Record = credentials.Merge(access.Record, own.As(credentials.Managed))
		all = append(all, u)
	}
	return all
}
