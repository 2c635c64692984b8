package apply

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/membership"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// A Predecessor is the machine that a member had before a blank one took its name.
type Predecessor struct {
	Address netip.Addr
	// Runs is true if etcd still answers there as that member.
	Runs bool
}

// findPredecessor looks for the member where the cluster knows it, if its machine is blank and elsewhere.
func (n *Node) findPredecessor(ctx context.Context, f *fleet.Fleet, report *health.Report) {
	seen := report.Member(n.Name)
	if n.State.HasData || seen.ID == 0 {
		return
	}
	isElsewhere := func(address netip.Addr) bool { return address.IsValid() && address != n.State.NextAddress() }
	known, err := netip.ParseAddr(hostOf(seen.PeerURL))
	if err != nil {
		known = f.Machines.KnownAddress(n.Member)
	}
	// Where the members find each other by DNS, the new machine takes the place of a dead one by itself.
	if f.Cluster.FindsAddresses() && n.Address().IsValid() && isElsewhere(known) {
		n.Predecessor.Address = known
	}
	for _, address := range append(f.Machines.OtherPeers(ctx), known) {
		if isElsewhere(address) && f.Etcd.AskAt(ctx, n.Name, address).MemberID() == seen.ID {
			n.Predecessor = Predecessor{address, true}
			return
		}
	}
}

// checkReplacements refuses to evict a member that is alive unless it is named, since ssh may only have been misled.
func checkReplacements(nodes Nodes, replace []string) error {
	var errs []error
	for _, name := range replace {
		if n := nodes.named(name); n == nil || n.Unreachable == nil && n.State.HasData {
			errs = append(errs, problem.New("--replace: ssh leads to no blank machine for "+name+"; nothing was changed",
				"name a member of the file whose new machine has booted, or leave the flag out"))
		}
	}
	for _, n := range nodes.where(func(n *Node) bool { return n.Predecessor.Runs && !n.State.HasData }) {
		if !slices.Contains(replace, n.Name) {
			errs = append(errs, problem.New(
				fmt.Sprintf("ssh leads to a blank machine for %s, which is alive at %s; nothing was changed", n.Name, n.Predecessor.Address),
				"check its sshHost, its DNS record and your ssh config; to evict the live member for that machine, pass --replace "+n.Name))
		}
	}
	return errors.Join(errs...)
}

// addReplacements come before any machine hears of the new addresses. A new machine
// removes only an entry with its own peer URL, and would cut a running one off unannounced.
func (p *Plan) addReplacements() {
	for _, n := range p.nodes.reached() {
		if n.Predecessor.Address.IsValid() && !n.State.HasData && p.report.Quorum && p.report.Member(n.Name).ID != 0 {
			p.Steps = append(p.Steps, Step{Kind: ReplaceMember, Members: []string{n.Name}})
		}
	}
}

func (p *Plan) describeReplacement(n *Node) string {
	if n.Predecessor.Runs {
		return fmt.Sprintf("%s: evict the live member at %s from the cluster, for the blank machine at %s",
			n.Name, n.Predecessor.Address, n.State.NextAddress())
	}
	return fmt.Sprintf("%s: remove its earlier machine at %s, which does not answer; the one at %s joins in its place",
		n.Name, n.Predecessor.Address, n.Address())
}

func (e *executor) replace(ctx context.Context, n *Node) error {
	if err := e.etcd.AwaitLockToEvict(ctx, n.Name); err != nil {
		return err
	}
	leaving := e.report.Member(n.Name)
	if !n.Predecessor.Runs && e.etcd.AskAt(ctx, n.Name, n.Predecessor.Address).MemberID() ==
		leaving.ID {
		return problem.New(fmt.Sprintf("the run stopped, because %s has come back at %s", n.Name, n.Predecessor.Address),
			"run `etcdgen apply` again, and review the new plan")
	}
	if err := membership.RemoveEntry(ctx, e.etcd, e.progress, leaving); err != nil {
		return err
	}
	e.progress.Logf("%s: its machine at %s is out of the cluster", n.Name, n.Predecessor.Address)
	n.Predecessor = Predecessor{}
	return e.waitForQuorum(ctx)
}

func checkAddresses(nodes Nodes) error {
	owners := map[netip.Addr]string{}
	for _, n := range nodes.where(func(n *Node) bool { return n.Address().IsValid() }) {
		if owner, taken := owners[n.Address()]; taken {
			return problem.New(fmt.Sprintf("%s and %s both have the address %s", owner, n.Name, n.Address()),
				"attach all machines to one private network, and name it in network.cidr")
		}
		owners[n.Address()] = n.Name
	}
	return nil
}

// checkAddressIsPlanned fails if new settings have led the machine to an address that the run's files do not name.
func (n *Node) checkAddressIsPlanned() error {
	if next := n.State.NextAddress(); n.FoundIP.IsValid() && next.IsValid() && next != n.FoundIP {
		return problem.New(fmt.Sprintf("the new settings would move it from %s to %s", n.FoundIP, next),
			"to move it, give it that ip in the file for one apply")
	}
	return nil
}

// recordAddresses keeps the found addresses for render, and for commands that have no SSH.
func recordAddresses(f *fleet.Fleet) {
	changed, err := f.Store.RecordAddresses(f.Cluster.FoundAddresses())
	if err != nil {
		f.Progress.Logf("warning: cannot record the members' addresses: %s", problem.OneLine(err))
	} else if changed && f.Cluster.FindsAddresses() {
		f.Progress.Logf("recorded the addresses in %s; `etcdgen render %s` puts them into dns/ and the clients' files",
			f.Store.LockPath(), f.Cluster.File)
	}
}
