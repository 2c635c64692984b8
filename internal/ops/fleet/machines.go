package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// Machines are the logins on the machines of the file's members.
type Machines struct {
	cluster  *spec.Cluster
	secrets  *secrets.Secrets
	options  Options
	progress Progress
	// mayBeInstalling is true while machines are awaited that an installer runs on first.
	mayBeInstalling bool
	// results are in the file's order.
	results []*loginResult
	// unlisted are the machines from [Machines.OpenUnlisted], and kept those from [Machines.KeepUnlisted].
	unlisted, kept []*Machine
}

func (ms *Machines) close() {
	for _, m := range slices.Concat(ms.Reached(), ms.unlisted) {
		_ = m.Session.Close() // nothing is left to do about it
	}
}

// Reached lists the machines that have a login, in the file's order.
func (ms *Machines) Reached() (machines []*Machine) {
	for _, result := range ms.results {
		if result.machine != nil {
			machines = append(machines, result.machine)
		}
	}
	return machines
}

// Unreached has an [UnreachableError] for each of the others.
func (ms *Machines) Unreached() (errs []error) {
	for _, result := range ms.results {
		if _, err := ms.Get(result.member.Name); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

// Get returns the machine of a member of the file, or else an [UnreachableError].
func (ms *Machines) Get(name string) (*Machine, error) {
	result := ms.resultOf(name)
	switch {
	case result == nil:
		return nil, &UnreachableError{name, errors.New("is not in " + ms.cluster.File)}
	case result.machine == nil:
		return nil, &UnreachableError{name, result.err}
	}
	return result.machine, nil
}

// OpenUnlisted logs in to the machine of a member that is in the cluster but not
// in the file. The fleet closes its session.
func (ms *Machines) OpenUnlisted(ctx context.Context, unlisted health.Member) (*Machine, error) {
	host, _ := member.HostPort(unlisted.PeerURL)
	hosts := []string{host}
	if others := ms.Reached(); len(others) > 0 {
		hosts = ms.hostsOf(ctx, others[0], host)
	}
	err := errors.New("it has no peer URL")
	for _, host := range slices.DeleteFunc(hosts, func(host string) bool { return host == "" }) {
		login := ms.loginAt(host)
		login.Interactive = ms.options.Interactive
		var m *Machine
		if m, err = ms.open(ctx, spec.Member{Name: unlisted.Name}, login); err == nil {
			ms.unlisted = append(ms.unlisted, m)
			return m, nil
		}
	}
	return nil, &UnreachableError{unlisted.Name, err}
}

// KeepUnlisted is [Machines.OpenUnlisted] for a machine that [Machines.WithUnlisted] is to list.
func (ms *Machines) KeepUnlisted(ctx context.Context, unlisted health.Member) (*Machine, error) {
	m, err := ms.OpenUnlisted(ctx, unlisted)
	if err == nil {
		ms.kept = append(ms.kept, m)
	}
	return m, err
}

// WithUnlisted is [Machines.Reached], and then the machines from [Machines.KeepUnlisted].
func (ms *Machines) WithUnlisted() []*Machine { return slices.Concat(ms.Reached(), ms.kept) }

// Reconnect logs in again to a machine whose network has been switched, at its
// declared or its old address, and takes its lock again. If that fails, the
// machine counts as unreachable from then on.
func (ms *Machines) Reconnect(ctx context.Context, m *Machine, limit time.Duration) error {
	old := m.Session.Login
	m.earlierHosts = append(m.earlierHosts, old.Host)
	// The name that led to it may lead to its new address by now.
	if address := m.State.Address(); address.IsValid() {
		m.earlierHosts = append(m.earlierHosts, address.String())
	}
	// A rollback, ours or its own, may take it to an address that it left in an earlier run.
	if address := m.State.EarlierIP; address != "" {
		m.earlierHosts = append(m.earlierHosts, address)
	}
	hosts := ms.hostsAfterSwitch(m)
	err := Progress{Timeout: limit}.Wait(ctx, func() (err error) {
		for _, host := range hosts {
			var found *Machine
			if found, err = ms.openElsewhere(ctx, m.Member, host, cmp.Or(old.KnownAs, old.Host), false); err == nil {
				return ms.resume(ctx, m, found)
			}
		}
		return err
	})
	if result := ms.resultOf(m.Name); err != nil && result != nil {
		result.machine, result.err = nil, err
	}
	return err
}

// resume gives m the new login, unless the switch is still under way.
func (ms *Machines) resume(ctx context.Context, m, found *Machine) error {
	err := found.Session.HasSwitched(ctx)
	if err == nil {
		err = ms.lock(ctx, found)
	}
	if err != nil {
		return errors.Join(err, found.Session.Close())
	}
	found.earlierHosts = m.earlierHosts
	*m = *found
	return nil
}

// endpoints puts each member where its machine says that it listens, which holds
// whatever the file or DNS have changed to.
func (ms *Machines) endpoints() []health.Endpoint {
	endpoints := health.Endpoints(ms.cluster)
	for i, result := range ms.results {
		endpoint, m := &endpoints[i], result.machine
		endpoint.Lookup = ""
		if m == nil {
			endpoint.SSHHost = ""
			continue
		}
		if login := m.Session.Login; login.Host != "" {
			endpoint.SSHHost, endpoint.KnownAs = login.Host, login.KnownAs
		}
		if host, port := m.State.ClientListener(); host != "" {
			endpoint.Host, endpoint.Port = host, port
		}
		endpoint.PeerURLs = append(endpoint.PeerURLs, m.State.PeerURL(), m.State.EarlierPeerURL())
	}
	return append(endpoints, health.JoinEndpoints(ms.cluster)...)
}

// states is what the logins have shown of each machine, and why there is none on the others.
func (ms *Machines) states() (states map[string]observed.State, unreached map[string]error) {
	states, unreached = map[string]observed.State{}, map[string]error{}
	for _, result := range ms.results {
		if result.machine == nil {
			unreached[result.member.Name] = result.err
		} else {
			states[result.member.Name] = result.machine.State
		}
	}
	return states, unreached
}
