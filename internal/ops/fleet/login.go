package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/access/ssh"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// These bound ssh's connection and key exchange. That of a glance is short, since where SSH is filtered every run waits for it.
const loginTimeout, glanceTimeout = 20 * time.Second, 5 * time.Second

// A finder finds members' machines and logs in to them.
type finder struct {
	cluster *spec.Cluster
	secrets *secrets.Secrets
	// localMember is the member that etcdgen runs on, which needs no ssh.
	localMember string
	// interactive lets ssh ask on the terminal.
	interactive bool
	// glances is [Options.glance].
	glances bool
	// mayBeInstalling is true while machines are awaited that an installer runs on first.
	mayBeInstalling bool
}

// A loginResult is how the search for one member's machine stands.
type loginResult struct {
	member spec.Member
	// machine is nil if err says why.
	machine *Machine
	err     error
	// tried are the other hosts at which it has been looked for.
	tried []string
	// asked is true if err is from a login in which ssh could ask the user.
	asked bool
}

func reached(results []*loginResult) []*Machine {
	var machines []*Machine
	for _, result := range results {
		if result.machine != nil {
			machines = append(machines, result.machine)
		}
	}
	return machines
}

func resultOf(results []*loginResult, name string) *loginResult {
	if i := slices.IndexFunc(results, func(r *loginResult) bool { return r.member.Name == name }); i >= 0 {
		return results[i]
	}
	return nil
}

// findAll looks for each member that has no machine yet where the file puts it, and then where the others
// last saw it: a changed name or address is not there yet. It fails only if a
// login leads to the wrong machine.
func (f finder) findAll(ctx context.Context, results []*loginResult) error {
	f.tryEach(ctx, results, func(r *loginResult) {
		if r.tried = nil; r.machine != nil {
			return
		}
		login := f.loginAt(f.cluster.SSHHost(r.member))
		if r.member.Name == f.localMember {
			login = ssh.Login{}
		}
		if r.machine, r.err = f.open(ctx, r.member, login); errors.Is(r.err, context.DeadlineExceeded) {
			r.err = errors.New("no answer over SSH within the timeout")
		}
	})
	if f.glances {
		return nil
	}
	if len(reached(results)) == 0 {
		f.tryEach(ctx, results, func(r *loginResult) { f.tryHosts(ctx, r, f.declaredHosts(r.member)) })
	}
	if count := len(reached(results)); count > 0 && count < len(results) {
		lastSeen := f.lastSeen(ctx, results)
		f.tryEach(ctx, results, func(r *loginResult) {
			f.tryHosts(ctx, r, slices.Concat(lastSeen[r.member.Name], f.declaredHosts(r.member)))
		})
	}

	var wrong []error
	for _, r := range results {
		if _, ok := errors.AsType[wrongMachine](r.err); ok {
			wrong = append(wrong, fmt.Errorf("%s: %w", r.member.Name, r.err))
		}
	}
	return errors.Join(wrong...)
}

// tryEach tries all at once. It then repeats each denied login with ssh free to
// ask, one at a time, since they share the terminal.
func (f finder) tryEach(ctx context.Context, results []*loginResult, try func(*loginResult)) {
	var wg sync.WaitGroup
	for _, r := range results {
		wg.Go(func() { try(r) })
	}
	wg.Wait()
	for _, r := range results {
		if host := deniedBy(r.err); host != "" && f.interactive && !r.asked {
			login := f.loginAt(host)
			login.Interactive = true
			r.machine, r.err = f.open(ctx, r.member, login)
			r.asked = true
		}
	}
}

// deniedBy is the host that answered and refused a key, if there is one.
func deniedBy(err error) (host string) {
	if sshErr, ok := errors.AsType[*observed.SSHError](err); ok && sshErr.Denied() {
		return sshErr.Host
	}
	return ""
}

func (f finder) declaredHosts(m spec.Member) []string {
	hosts := []string{f.cluster.SSHHost(m)}
	if m.Address().IsValid() {
		hosts = append(hosts, m.Address().String())
	}
	if name := f.cluster.Host(m); f.cluster.HasURLs(m) && !slices.Contains(hosts, name) {
		hosts = append(hosts, name)
	}
	return slices.Compact(hosts)
}

