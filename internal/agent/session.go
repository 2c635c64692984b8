package agent

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/access/etcdclient"
	"github.com/etcdgen/etcdgen/internal/clusterlock"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// A session is a connection to this machine's etcd, which has just served a read. Each
// round makes its own, so it always has the current certificates and address, and
// no open connection delays etcd's stop.
type session struct {
	observer *etcdclient.Observer
	self     health.Answer
	client   *clientv3.Client
	lock     clusterlock.State
	// tls is for a further connection to it.
	tls *tls.Config
}

// open also updates the metrics, and releases a hold of this member's that has served its purpose.
// If it fails, the session is closed and has only the member's answer.
func (a *agent) open(ctx context.Context) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	s, err := dial(ctx)
	if a.metrics.setSession(s); err != nil {
		return s, err
	}
	if err := a.releaseIfDone(ctx, s); err != nil {
		s.close()
		return s, err
	}
	a.metrics.setLock(s.lock)
	a.board.update(func(b *notes) { b.mayReboot = s.holds(observed.ForReboot) })
	return s, nil
}

// dial gives a closed session with only the member's answer, if it fails.
func dial(ctx context.Context) (s *session, err error) {
	s = &session{}
	if s.observer, s.tls, err = newObserver(); err != nil {
		return s, err
	}
	s.self = s.observer.Ask(ctx, ownEndpoint())
	if err = s.readLock(ctx); err != nil {
		s.close()
	}
	return s, err
}

// newObserver uses the peer certificate, the one that a member may use as a client.
func newObserver() (*etcdclient.Observer, *tls.Config, error) {
	pair, pairErr := tls.LoadX509KeyPair(member.PeerCert, member.PeerKey)
	bundle, err := os.ReadFile(member.CACert)
	if err = cmp.Or(pairErr, err); err != nil {
		return nil, nil, err
	}
	// Every member's certificate has that name.
	config := &tls.Config{
		Certificates: []tls.Certificate{pair}, RootCAs: x509.NewCertPool(), ServerName: "localhost", MinVersion: tls.VersionTLS12,
	}
	config.RootCAs.AppendCertsFromPEM(bundle)
	return etcdclient.NewObserver(etcdclient.Direct{}, pair, bundle, requestTimeout/3), config, nil
}

func ownName() string { return member.ReadEnv(member.EtcdEnv)[member.NameVar] }

func ownEndpoint() health.Endpoint {
	host, port := member.HostPort(member.ReadEnv(member.ListenEnv)[member.ListenClientURLsVar])
	return health.Endpoint{Target: observed.Target{Member: ownName(), Host: host, Port: port}, Unknown: host == ""}
}

// readLock succeeds only on a voter that has caught up, and that is not being defragmented.
func (s *session) readLock(ctx context.Context) (err error) {
	if fault, found := s.self.Fault(); found {
		return errors.New(fault.Cause)
	}
	if s.self.Status.IsLearner {
		return errors.New("it is a learner")
	}
	if s.client, err = s.observer.Client(s.self.Target); err != nil {
		return err
	}
	if s.lock, err = clusterlock.Read(ctx, s.client); err != nil {
		return fmt.Errorf("cannot read the maintenance lock: %w", err)
	}
	return nil
}

func (s *session) close() { _ = s.observer.Close() } // nothing is left to do about it

// holds reports whether this member has the lock for that reason.
func (s *session) holds(reason observed.LockReason) bool {
	holder := s.lock.Holder
	return holder != nil && holder.MemberID == s.self.MemberID() && holder.Reason == reason
}
