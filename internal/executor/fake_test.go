package executor

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// A fake is a cluster of three that has all of one file, and logs what is done to it.
type fake struct {
	t      *testing.T
	keys   *secrets.Secrets
	nodes  planner.Nodes
	access *planner.Access

	mu     sync.Mutex
	calls  []string
	leader string
	down   map[string]bool
	// moved has the peer URLs that the cluster was given.
	moved map[string]string
	// unlisted are in the cluster and not in the file.
	unlisted []health.Member
	// on runs before a call whose line starts with its key. An error from it fails the call.
	on map[string]func() error
}

func config(more string) string {
	return "name: test\ndomain: etcd.test\nupdates: {strategy: staggered}\nsshKeys: [" + clustertest.SSHKey + "]\n" +
		"members: [{name: m1, ip: 10.0.0.1}, {name: m2, ip: 10.0.0.2}, {name: m3, ip: 10.0.0.3}]\n" + more
}

// planned is such a cluster, and the plan that takes it to another file.
func planned(t *testing.T, from, to string) (*fake, *planner.Plan) {
	before, after := must.Get(spec.Parse("cluster.yaml", []byte(config(from)))), must.Get(spec.Parse("cluster.yaml", []byte(config(to))))
	f := &fake{t: t, keys: must.Get(secrets.New(before, time.Now())), leader: "m1", down: map[string]bool{}, on: map[string]func() error{}}
	f.moved = map[string]string{}
	at := spec.Addresses{}
	for _, m := range before.Members {
		at[m.Name] = m.IP
	}
	facts := must.Get(planner.Predict(before, after, f.keys, at, "v1")).Facts
	f.nodes, f.access = facts.Nodes, facts.Access
	facts.Report = f.Observe(t.Context())
	return f, must.Get(planner.New(facts, planner.Options{}))
}

// run gives the calls that changed anything, without the repeats of one that fails.
func (f *fake) run(plan *planner.Plan) (calls string, err error) {
	missed, err := Run(f.t.Context(), f, fleet.Progress{Log: io.Discard, Timeout: time.Millisecond}, plan)
	return strings.Join(slices.Compact(f.calls), ", "), errors.Join(err, missed)
}

func (f *fake) call(verb, name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	line := strings.TrimSpace(verb + " " + name)
	f.calls = append(f.calls, line)
	if hook := f.on[line]; hook != nil {
		return hook()
	}
	return nil
}

func (f *fake) Observe(context.Context) *health.Report {
	report := &health.Report{Leader: f.leader}
	for i, n := range f.nodes {
		m := health.Member{
			Name: n.Name, ListedAs: n.Name, InFile: true, ID: health.ID(i + 1), PeerURL: n.State.EarlierPeerURL(), Votes: true,
			State: health.Voter, Answered: true, Leader: n.Name == f.leader,
		}
		m.PeerURL = cmp.Or(f.moved[n.Name], m.PeerURL)
		if f.down[n.Name] {
			m.State, m.Answered = health.Unhealthy, false
		}
		report.Members = append(report.Members, m)
	}
	report.Members = append(report.Members, f.unlisted...)
	report.Quorum = len(report.Serving()) >= 2
	return report
}

func (f *fake) Machine(n *planner.Node) Machine { return fakeMachine{f, n} }

func (f *fake) AwaitLock(_ context.Context, name string) error {
	if hook := f.on["lock "+name]; hook != nil {
		return hook()
	}
	return nil
}

func (f *fake) TransferLeadership(_ context.Context, _ *health.Report, name string) error {
	if f.leader != name {
		return nil
	}
	f.leader = "m2"
	return f.call("transfer from", name)
}

func (f *fake) SetPeerURL(_ context.Context, _ *health.Report, name, url string) error {
	err := f.call("move "+name+" to", url)
	if err == nil {
		f.moved[name] = url
	}
	return err
}

func (f *fake) Record(context.Context, member.Lineage) {}

func (f *fake) Do(_ context.Context, step planner.Step, _ *health.Report) error {
	f.mu.Lock()
	f.access.Revoke(step.Revokes)
	if step.Kind == planner.RemoveMember {
		f.unlisted = nil
	}
	f.mu.Unlock()
	return f.call(string(step.Kind), "")
}

// A fakeMachine has only its node for a disk.
type fakeMachine struct {
	*fake
	n *planner.Node
}

func (m fakeMachine) Refresh(context.Context) error { return nil }

func (m fakeMachine) Install(_ context.Context, u planner.Update) error {
	if len(u.Files.Items) == 0 {
		return nil // only the record
	}
	for _, c := range u.Files.Changes {
		m.n.State.Pending = append(m.n.State.Pending, c.Path)
	}
	return m.call("install", m.n.Name)
}

func (m fakeMachine) RollBack(context.Context, member.ChangedFiles) error {
	return m.call("roll back", m.n.Name)
}

func (m fakeMachine) Commit(context.Context) error {
	if m.n.State.Pending == nil {
		return nil
	}
	m.n.State.Pending = nil
	return m.call("commit", m.n.Name)
}

func (m fakeMachine) Restart(context.Context, member.ChangedFiles) error {
	delete(m.down, m.n.Name)
	m.n.State.Revocations.OutdatedConnections = false
	return m.call("restart", m.n.Name)
}

func (m fakeMachine) Is(context.Context, Condition) bool { return !m.down[m.n.Name] }

func (m fakeMachine) Await(ctx context.Context, condition Condition) error {
	if !m.Is(ctx, condition) {
		return errors.New("etcd is crash-looping")
	}
	return nil
}

func (m fakeMachine) Resolve(_ context.Context, host string) ([]netip.Addr, error) {
	if hook := m.on["resolve "+host]; hook != nil {
		return nil, hook()
	}
	name, _, _ := strings.Cut(host, ".")
	return []netip.Addr{m.nodes.Named(name).IP}, nil
}

func (m fakeMachine) WriteHosts(context.Context, string) error { return m.call("hosts", m.n.Name) }

func (m fakeMachine) DataSeries(context.Context) etcdconfig.Version { return m.n.Running }
