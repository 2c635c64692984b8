package executor

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

type files = map[string]member.Found

// A modelState is what outlasts a run on m2.
type modelState struct {
	committed, pending files
	// running has the files as etcd and the network last took them.
	running files
	peerURL string
}

func (s modelState) clone() modelState {
	return modelState{maps.Clone(s.committed), maps.Clone(s.pending), maps.Clone(s.running), s.peerURL}
}

func (s modelState) current() files {
	all := maps.Clone(s.committed)
	maps.Copy(all, s.pending)
	return all
}

// A model is a [fake] whose m2 has files and an etcd that reads them, and whose calls fail by their number.
type model struct {
	*fake
	modelState
	n        *planner.Node
	required map[string]member.Requirement

	failing []int
	// isCut has every call fail after the last of failing.
	isCut bool
	log   []string
	// restartTried is true if there has been a try since the files last changed.
	restartTried bool
}

func (m *model) step(name string) error {
	i := len(m.log)
	if slices.Contains(m.failing, i) || m.isCut && i > slices.Max(m.failing) {
		m.log = append(m.log, name+" fails")
		return errBroken
	}
	m.log = append(m.log, name)
	return nil
}

func (m *model) tried(name string) bool {
	return slices.Contains(m.log, name) || slices.Contains(m.log, name+" fails")
}

func (m *model) want(holds bool, otherwise string) {
	if !holds && !m.t.Failed() {
		m.t.Errorf("%s: %s", otherwise, strings.Join(m.log, ", "))
	}
}

// differs reports whether a file that takes a restart is not the one in force.
func (m *model) differs(all files) bool {
	for path, required := range m.required {
		if required.Restart == member.RestartAlways && all[path].SHA256 != m.running[path].SHA256 {
			return true
		}
	}
	return false
}

func (m *model) put(path string, found member.Found) {
	m.restartTried = m.restartTried && m.current()[path].SHA256 == found.SHA256
	m.pending[path] = found
}

func (m *model) Machine(n *planner.Node) Machine {
	if n != m.n {
		return m.fake.Machine(n)
	}
	return modelMachine{fakeMachine{m.fake, n}, m}
}

func (m *model) SetPeerURL(_ context.Context, _ *health.Report, name, url string) error {
	err := m.step("move to " + url)
	if err == nil {
		m.peerURL, m.moved[name] = url, url
	}
	return err
}

func (m *model) read() {
	m.n.Files.Found, m.n.Files.Now = maps.Clone(m.committed), maps.Clone(m.pending)
	m.n.State.Pending = slices.Sorted(maps.Keys(m.pending))
	m.n.Files.Pending = m.n.State.Pending
	if m.n.State.CA = string(m.keys.Bundle()); m.current()[member.CACert].SHA256 != member.Hash(m.n.State.CA) {
		m.n.State.CA = ""
	}
}

type modelMachine struct {
	fakeMachine
	model *model
}

func (mm modelMachine) Refresh(context.Context) error {
	err := mm.model.step("refresh")
	if err == nil {
		mm.model.read()
	}
	return err
}

// Install fails only after it has changed the files.
func (mm modelMachine) Install(_ context.Context, u planner.Update) error {
	m := mm.model
	if m.isCut && len(m.log) > slices.Max(m.failing) {
		return m.step("install")
	}
	for _, c := range u.Files.Changes {
		switch c.Action {
		case member.Put:
			m.put(c.Path, member.Found{Kind: c.Kind, SHA256: c.SHA256, Attributes: c.Attributes})
		case member.Revert:
			m.put(c.Path, m.committed[c.Path])
		default:
			m.put(c.Path, member.Found{})
		}
	}
	return m.step("install")
}

func (mm modelMachine) RollBack(context.Context, member.ChangedFiles) error {
	m := mm.model
	err := m.step("roll back")
	for path := range m.pending {
		if err == nil {
			m.put(path, m.committed[path])
		}
	}
	return err
}

func (mm modelMachine) Commit(context.Context) error {
	m := mm.model
	err := m.step("commit")
	if err == nil {
		m.want(!m.differs(m.current()), "it committed files that are not in force")
		isEarlier := !slices.ContainsFunc(slices.Collect(maps.Keys(m.pending)), func(path string) bool { return m.pending[path] != m.committed[path] })
		m.want(isEarlier || !slices.Contains(m.log, "install fails") && !slices.Contains(m.log, "await fails"), "it committed files that failed")
		m.committed, m.pending = m.current(), files{}
	}
	return err
}

func (mm modelMachine) Restart(_ context.Context, changed member.ChangedFiles) error {
	m := mm.model
	m.restartTried = true
	err := m.step("restart")
	for path, found := range m.current() {
		if err == nil && (!m.required[path].Address.SwitchesNetwork() || changed.Address().SwitchesNetwork()) {
			m.running[path] = found
		}
	}
	return err
}

func (mm modelMachine) Await(_ context.Context, condition Condition) error {
	if condition == IsSpare {
		return nil
	}
	return mm.model.step("await")
}

