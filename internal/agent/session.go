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
func (a *agent) open(ctx context.Context) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	s, err := dial(ctx)
	if a.metrics.setMember(s.self); err != nil {
		return nil, err
	}
	if err := a.releaseIfDone(ctx, s); err != nil {
		s.close()
		return nil, err
	}
	a.metrics.setLock(s.lock)
	return s, nil
}

// dial uses the peer certificate, the one that a member may use as a client. If it
// fails, the session is closed and has only the member's answer.
func dial(ctx context.Context) (*session, error) {
	s := &session{}
	pair, pairErr := tls.LoadX509KeyPair(member.PeerCert, member.PeerKey)
	bundle, err := os.ReadFile(member.CACert)
	if err = cmp.Or(pairErr, err); err != nil {
		return s, err
	}
	// Every member's certificate has that name.
	s.tls = &tls.Config{
		Certificates: []tls.Certificate{pair}, RootCAs: x509.NewCertPool(), ServerName: "localhost", MinVersion: tls.VersionTLS12,
	}
	s.tls.RootCAs.AppendCertsFromPEM(bundle)
	host, port := member.HostPort(member.ReadEnv(member.ListenEnv)[member.ListenClientURLsVar])
	own := observed.Target{Member: member.ReadEnv(member.EtcdEnv)[member.NameVar], Host: host, Port: port}
	s.observer = etcdclient.NewObserver(etcdclient.Direct{}, pair, bundle, requestTimeout/3)
	s.self = s.observer.Ask(ctx, health.Endpoint{Target: own, Unknown: host == ""})
	if err = s.readLock(ctx); err != nil {
		s.close()
	}
	return s, err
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
