package apply

import (
	"cmp"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/health"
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
			if n, err = installedFrom(before, earlier, keys, at); err != nil {
				return p, err
			}
			p.Before[m.Name] = n.files()
			if before.Agent == nil {
				n.Agent.Path = member.AgentProgram
			}
			n.LacksArchive = after.Etcd.Pull.Archive != "" &&
				(before.Etcd.Pull.Archive == "" || after.Etcd.VersionNamed && before.Etcd.Image != after.Etcd.Image)
		}
		n.Member, n.Cluster, n.Want, n.Hosts = m, after, nil, ""
		nodes = append(nodes, n)
	}
	for _, n := range nodes.reached() {
		if err := n.render(keys, nodes, false); err != nil {
			return p, err
		}
		p.After[n.Name] = n.files()
	}
	now := keys.NotBefore
	applied, err := render.New(before, keys).Credentials(now)
	if err != nil {
		return p, err
	}
	applied = applied.As(credentials.Managed)
	options := Options{Version: version, rights: &wantedRights{rbac.Applied(before, keys), rbac.Users(after, keys)}}
	if options.access, err = newAccess(after, keys, applied, nil, now); err != nil {
		return p, err
	}
	options.access.noteNewClients(applied)
	p.Plan, err = NewPlan(after, nodes, healthyReport(before, after), options)
	return p, err
}

// installedFrom is a running member as [Inspect] would find it.
func installedFrom(c *spec.Cluster, m spec.Member, keys *secrets.Secrets, at spec.Addresses) (*Node, error) {
	machine, err := render.New(c, keys).Machine(m)
	if err != nil {
		return nil, err
	}
	n := &Node{Member: m, Cluster: c, Have: map[string]remote.Digest{}, Running: c.Etcd.Version}
	n.setWanted(machine)
	env := func(path string) member.Env { return member.ParseEnv(n.wanted(path).Content) }
	listen := member.Env{member.PrivateIPVar: at[m.Name].String()}
	n.State = observed.State{
		Etcd: env(member.EtcdEnv), Earlier: env(member.EtcdEnv), Metadata: env(member.MetadataEnv),
		Cluster: env(member.ClusterEnv), Installed: member.ParseEnv(machine.Installed.Content),
		Listen: listen, NextListen: listen, Active: true, HasData: true,
		CA: string(keys.Bundle()), ServerCert: n.wanted(member.ServerCert).Content,
		PeerCert: n.wanted(member.PeerCert).Content, Revocations: observed.Revocations{Exists: true, Checked: true},
		Staggered: c.Updates.Strategy == spec.Staggered,
		Hosts:     n.Hosts, SSHKeys: strings.Join(wantedKeys(c, m), "\n"),
	}
	if c.Agent != nil {
		n.State.Agent = observed.AgentState{Installed: true, Running: true, Settings: c.AgentSettings()}
	}
	for _, file := range n.Want {
		n.Have[file.Path] = remote.DigestOf(file)
	}
	n.Owned = pathsOf(n.Want)
	return n, n.assumeButane()
}

// assumeButane gives the member all of its Butane. Files of the system's are taken to hold only what it appends.
func (n *Node) assumeButane() error {
	if err := n.renderButane(); err != nil {
		return err
	}
	b := &n.butane
	b.stored, b.found, b.texts = new(b.delivery.Record()), map[string]remote.Entry{}, map[string]string{}
	for _, item := range b.delivery.Items {
		upload := b.metadata(item)
		b.found[item.Path] = remote.Entry{
			Kind: upload.Kind, SHA256: cmp.Or(b.hashes[item.Path], remote.Hash([]byte(item.Text))), Mode: upload.Mode,
			User: remote.Account{ID: upload.User}, Group: remote.Account{ID: upload.Group},
		}
		if item.Kind == butane.Addition {
			b.texts[item.Path] = item.Text
		}
	}
	return nil
}

// files are all that the member should have, with /etc/hosts, which apply treats apart.
func (n *Node) files() []butane.File {
	files := slices.Clone(n.Want)
	if n.Hosts != "" {
		files = append(files, butane.File{Path: member.Hosts, Mode: 0o644, Content: n.Hosts})
	}
	return files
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
