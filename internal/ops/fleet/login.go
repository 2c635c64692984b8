package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/access/ssh"
	"github.com/etcdgen/etcdgen/internal/envfile"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// loginTime bounds ssh's connection and key exchange.
const loginTime = 20 * time.Second

func (f *Fleet) loginAt(host string) ssh.Login {
	return ssh.Login{SSH: f.Cluster.SSH, Host: host, Patience: loginTime}
}

// findMachines looks for each member where the file puts it, and then where the
// others last saw it: a changed name or address is not there yet.
func (f *Fleet) findMachines(ctx context.Context) error {
	here := route.ThisMember(f.Cluster)
	_ = Each(f.Machines, func(m *Machine) error { // each keeps its own error
		login := f.loginAt(ssh.HostOf(f.Cluster, m.Member))
		if m.Name == here && f.Via != route.SSH {
			login = ssh.Login{}
		}
		m.Err = f.login(ctx, m, login)
		return nil
	})
	for _, m := range f.Machines {
		f.askUser(ctx, m)
	}

	if len(f.Reached()) == 0 {
		f.search(ctx, nil)
	}
	if reached := len(f.Reached()); reached > 0 && reached < len(f.Machines) {
		f.search(ctx, f.lastSeen(ctx))
	}

	var wrong []error
	for _, m := range f.Machines {
		if _, ok := errors.AsType[wrongMachine](m.Err); ok {
			wrong = append(wrong, m.Blame(m.Err))
		}
	}
	return errors.Join(wrong...)
}

func (f *Fleet) search(ctx context.Context, lastSeen map[string][]string) {
	_ = Each(f.Machines, func(m *Machine) error {
		f.tryHosts(ctx, m, append(lastSeen[m.Name], f.declaredHosts(m)...))
		return nil
	})
	for _, m := range f.Machines {
		f.askUser(ctx, m)
	}
}

// askUser repeats a denied login with ssh free to ask; one at a time, as they share the terminal.
func (f *Fleet) askUser(ctx context.Context, m *Machine) {
	if denied := deniedBy(m.Err); denied != "" && f.MayAsk {
		login := f.loginAt(denied)
		login.MayAsk = true
		if m.Err = f.login(ctx, m, login); m.Err != nil {
			m.Err = asked{m.Err}
		}
	}
}

// asked marks a login that the user has been asked about.
type asked struct{ error }

func (a asked) Unwrap() error { return a.error }

func deniedBy(err error) (host string) {
	_, wasAsked := errors.AsType[asked](err)
	if sshErr, ok := errors.AsType[*ssh.Error](err); ok && sshErr.Denied() && !wasAsked {
		return sshErr.Host
	}
	return ""
}

func (f *Fleet) declaredHosts(m *Machine) []string {
	hosts := []string{ssh.HostOf(f.Cluster, m.Member)}
	if m.IP.IsValid() {
		hosts = append(hosts, m.IP.String())
	}
	if name := f.Cluster.Host(m.Member); !slices.Contains(hosts, name) {
		hosts = append(hosts, name)
	}
	return slices.Compact(hosts)
}

func (f *Fleet) tryHosts(ctx context.Context, m *Machine, hosts []string) {
	usual := ssh.HostOf(f.Cluster, m.Member)
	for _, host := range hosts {
		if m.Reached() || host == "" || host == usual || slices.Contains(m.tried, host) {
			continue
		}
		m.tried = append(m.tried, host)
		// Another machine at an address that the member once had is no news.
		if err := f.loginElsewhere(ctx, m, host, usual); err == nil || m.Absent() && deniedBy(err) != "" {
			m.Err = err
		}
	}
}

// loginElsewhere also accepts the host key that ssh knows for the machine's usual host.
func (f *Fleet) loginElsewhere(ctx context.Context, m *Machine, host, usual string) error {
	login := ssh.Login{SSH: f.Cluster.SSH, Host: host, Patience: loginTime / 2, Fresh: true}
	err := f.login(ctx, m, login)
	if deniedBy(err) != "" && host != usual {
		login.KnownAs = usual
		err = f.login(ctx, m, login)
	}
	return err
}

