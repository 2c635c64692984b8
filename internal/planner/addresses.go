package planner

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// A Predecessor is the machine that a member had before a blank one took its name.
type Predecessor struct {
	Address netip.Addr
	// Runs is true if etcd still answers there as that member.
	Runs bool
}

// checkReplacements refuses to evict a member that is alive unless it is named, since ssh may only have been misled.
func checkReplacements(nodes Nodes, replace []string) error {
	var errs []error
	for _, name := range replace {
		if n := nodes.Named(name); n == nil || n.Unreachable == nil && n.State.HasData {
			errs = append(errs, problem.New("--replace: ssh leads to no blank machine for "+name+"; nothing was changed",
				"name a member of the file whose new machine has booted, or leave the flag out"))
		}
	}
	for _, n := range nodes.Where(func(n *Node) bool { return n.Predecessor.Runs && !n.State.HasData }) {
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
	for _, n := range p.Nodes.Reached() {
		if n.Predecessor.Address.IsValid() && !n.State.HasData && p.Report.Quorum && p.Report.Member(n.Name).ID != 0 {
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

func checkAddresses(nodes Nodes) error {
	owners := map[netip.Addr]string{}
	for _, n := range nodes.Where(func(n *Node) bool { return n.Address().IsValid() }) {
		if owner, taken := owners[n.Address()]; taken {
			return problem.New(fmt.Sprintf("%s and %s both have the address %s", owner, n.Name, n.Address()),
				"attach all machines to one private network, and name it in network.cidr")
		}
		owners[n.Address()] = n.Name
	}
	return nil
}

// CheckAddressIsPlanned fails if new settings have led the machine to an address that the run's files do not name.
func (n *Node) CheckAddressIsPlanned() error {
	if next := n.State.NextAddress(); n.FoundIP.IsValid() && next.IsValid() && next != n.FoundIP {
		return problem.New(fmt.Sprintf("the new settings would move it from %s to %s", n.FoundIP, next),
			"to move it, give it that ip in the file for one apply")
	}
	return nil
}
