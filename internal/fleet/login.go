package fleet

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/envfile"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/remote"
	"github.com/etcdgen/etcdgen/internal/route"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/ssh"
)

// loginTime bounds ssh's connection and key exchange.
const loginTime = 20 * time.Second

func (f *Fleet) loginAt(host string) ssh.Login {
	return ssh.Login{SSH: f.Cluster.SSH, Host: host, Patience: min(loginTime, f.Timeout)}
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

	if len(f.Reached()) < len(f.Machines) {
		lastSeen := f.lastSeen(ctx)
		_ = Each(f.Machines, func(m *Machine) error {
			f.tryHosts(ctx, m, append(lastSeen[m.Name], f.declaredHosts(m)...))
			return nil
		})
		for _, m := range f.Machines {
			f.askUser(ctx, m)
		}
	}

	var wrong []error
	for _, m := range f.Machines {
		if _, ok := errors.AsType[wrongMachine](m.Err); ok {
			wrong = append(wrong, m.Blame(m.Err))
		}
	}
	return errors.Join(wrong...)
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
	return hosts
}

func (f *Fleet) tryHosts(ctx context.Context, m *Machine, hosts []string) {
	tried := []string{ssh.HostOf(f.Cluster, m.Member)}
	for _, host := range hosts {
		if m.Reached() || slices.Contains(tried, host) {
			continue
		}
		tried = append(tried, host)
		// Another machine at an address that the member once had is no news.
		if err := f.login(ctx, m, f.loginAt(host)); err == nil || m.Absent() && deniedBy(err) != "" {
			m.Err = err
		}
	}
}

// lastSeen maps members to their hosts in a running member's list.
func (f *Fleet) lastSeen(ctx context.Context) map[string][]string {
	hosts := map[string][]string{}
	for _, witness := range f.Reached() {
		for _, peer := range witness.Peers(ctx, witness.State) {
			if m := f.Machine(peer.Name); m != nil && !m.Reached() && len(peer.PeerURLs) > 0 {
				host, _ := envfile.HostPort(peer.PeerURLs[0])
				hosts[peer.Name] = f.hostsOf(ctx, witness, host)
			}
		}
		if len(hosts) > 0 {
			break
		}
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

// Rejoin logs in again to a machine whose network has been switched, at its old
// or its declared address, and takes its lock again.
func (f *Fleet) Rejoin(ctx context.Context, m *Machine) error {
	old := m.Login
	old.Fresh, old.MayAsk, old.Patience = true, false, min(old.Patience, 10*time.Second)
	logins := []ssh.Login{old}
	if old.Host != "" {
		hosts := f.declaredHosts(m)
		if earlier, err := netip.ParseAddr(old.Host); err == nil && earlier != m.IP || m.SSHHost == "" {
			logins = nil // the declared ones are the likelier
		}
		for _, host := range append(hosts, old.Host) {
			if !slices.ContainsFunc(logins, func(l ssh.Login) bool { return l.Host == host }) {
				logins = append(logins, old)
				logins[len(logins)-1].Host = host
			}
		}
	}
	m.Session = nil
	return f.Await(ctx, func() error {
		for _, login := range logins {
			if m.Err = f.login(ctx, m, login); deniedBy(m.Err) != "" {
				// It is the same machine, so it must have the same host key.
				login.KnownAs = cmp.Or(old.KnownAs, old.Host)
				m.Err = f.login(ctx, m, login)
			}
			if !m.Reached() {
				continue
			}
			if m.Err = m.Switched(ctx); m.Err == nil {
				return Final(f.lock(ctx, m))
			}
			_ = m.Close()
			m.Session = nil
		}
		return m.Err
	})
}