func (f finder) tryHosts(ctx context.Context, r *loginResult, hosts []string) {
	usual := f.cluster.SSHHost(r.member)
	for _, host := range hosts {
		if r.machine != nil || host == "" || host == usual || slices.Contains(r.tried, host) {
			continue
		}
		r.tried = append(r.tried, host)
		// Another machine at an address that the member once had is no news.
		if m, err := f.openElsewhere(ctx, r.member, host, usual); err == nil || observed.IsAbsent(r.err) && deniedBy(err) != "" {
			r.machine, r.err, r.asked = m, err, false
		}
	}
}

// lastSeen maps members to where a running member knows them. One whose record
// or URL has moved ahead of it still shows by its open connections.
func (f finder) lastSeen(ctx context.Context, results []*loginResult) map[string][]string {
	hosts, machines := map[string][]string{}, reached(results)
	for _, running := range machines {
		peers := running.Session.Peers(ctx, running.State)
		if len(peers) == 0 {
			continue
		}
		var unknown []string
		for _, address := range otherPeers(ctx, running, machines) {
			unknown = append(unknown, address.String())
		}
		for _, peer := range peers {
			if r := resultOf(results, peer.Name); r != nil && r.machine == nil {
				host, _ := member.HostPort(strings.Join(peer.PeerURLs, ","))
				hosts[peer.Name] = append(f.hostsOf(ctx, running, host), unknown...)
			}
		}
		break
	}
	return hosts
}

// hostsOf adds to a name its addresses, if only the members know them.
func (f finder) hostsOf(ctx context.Context, resolver *Machine, host string) []string {
	if !f.cluster.Network.HostsFile {
		return []string{host}
	}
	var hosts []string
	found, _ := resolver.Session.Resolve(ctx, host) // none, then
	for _, address := range found[host] {
		hosts = append(hosts, address.String())
	}
	return append(hosts, host)
}

// hostsAfterSwitch is where a machine may be once its new network is active, the likeliest first.
func (f finder) hostsAfterSwitch(m *Machine) []string {
	old := m.Session.Login.Host
	if old == "" {
		return []string{old}
	}
	hosts := f.declaredHosts(m.Member)
	// An sshHost that is the old address is the last place where it will be.
	if hosts[0] == m.State.Address().String() && m.IP != m.State.Address() {
		hosts = hosts[1:]
	}
	if !slices.Contains(hosts, old) {
		hosts = append(hosts, old)
	}
	return hosts
}

func (f finder) loginAt(host string) ssh.Login {
	if f.glances {
		return ssh.Login{SSH: f.cluster.SSH, Host: host, Timeout: glanceTimeout, NoPrompt: true}
	}
	return ssh.Login{SSH: f.cluster.SSH, Host: host, Timeout: loginTimeout}
}

// openElsewhere also accepts the host key that ssh knows for the machine's usual host.
func (f finder) openElsewhere(ctx context.Context, declared spec.Member, host, usual string) (*Machine, error) {
	login := ssh.Login{SSH: f.cluster.SSH, Host: host, Timeout: loginTimeout / 2, Fresh: true}
	m, err := f.open(ctx, declared, login)
	if deniedBy(err) != "" && host != usual {
		login.KnownAs = usual
		return f.open(ctx, declared, login)
	}
	return m, err
}

// open logs in, and checks that the machine is that member's.
func (f finder) open(ctx context.Context, declared spec.Member, login ssh.Login) (*Machine, error) {
	if f.mayBeInstalling && login.Host != "" && !login.Interactive {
		if err := checkInstalled(ctx, login); err != nil {
			return nil, err
		}
	}
	session, err := remote.Open(ctx, login)
	if err != nil {
		return nil, err
	}
	state, err := session.Inspect(ctx)
	switch host, cluster := cmp.Or(login.Host, "this machine"), state.Installed[member.ClusterVar]; {
	case err != nil:
	case !f.glances:
		err = identify(f.cluster, f.secrets, declared, state, host)
	// A glance takes a machine with any CA, since its record may show whose secrets are out of date.
	case state.Name() != declared.Name, cluster != "" && cluster != f.cluster.Name:
		err = fmt.Errorf("%s leads to another machine", host)
	}
	if err != nil {
		return nil, errors.Join(err, session.Close())
	}
	return &Machine{Member: declared, Session: session, State: state}, nil
}
