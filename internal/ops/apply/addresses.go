package apply

import (
	"context"
	"fmt"
	"net/netip"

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
	if !f.Cluster.FindsAddresses() || n.State.HasData || seen.ID == 0 || !n.Address().IsValid() {
		return
	}
	earlier, err := netip.ParseAddr(hostOf(seen.PeerURL))
	if err != nil {
		earlier = f.Machines.KnownAddress(n.Member)
	}
	if earlier.IsValid() && earlier != n.Address() {
		answer := f.Etcd.AskAt(ctx, n.Name, earlier)
		n.Predecessor = Predecessor{earlier, health.ID(answer.Status.GetHeader().GetMemberId()) == seen.ID}
	}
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
		return fmt.Sprintf("%s: evict the live member at %s from the cluster, for the blank machine at %s\n"+
			"   if you did not replace that machine, answer no, and check where ssh finds %[1]s",
			n.Name, n.Predecessor.Address, n.Address())
	}
	return fmt.Sprintf("%s: remove its earlier machine at %s, which does not answer; the one at %s joins in its place",
		n.Name, n.Predecessor.Address, n.Address())
}

func (e *executor) replace(ctx context.Context, n *Node) error {
	if err := e.etcd.AwaitLockToEvict(ctx, n.Name); err != nil {
		return err
	}
	leaving := e.report.Member(n.Name)
	if !n.Predecessor.Runs && e.etcd.AskAt(ctx, n.Name, n.Predecessor.Address).Status.GetHeader().GetMemberId() ==
		uint64(leaving.ID) {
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
