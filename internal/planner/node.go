// Package planner decides what apply does. [New] is a pure function from what the
// members have and should have to a list of steps. Whatever a run has begun is
// recorded on the member, so the next plan finishes it.
package planner

import (
	"crypto/x509"
	"slices"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/delivery"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Node is one member of the file: what its machine has, and what it should have.
type Node struct {
	spec.Member
	// Unreachable says why all that follows is unknown.
	Unreachable error

	State observed.State
	// Files is what it has at the paths that [Node.Paths] names.
	Files delivery.Machine
	// Running is the etcd that has its data; zero if it has none, or that is unknown.
	Running etcdconfig.Version
	// ServesUnseen is true if its etcd has a quorum, as seen on the machine, but did not answer etcdgen.
	ServesUnseen bool

	// LacksArchive is true if etcd.pull.archive has yet to be uploaded.
	LacksArchive bool
	Agent        AgentChange
	// Uploads is what its agent tells of the store, if anything.
	Uploads member.UploadStatus
	// Predecessor is set for a blank machine whose member the cluster knows at another address.
	Predecessor Predecessor

	// Cluster is the file as far as it can apply to this machine.
	Cluster *spec.Cluster
	Want    []butane.File
	// Hosts is the rendered /etc/hosts, if there is one.
	Hosts string
	// Issuer is the CA that signs the leaf certificates.
	Issuer *x509.Certificate
	// committedKeys is the file of core's SSH keys, before any unfinished run.
	committedKeys string
	// bootChanges lists what differs in the cluster file and cannot be applied.
	bootChanges []string
	// users is the user's own Butane. It is nil until [Node.Render].
	users *usersButane
	// postponed says why the member may not restart in this run, if the plan has found that it would have to.
	postponed error
	// stop is set if `member stop` has taken it out.
	stop *member.Stop
	// heldBack says why it keeps its etcd in this run, although the file names an older series.
	heldBack error
}

// Nodes are all the members of the file, in its order.
type Nodes []*Node

// Where are those that pass the test.
func (nodes Nodes) Where(test func(*Node) bool) Nodes {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return !test(n) })
}

// Reached are those that have a login.
func (nodes Nodes) Reached() Nodes {
	return nodes.Where(func(n *Node) bool { return n.Unreachable == nil })
}

// Named is nil if the file has no such member.
func (nodes Nodes) Named(name string) *Node {
	if i := slices.IndexFunc(nodes, func(n *Node) bool { return n.Name == name }); i >= 0 {
		return nodes[i]
	}
	return nil
}

// Render works out what the member should have. Unless it may found a cluster, that has no bootstrap.
func (n *Node) Render(keys *secrets.Secrets, all Nodes, mayFound bool) error {
	renderer := render.New(n.Cluster, keys)
	declared, err := renderer.Machine(n.Member)
	if err == nil {
		err = renderer.CheckButane(n.Member)
	}
	if err != nil {
		return err
	}
	n.bootChanges = reinstallNeeds(n.Cluster, declared, n.State)
	if n.Cluster, err = keepVersion(n, all); err != nil {
		return err
	}
	n.Cluster = asInstalled(n.Cluster, n.State)
	// A live member gets the file's value again at each boot, and has its keys only as long as its data disk.
	if !mayFound && (!n.Cluster.LiveBoot() || !n.State.HasData || n.State.Cluster[member.BootstrapVar] != "true") {
		n.Cluster = withoutBootstrap(n.Cluster)
	}
	machine, err := render.New(n.Cluster, keys).Machine(n.Member)
	if err != nil {
		return err
	}
	n.setWanted(machine)
	n.Issuer = keys.Issuer().Certificate()
	return n.readButane()
}

func (n *Node) setWanted(machine render.Machine) {
	for _, file := range machine.Files {
		if file.Path == member.Hosts {
			n.Hosts = file.Content
		} else {
			n.Want = append(n.Want, file)
		}
	}
	for _, unit := range machine.Units {
		n.Want = append(n.Want, butane.File{Path: member.UnitDir + unit.Name, Mode: 0o644, Content: unit.Content})
	}
	if n.State.Installed[member.DataDiskVar] != "" {
		n.Want = append(n.Want, render.DiskScript(n.Cluster.OS))
	}
	n.Want = append(n.Want, machine.TLS...)
}

// wanted is the zero File for a path that render does not give.
func (n *Node) wanted(path string) butane.File {
	if i := slices.IndexFunc(n.Want, func(f butane.File) bool { return f.Path == path }); i >= 0 {
		return n.Want[i]
	}
	return butane.File{}
}

// PeerURL is the one that the member should have.
func (n *Node) PeerURL() string { return n.Cluster.PeerURL(n.Member) }

// ChangesPeerURL reports whether a member with data is to get another peer URL.
func (n *Node) ChangesPeerURL() bool {
	// User-data has none if the machine was to wait for the addresses.
	earlier := n.State.EarlierPeerURL()
	return n.State.HasData && earlier != "" && earlier != n.PeerURL()
}

// IsHeld reports whether etcd may not start on the machine.
func (n *Node) IsHeld() bool { return n.State.Hold != "" || n.stop != nil }