func (mm modelMachine) Resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if strings.HasPrefix(host, "m1.") {
		if err := mm.model.step("resolve"); err != nil {
			return nil, err
		}
	}
	return mm.fakeMachine.Resolve(ctx, host)
}

// A modelRun is an apply of one file. Only m2 differs from it.
type modelRun struct {
	t     *testing.T
	keys  *secrets.Secrets
	facts planner.Facts
	// distrusts is true if m2 has to learn the CA first.
	distrusts bool
}

func (r modelRun) from(state modelState, isCut bool, failing ...int) *model {
	facts := r.facts
	facts.Nodes = nil
	for _, n := range r.facts.Nodes {
		facts.Nodes = append(facts.Nodes, new(*n))
	}
	f := &fake{t: r.t, keys: r.keys, nodes: facts.Nodes, access: facts.Access, leader: "m1", moved: map[string]string{"m2": state.peerURL}}
	m := &model{fake: f, modelState: state.clone(), n: f.nodes[1], failing: failing, isCut: isCut}
	m.required = render.Requirements(facts.Cluster.OS)
	if r.distrusts {
		other := m.committed[member.CACert]
		other.SHA256 = member.Hash("another CA")
		m.committed[member.CACert], m.running[member.CACert], m.n.ServesUnseen = other, other, true
	}
	m.read()
	facts.Report = f.Observe(r.t.Context())
	before := m.committed
	_, err := Run(r.t.Context(), m, fleet.Progress{Log: io.Discard, Timeout: -1}, must.Get(planner.New(facts, planner.Options{})))

	if err == nil {
		m.want(len(m.pending) == 0 && !m.differs(m.committed) && m.peerURL == m.n.PeerURL(), "it succeeded with work left")
	}
	m.want(err == nil || len(failing) > 0, fmt.Sprint(err))
	// A member that cannot be read is left to the next run.
	if err == nil || isCut || slices.Contains(m.log, "refresh fails") || slices.Contains(m.log, "commit fails") {
		return m
	}
	m.want(m.tried("roll back") || len(m.pending) == 0, "it did not roll back")
	if slices.Contains(m.log, "roll back") && maps.Equal(before, m.committed) {
		earlier := m.n.State.EarlierPeerURL()
		m.want(m.restartTried || !m.differs(m.committed), "it did not restart on the earlier files")
		m.want(m.peerURL == earlier || m.tried("move to "+earlier), "it did not try the earlier peer URL")
	}
	return m
}

// withFaults runs it with each call and each pair of calls failing, and cut off at each call. It gives the states that are unfinished.
func (r modelRun) withFaults(state modelState) map[string]modelState {
	unfinished := map[string]modelState{}
	calls := func(m *model) int {
		if len(m.pending) > 0 {
			unfinished[fmt.Sprint(m.modelState)] = m.modelState
		}
		return len(m.log)
	}
	pairs := len(state.pending) == 0 || !testing.Short()
	for i := range calls(r.from(state, false)) {
		calls(r.from(state, true, i))
		for j, end := i+1, calls(r.from(state, false, i)); j < end && pairs; j++ {
			calls(r.from(state, false, i, j))
		}
	}
	return unfinished
}

func TestOnlyWhatIsInForceIsCommittedWhateverFails(t *testing.T) {
	const static = "network: {static: {}, cidr: 10.0.0.0/24, interface: eth1}\n"
	for name, change := range map[string][2]string{
		"an option":   {"", option},
		"a peer URL":  {"", "etcd: {peerPort: 3380}"},
		"the network": {static, strings.Replace(static, "{}", "{mtu: 9000}", 1)},
	} {
		parse := func(more string) *spec.Cluster { return must.Get(spec.Parse("cluster.yaml", []byte(config(more)))) }
		before, after := parse(change[0]), parse(change[1])
		keys, at := must.Get(secrets.New(before, time.Now())), spec.Addresses{}
		for _, m := range before.Members {
			at[m.Name] = m.IP
		}
		to := func(c *spec.Cluster) planner.Facts {
			facts := must.Get(planner.Predict(c, c, keys, at, "v1")).Facts
			facts.Nodes[1] = must.Get(planner.Predict(before, c, keys, at, "v1")).Nodes[1]
			return facts
		}
		forth, back := to(after), to(before)
		installed := back.Nodes[1]
		start := modelState{installed.Files.Found, files{}, installed.Files.Found, installed.PeerURL()}
		var unfinished map[string]modelState
		t.Run(name, func(t *testing.T) { unfinished = modelRun{t, keys, forth, false}.withFaults(start) })
		for then, next := range map[string]modelRun{
			"again": {facts: forth}, "the earlier file": {facts: back}, "another CA": {facts: forth, distrusts: true},
		} {
			t.Run(name+", and then "+then, func(t *testing.T) {
				t.Parallel()
				next.t, next.keys = t, keys
				for _, state := range unfinished {
					next.withFaults(state)
				}
			})
		}
	}
}
