package planner

import (
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/delivery"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/rbac"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Prediction is the plan that apply would make for a healthy cluster with no leader in particular.
type Prediction struct {
	*Plan
	// Before and After are etcdgen's files on each member that stays.
	Before, After map[string][]butane.File
}

// Predict plans the way from one file to another with the same planner as apply, for
// members that have all of the earlier file and are at these addresses.
func Predict(before, after *spec.Cluster, keys *secrets.Secrets, at spec.Addresses, version string) (Prediction, error) {
	p := Prediction{Before: map[string][]butane.File{}, After: map[string][]butane.File{}}
	before = withoutBootstrap(before)
	var nodes Nodes
	for _, m := range after.Members {
		n := &Node{Unreachable: &observed.SSHError{}}
		if earlier, err := before.Member(m.Name); err == nil {
			if n, err = Installed(before, earlier, keys, at); err != nil {
				return p, err
			}
			p.Before[m.Name] = n.Rendered()
			n.State.Generations.IDs = []history.ID{{Number: 1}}
			if before.Agent == nil {
				n.Agent.NewProgram = true
			}
			n.LacksArchive = after.Etcd.Pull.Archive != "" &&
				(before.Etcd.Pull.Archive == "" || after.Etcd.VersionNamed && before.Etcd.Image != after.Etcd.Image)
		}
		n.Member, n.Cluster, n.Want, n.Hosts = m, after, nil, ""
		nodes = append(nodes, n)
	}
	for _, n := range nodes.Reached() {
		if err := n.Render(keys, nodes, false); err != nil {
			return p, err
		}
		n.assumeReplaceable()
		p.After[n.Name] = n.Rendered()
	}
	now := keys.NotBefore
	applied := render.New(before, keys).Credentials(now).As(credentials.Managed)
	facts := Facts{
		Cluster: after, Nodes: nodes, Report: healthyReport(before, after),
		Rights: &Rights{Have: rbac.Applied(before, keys), Users: rbac.Users(after, keys)},
	}
	facts.Access = NewAccess(after, keys, applied, nil, now)
	facts.Access.NoteNewClients(applied)
	var err error
	p.Plan, err = New(facts, Options{Version: version})
	return p, err
}

// Installed is a running member as apply would find it, once it has all of that file.
func Installed(c *spec.Cluster, m spec.Member, keys *secrets.Secrets, at spec.Addresses) (*Node, error) {
	machine, err := render.New(c, keys).Machine(m)
	if err != nil {
		return nil, err
	}
	n := &Node{Member: m, Cluster: c, Running: c.Etcd.Version}
	n.State.Installed = member.ParseEnv(machine.Installed.Content)
	n.setWanted(machine)
	if err := n.readButane(); err != nil {
		return nil, err
	}
	env := func(path string) member.Env { return member.ParseEnv(n.wanted(path).Content) }
	listen := member.Env{member.PrivateIPVar: at[m.Name].String()}
	n.State = observed.State{
		Etcd: env(member.EtcdEnv), Earlier: env(member.EtcdEnv), Metadata: env(member.MetadataEnv),
		Cluster: env(member.ClusterEnv), Installed: n.State.Installed,
		Listen: listen, NextListen: listen, Active: true, HasData: true,
		CA: string(keys.Bundle()), ServerCert: n.wanted(member.ServerCert).Content,
		PeerCert: n.wanted(member.PeerCert).Content, Revocations: observed.Revocations{Exists: true, Checked: true},
		Staggered: c.Updates.Strategy == spec.Staggered,
		Hosts:     n.Hosts, SSHKeys: strings.Join(n.wantedKeys(), "\n"),
	}
	if c.Agent != nil {
		n.State.Agent = observed.AgentState{Installed: true, Running: true, Settings: c.AgentSettings()}
	}
	n.Files.Record = n.users.Record(c.SSHKeys)
	n.Files.Record.SSHKeys = keyIDs(n.wantedKeys())
	entries, left := n.entries(), n.users.LeftToIgnition()
	for _, written := range n.Files.Record.Entries {
		if slices.Contains(left, written.Path) {
			entries = append(entries, delivery.Wanted{Entry: member.Entry{Path: written.Path, Kind: member.File}})
		}
	}
	n.Files.Assume(entries)
	return n, nil
}

// assumeReplaceable takes a file that was appended to for the user's own, where the later Butane would be
// refused if it were the system's. Only the machine can tell.
func (n *Node) assumeReplaceable() {
	for i, written := range n.Files.Record.Entries {
		if j, wanted := slices.BinarySearchFunc(n.users.Entries, written.Path, byPath); wanted && written.Kind == member.Addition {
			if later := n.users.Entries[j]; later.Kind != member.Addition && !later.Overwrite {
				n.Files.Record.Entries[i].Existed = false
			}
		}
	}
}

// healthyReport lists the members of the later file first, as a real one does.
func healthyReport(before, after *spec.Cluster) *health.Report {
	report := &health.Report{Quorum: true}
	for _, m := range after.Members {
		report.Members = append(report.Members, health.Member{Name: m.Name, State: health.Unjoined, InFile: true})
	}
	for i, m := range before.Members {
		voter := health.Member{
			Name: m.Name, State: health.Voter, ID: health.ID(i + 1), PeerURL: before.PeerURL(m), Votes: true, Answered: true,
			ListedAs: m.Name,
		}
		if j := slices.IndexFunc(after.Members, func(stays spec.Member) bool { return stays.Name == m.Name }); j >= 0 {
			voter.InFile = true
			report.Members[j] = voter
		} else {
			report.Members = append(report.Members, voter)
		}
	}
	return report
}
