package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/access/ssh"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// These bound ssh's connection and key exchange. That of a glance is short, since where SSH is filtered every run waits for it.
const loginTimeout, glanceTimeout = 20 * time.Second, 5 * time.Second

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
	// askedAfter is the refusal that led to the last such login.
	askedAfter string
}

func (ms *Machines) resultOf(name string) *loginResult {
	if i := slices.IndexFunc(ms.results, func(r *loginResult) bool { return r.member.Name == name }); i >= 0 {
		return ms.results[i]
	}
	return nil
}

// findAll looks for each member that has no machine yet where the file puts it, and then where the others
// last saw it: a changed name or address is not there yet. It fails only if a
// login leads to the wrong machine.
func (ms *Machines) findAll(ctx context.Context) error {
	ms.tryEach(ctx, func(r *loginResult) {
		if r.tried = nil; r.machine != nil {
			return
		}
		login := ms.loginAt(ms.cluster.SSHHost(r.member))
		// The member that etcdgen runs on needs no ssh.
		if ms.options.Via != route.SSH && r.member.Name == route.ThisMember(ms.cluster) {
			login = ssh.Login{}
		}
		if r.machine, r.err = ms.open(ctx, r.member, login); errors.Is(r.err, context.DeadlineExceeded) {
			r.err = errors.New("no answer over SSH within the timeout")
		}
		r.asked = r.asked && r.err != nil && r.err.Error() == r.askedAfter
	})
	if ms.options.glance {
		return nil
	}
	if len(ms.Reached()) == 0 {
		ms.tryEach(ctx, func(r *loginResult) { ms.tryHosts(ctx, r, ms.declaredHosts(r.member)) })
	}
	if count := len(ms.Reached()); count > 0 && count < len(ms.results) {
		lastSeen := ms.lastSeen(ctx)
		ms.tryEach(ctx, func(r *loginResult) {
			ms.tryHosts(ctx, r, slices.Concat(lastSeen[r.member.Name], ms.declaredHosts(r.member)))
		})
	}

	var wrong []error
	for _, r := range ms.results {
		if _, ok := errors.AsType[wrongMachine](r.err); ok {
			wrong = append(wrong, fmt.Errorf("%s: %w", r.member.Name, r.err))
		}
	}
	return errors.Join(wrong...)
}

// tryEach tries all at once. It then repeats each denied login with ssh free to
// ask, one at a time, since they share the terminal.
func (ms *Machines) tryEach(ctx context.Context, try func(*loginResult)) {
	atOnce(ms.results, func(_ int, r *loginResult) { try(r) })
	for _, r := range ms.results {
		// ssh never asks about a changed key, and at another address it might accept it as a new one.
		if host := deniedBy(r.err); host != "" && ms.options.Interactive && !r.asked && !changedHostKey(r.err) {
			login := ms.loginAt(host)
			login.Interactive, r.askedAfter = true, r.err.Error()
			r.machine, r.err = ms.open(ctx, r.member, login)
			// A machine that was not ready has not refused the user's answer, and will need it again.
			r.asked = deniedBy(r.err) != ""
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

func refusedHostKey(err error) bool {
	sshErr, ok := errors.AsType[*observed.SSHError](err)
	return ok && sshErr.RefusedHostKey()
}

func changedHostKey(err error) bool {
	sshErr, ok := errors.AsType[*observed.SSHError](err)
	return ok && sshErr.ForgetHostKey() != nil
}

func (ms *Machines) declaredHosts(m spec.Member) []string {
	hosts := []string{ms.cluster.SSHHost(m)}
	if m.Address().IsValid() {
		hosts = append(hosts, m.Address().String())
	}
	if name := ms.cluster.Host(m); ms.cluster.HasURLs(m) && !slices.Contains(hosts, name) {
		hosts = append(hosts, name)
	}
	return slices.Compact(hosts)
}

func (ms *Machines) tryHosts(ctx context.Context, r *loginResult, hosts []string) {
	usual := ms.cluster.SSHHost(r.member)
	for _, host := range hosts {
		if r.machine != nil || host == "" || host == usual || slices.Contains(r.tried, host) {
			continue
		}
		r.tried = append(r.tried, host)
		m, err := ms.openElsewhere(ctx, r.member, host, usual, refusedHostKey(r.err))
		// Another machine at an address that the member once had is no news.
		if err == nil || observed.IsAbsent(r.err) && deniedBy(err) != "" {
			r.machine, r.err, r.asked = m, err, false
		}
	}
}

// lastSeen maps members to where a running member knows them. One whose record
// or URL has moved ahead of it still shows by its open connections.
func (ms *Machines) lastSeen(ctx context.Context) map[string][]string {
	hosts, machines := map[string][]string{}, ms.Reached()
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
			if r := ms.resultOf(peer.Name); r != nil && r.machine == nil {
				host, _ := member.HostPort(strings.Join(peer.PeerURLs, ","))
				hosts[peer.Name] = append(ms.hostsOf(ctx, running, host), unknown...)
			}
		}
		break
	}
	return hosts
}

// hostsOf adds to a name its addresses, if only the members know them.
func (ms *Machines) hostsOf(ctx context.Context, resolver *Machine, host string) []string {
	if !ms.cluster.Network.HostsFile {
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
func (ms *Machines) hostsAfterSwitch(m *Machine) []string {
	if m.Session.Login.Host == "" {
		return []string{""}
	}
	hosts := ms.declaredHosts(m.Member)
	// An sshHost that is the old address is the last place where it will be.
	if hosts[0] == m.State.Address().String() && m.IP != m.State.Address() {
		hosts = hosts[1:]
	}
	for _, host := range m.earlierHosts {
		if !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

func (ms *Machines) loginAt(host string) ssh.Login {
	if ms.options.glance {
		return ssh.Login{SSH: ms.cluster.SSH, Host: host, Timeout: glanceTimeout, NoPrompt: true}
	}
	return ssh.Login{SSH: ms.cluster.SSH, Host: host, Timeout: loginTimeout}
}

// openElsewhere also accepts the host key that ssh knows for the machine's usual host. ssh may learn a new
// key only if it knows none for that host. knownOnly forbids that too, once ssh has refused a key of the member.
func (ms *Machines) openElsewhere(ctx context.Context, declared spec.Member, host, usual string, knownOnly bool) (*Machine, error) {
	login := ssh.Login{SSH: ms.cluster.SSH, Host: host, Timeout: loginTimeout / 2, Fresh: true, KnownOnly: knownOnly || host != usual}
	m, err := ms.open(ctx, declared, login)
	if deniedBy(err) == "" || host == usual {
		return m, err
	}
	login.KnownAs = usual
	if m, err = ms.open(ctx, declared, login); knownOnly || !refusedHostKey(err) || changedHostKey(err) {
		return m, err
	}
	login.KnownAs, login.KnownOnly = "", false
	return ms.open(ctx, declared, login)
}

// open logs in, and checks that the machine is that member's.
func (ms *Machines) open(ctx context.Context, declared spec.Member, login ssh.Login) (*Machine, error) {
	if ms.mayBeInstalling && login.Host != "" {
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
	case !ms.options.glance:
		err = identify(ms.cluster, ms.secrets, declared, state, host)
	// A glance takes a machine with any CA, since its record may show whose secrets are out of date.
	case state.Name() != declared.Name, cluster != "" && cluster != ms.cluster.Name:
		err = fmt.Errorf("%s leads to another machine", host)
	}
	if err != nil {
		return nil, errors.Join(err, session.Close())
	}
	return &Machine{Member: declared, Session: session, State: state}, nil
}
