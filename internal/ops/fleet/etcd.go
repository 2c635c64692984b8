package fleet

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/access/etcdclient"
	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/rbac"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// requestTimeout is how long a member has for one request.
const requestTimeout = 10 * time.Second

// Etcd calls the members' etcd as the admin, or as the client of --credentials.
type Etcd struct {
	observer *etcdclient.Observer
	via      route.Via
	// machines are asked anew for each call, since a member may move or change during a run.
	machines *Machines
	progress Progress

	mu       sync.Mutex
	evidence health.Evidence
	// auth has each cluster's answer to whether its authentication is on.
	auth map[health.ID]health.Auth

	// held is this command's hold on the maintenance lock, once it has taken it, and endLease gives that up.
	held     observed.LockHolder
	endLease func()
}

func (e *Etcd) connect(ctx context.Context, s *secrets.Secrets, client *secrets.Client, via route.Via) error {
	dialer, chosen, err := route.Open(ctx, e.machines.cluster, via, e.machines.endpoints(), e.progress.Log)
	if err != nil {
		return err
	}
	e.via = chosen
	if client != nil {
		e.observer = etcdclient.NewObserver(dialer, client.Pair, client.Trusted, requestTimeout)
		return nil
	}
	e.observer, err = NewObserver(dialer, s, requestTimeout)
	return err
}

func (e *Etcd) close() {
	e.endLease()
	if e.observer != nil {
		_ = e.observer.Close() // nothing is left to do about it
	}
}

// endpoint is that of a member of the file.
func (e *Etcd) endpoint(name string) health.Endpoint {
	all := e.machines.endpoints()
	return all[slices.IndexFunc(all, func(endpoint health.Endpoint) bool { return endpoint.Member == name })]
}

// Ask asks one member of the file for its status.
func (e *Etcd) Ask(ctx context.Context, name string) health.Answer {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return e.observer.Ask(ctx, e.endpoint(name))
}

// AskTarget is [Etcd.Ask] for a member that need not be in the file.
func (e *Etcd) AskTarget(ctx context.Context, target observed.Target) health.Answer {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return e.observer.Ask(ctx, health.Endpoint{Target: target})
}

// Observe tells how the cluster is now.
func (e *Etcd) Observe(ctx context.Context) *health.Report {
	asking, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answers := e.observer.Observe(asking, e.machines.endpoints())
	e.mu.Lock()
	defer e.mu.Unlock()
	evidence := e.evidence
	evidence.Machines, evidence.Unreached = e.machines.states()
	report := health.Assess(e.machines.cluster, answers, evidence)
	if _, known := e.auth[report.ClusterID]; !known && report.Quorum {
		if auth, err := e.observer.AskAuth(ctx, report); err == nil {
			e.auth[report.ClusterID] = auth
		}
	}
	if evidence.Auth = e.auth[report.ClusterID]; evidence.Auth.Enabled {
		report = health.Assess(e.machines.cluster, answers, evidence)
	}
	return report
}

// ReadRights is [etcdclient.Observer.ReadRBAC] for this command's file.
func (e *Etcd) ReadRights(ctx context.Context, report *health.Report) (rbac.State, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*requestTimeout)
	defer cancel()
	return e.observer.ReadRBAC(ctx, e.machines.cluster, report)
}

func (e *Etcd) setLock(cluster member.Lineage) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.evidence.Lock, e.evidence.Accept = cluster, cluster.ID
}

// CompareHashes is [etcdclient.Observer.CompareHashes] within the context's deadline, or else the command's timeout.
func (e *Etcd) CompareHashes(ctx context.Context, report *health.Report) (differing []string, err error) {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, e.progress.Timeout)
		defer cancel()
	}
	return e.observer.CompareHashes(ctx, report)
}

// ObserveSettled is [Etcd.Observe], but waits for an election to end.
func (e *Etcd) ObserveSettled(ctx context.Context) (report *health.Report) {
	_ = e.progress.WaitAtMost(ctx, SettleTime/3, func() error { // the last report stands
		report = e.Observe(ctx)
		if len(report.Where(func(m health.Member) bool { return m.Answered && m.State == health.Unhealthy })) > 0 {
			return errors.New("a member runs but does not serve")
		}
		return nil
	})
	return report
}

// Client is a client of one member. The fleet closes it.
func (e *Etcd) Client(target observed.Target) (*clientv3.Client, error) {
	return e.observer.Client(target)
}

// DialTLS is [etcdclient.Observer.DialTLS].
func (e *Etcd) DialTLS(ctx context.Context, target observed.Target) (net.Conn, error) {
	return e.observer.DialTLS(ctx, target)
}

// Disconnect drops the connection to a member, which would keep it from stopping at once.
func (e *Etcd) Disconnect(name string) { e.observer.Disconnect(e.endpoint(name).Target) }

// A Request is one call of etcd's API.
type Request = etcdclient.Request

// Send sends one short request to a serving voter: another than the one to avoid, if there is one.
func (e *Etcd) Send(ctx context.Context, report *health.Report, avoid string, request Request) error {
	serving := report.Serving()
	if len(serving) == 0 {
		return report.NoQuorum()
	}
	other := slices.IndexFunc(serving, func(m health.Member) bool { return m.Name != avoid })
	return e.SendTo(ctx, serving[max(other, 0)], requestTimeout, request)
}

// SendTo sends a request to one member.
func (e *Etcd) SendTo(ctx context.Context, m health.Member, timeout time.Duration, request Request) error {
	client, err := e.Client(m.Target)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return request(ctx, client)
}

// TransferLeadership moves the leadership away from a member, if it has it and another can take it.
// The unfit members cannot.
func (e *Etcd) TransferLeadership(ctx context.Context, report *health.Report, from string, unfit ...string) error {
	candidates := report.Where(func(m health.Member) bool {
		return m.State == health.Voter && m.Name != from && !slices.Contains(unfit, m.Name)
	})
	if report.Leader != from || len(candidates) == 0 {
		return nil
	}
	// The first in the file is also the first to have been through a rolling change.
	next := candidates[0]
	const farBehind = 1000
	if *next.RaftLag > farBehind {
		next = slices.MinFunc(candidates, func(a, b health.Member) int { return cmp.Compare(*a.RaftLag, *b.RaftLag) })
	}
	err := e.SendTo(ctx, report.Member(from), requestTimeout, func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.MoveLeader(ctx, uint64(next.ID))
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot transfer leadership to %s: %w", next.Name, err)
	}
	e.progress.Logf("%s: transferred leadership to %s", from, next.Name)
	return nil
}

// adminIdentity is the certificate with which commands call etcd.
func adminIdentity(s *secrets.Secrets) (tls.Certificate, error) {
	pair, err := s.IssueClient(spec.Client{Name: spec.Admin})
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(pair.Cert, pair.Key)
}

// NewObserver returns an observer with the admin's certificate that has not connected yet.
func NewObserver(dialer etcdclient.Dialer, s *secrets.Secrets, timeout time.Duration) (*etcdclient.Observer, error) {
	admin, err := adminIdentity(s)
	return etcdclient.NewObserver(dialer, admin, s.Bundle(), timeout), err
}
