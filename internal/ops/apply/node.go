// Package apply brings running members to what render gives.
//
// [Inspect] gathers what each member has and should have, [NewPlan] is a pure
// function from that to a list of steps, and [Execute] carries out those steps and
// no others. Whatever a run has begun is recorded on the member, so the next plan
// finishes it.
package apply

import (
	"context"
	"crypto/x509"
	"slices"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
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
	Have  map[string]remote.Digest
	// Running is the etcd that has its data; zero if it has none, or that is unknown.
	Running etcdconfig.Version
	// ServesUnseen is true if its etcd has a quorum, as seen on the machine, but did not answer etcdgen.
	ServesUnseen bool

	// LacksArchive is true if etcd.pull.archive has yet to be uploaded.
	LacksArchive bool
	Agent        AgentUpload
	// Predecessor is set for a blank machine whose member the cluster knows at another address.
	Predecessor Predecessor

	// Cluster is the file as far as it can apply to this machine.
	Cluster *spec.Cluster
	Want    []butane.File
	// Owned are the paths that etcdgen may remove.
	Owned []string
	// Hosts is the rendered /etc/hosts, if there is one.
	Hosts string
	// Issuer is the CA that signs the leaf certificates.
	Issuer *x509.Certificate
	// bootChanges lists what differs in the cluster file and cannot be applied.
	bootChanges []string
	butane      usersButane
	// postponed says why the member may not restart in this run, if the plan has found that it would have to.
	postponed error
	// restartedSinceRights is true once this run has ended the watches that outlived a right.
	restartedSinceRights bool
}

// reinstall lists all that differs and cannot be applied.
func (n *Node) reinstall() []string {
	if n.butane.delivery == nil {
		return n.bootChanges
	}
	return slices.Concat(n.bootChanges, n.butaneReinstallNeeds())
}

// Nodes are all the members of the file, in its order.
type Nodes []*Node

func (nodes Nodes) where(test func(*Node) bool) Nodes {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return !test(n) })
}

func (nodes Nodes) reached() Nodes {
	return nodes.where(func(n *Node) bool { return n.Unreachable == nil })
}

func (nodes Nodes) named(name string) *Node {
	if i := slices.IndexFunc(nodes, func(n *Node) bool { return n.Name == name }); i >= 0 {
		return nodes[i]
	}
	return nil
}

// nodesOf has only what the logins have shown.
func nodesOf(f *fleet.Fleet) (nodes Nodes) {
	for _, declared := range f.Cluster.Members {
		n := &Node{Member: declared, Cluster: f.Cluster}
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
func Inspect(ctx context.Context, f *fleet.Fleet, report *health.Report, mayFound bool) (Nodes, error) {
	nodes := nodesOf(f)
	for _, n := range nodes {
		n.Running, _ = etcdconfig.ParseVersion(report.Member(n.Name).Version)
	}
	err := fleet.Each(f.Machines.Reached(), func(m *fleet.Machine) error {
		n := nodes.named(m.Name)
		n.findPredecessor(ctx, f, report)
		if n.State.HasData && !report.Member(n.Name).Answered {
			return n.inspectSilent(ctx, m, report)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, n := range nodes.reached() {
		if err := n.render(f.Secrets, nodes, mayFound); err != nil {
			return nil, err
		}
	}
	err = fleet.Each(f.Machines.Reached(), func(m *fleet.Machine) error {
		return nodes.named(m.Name).inspectArchive(ctx, m)
	})
	if err != nil {
		return nil, err
	}
	return nodes, nodes.refresh(ctx, f.Machines)
}

// inspectSilent finds out on the machine what its etcd did not tell.
func (n *Node) inspectSilent(ctx context.Context, m *fleet.Machine, report *health.Report) error {
	n.ServesUnseen = n.State.Active && m.Session.Serves(ctx, n.State)
	series, err := m.Session.DataSeries(ctx)
	n.Running = versionOfData(series, n, report)
	return err
}

func (nodes Nodes) refresh(ctx context.Context, machines *fleet.Machines) error {
	return fleet.Each(machines.Reached(), func(m *fleet.Machine) error { return nodes.named(m.Name).refresh(ctx, m) })
}

// refresh reads the machine again.
func (n *Node) refresh(ctx context.Context, m *fleet.Machine) error {
	if err := m.Refresh(ctx); err != nil {
		return err
	}
	n.State = m.State
	err := n.readOwned(ctx, m)
	if err == nil {
		n.Have, err = m.Session.Digests(ctx, append(pathsOf(n.Want), n.Owned...))
	}
	if err == nil && n.butane.delivery != nil {
		err = n.readButane(ctx, m)
	}
	return err
}

func (n *Node) render(keys *secrets.Secrets, all Nodes, mayFound bool) error {
	renderer := render.New(n.Cluster, keys)
	declared, err := renderer.Machine(n.Member)
	if err == nil {
		err = renderer.CheckButane(n.Member)
	}
	if err != nil {
		return err
	}
	n.bootChanges = reinstallNeeds(n.Cluster, n.Member, declared, n.State)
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
	if err := n.renderButane(); err != nil {
		return err
	}
	n.Issuer = keys.Issuer().Certificate()
	return nil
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
	n.Want = append(n.Want, machine.TLS...)
}

// wanted is the zero File for a path that render does not give.
func (n *Node) wanted(path string) butane.File {
	if i := slices.IndexFunc(n.Want, func(f butane.File) bool { return f.Path == path }); i >= 0 {
		return n.Want[i]
	}
	return butane.File{}
}

func (n *Node) peerURL() string { return n.Cluster.PeerURL(n.Member) }

// changesPeerURL reports whether a member with data is to get another peer URL.
func (n *Node) changesPeerURL() bool {
	// User-data has none if the machine was to wait for the addresses.
	earlier := n.State.EarlierPeerURL()
	return n.State.HasData && earlier != "" && earlier != n.peerURL()
}

func (n *Node) isHeld() bool { return n.State.Hold != "" }

// requirements looks up what render declares for these paths, which are etcdgen's or the user's.
func (n *Node) requirements(paths []string) member.ChangedFiles {
	declared := render.Requirements(n.Cluster.OS)
	var files member.ChangedFiles
	for _, path := range sortedUnion(paths) {
		required, isDeclared := declared[path]
		if !isDeclared || n.isUsers(path) {
			required = n.butane.effects.OfFile(path).Requirement
		}
		files = append(files, member.ChangedFile{Path: path, Requirement: required})
	}
	return files
}