// lastSeen maps members to where a running member knows them. One whose record
// or URL has moved ahead of it still shows by its open connections.
func (f *Fleet) lastSeen(ctx context.Context) map[string][]string {
	hosts := map[string][]string{}
	for _, witness := range f.Reached() {
		peers := witness.Peers(ctx, witness.State)
		if len(peers) == 0 {
			continue
		}
		var callers []string
		for _, address := range witness.Callers(ctx, witness.State) {
			if !slices.ContainsFunc(f.Reached(), func(m *Machine) bool { return m.State.Address() == address }) {
				callers = append(callers, address.String())
			}
		}
		for _, peer := range peers {
			if m := f.Machine(peer.Name); m != nil && !m.Reached() {
				host, _ := envfile.HostPort(strings.Join(peer.PeerURLs, ","))
				hosts[peer.Name] = append(f.hostsOf(ctx, witness, host), callers...)
			}
		}
		break
	}
	return hosts
}

// hostsOf adds to a name its addresses, if only the members know them.
func (f *Fleet) hostsOf(ctx context.Context, witness *Machine, host string) []string {
	if !f.Cluster.Network.HostsFile {
		return []string{host}
	}
	var hosts []string
	found, _ := witness.Resolve(ctx, host) // none, then
	for _, address := range found[host] {
		hosts = append(hosts, address.String())
	}
	return append(hosts, host)
}

func (f *Fleet) login(ctx context.Context, m *Machine, login ssh.Login) error {
	session, err := remote.Open(ctx, login)
	if err != nil {
		return err
	}
	state, err := session.Inspect(ctx)
	if err == nil {
		err = identify(f.Cluster, f.Secrets.Bundle(), m.Member, state, cmp.Or(login.Host, "this machine"))
	}
	if err != nil {
		return errors.Join(err, session.Close())
	}
	m.Session, m.State = session, state
	return nil
}

// Absent reports whether nothing at all answers for the member, as when its machine is off.
func (m *Machine) Absent() bool {
	sshErr, ok := errors.AsType[*ssh.Error](m.Err)
	return ok && !sshErr.Denied()
}

// Unreached is why there is no session, and what to do about it.
func (m *Machine) Unreached() error {
	if sshErr, ok := errors.AsType[*ssh.Error](m.Err); ok {
		return m.Blame(problem.New(sshErr.Error(), sshErr.Remedy()))
	}
	return m.Blame(m.Err)
}

// Visit logs in to the machine of a member that is not in the file. The caller
// closes it, if it was reached.
func (f *Fleet) Visit(ctx context.Context, stray health.Member) *Machine {
	host, _ := envfile.HostPort(stray.PeerURL)
	m := &Machine{Member: spec.Member{Name: stray.Name}, Err: errors.New("it has no peer URL")}
	hosts := []string{host}
	if reached := f.Reached(); len(reached) > 0 {
		hosts = f.hostsOf(ctx, reached[0], host)
	}
	for _, host := range hosts {
		if host == "" || m.Reached() {
			continue
		}
		login := f.loginAt(host)
		login.MayAsk = f.MayAsk
		m.Err = f.login(ctx, m, login)
	}
	return m
}

// Rejoin logs in again to a machine whose network has been switched, at its
// declared or its old address, and takes its lock again.
func (f *Fleet) Rejoin(ctx context.Context, m *Machine, limit time.Duration) error {
	old := m.Login
	hosts := []string{old.Host}
	if old.Host != "" {
		hosts = f.declaredHosts(m)
	}
	// An sshHost that is the old address is the last place where it will be.
	if hosts[0] == m.State.Address().String() && m.IP != m.State.Address() {
		hosts = hosts[1:]
	}
	if !slices.Contains(hosts, old.Host) {
		hosts = append(hosts, old.Host)
	}
	m.Session = nil
	return poll(ctx, limit, func() error {
		for _, host := range hosts {
			if m.Err = f.loginElsewhere(ctx, m, host, cmp.Or(old.KnownAs, old.Host)); m.Err != nil {
				continue
			}
			if m.Err = m.Switched(ctx); m.Err == nil {
				m.Err = f.lock(ctx, m)
			}
			if m.Err != nil {
				_ = m.Close() // the switch is still under way
				m.Session = nil
			}
			break
		}
		return m.Err
	})
}
