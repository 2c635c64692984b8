// Package etcdclient calls the members' etcd, and gives their answers as the plain values that health judges.
// It knows nothing of SSH or the secrets, so the agent can use it.
package etcdclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// An Observer talks to members, and keeps a connection to each.
type Observer struct {
	dialer   Dialer
	identity tls.Certificate
	roots    *x509.CertPool
	// timeout bounds an attempt to connect.
	timeout time.Duration

	mu    sync.Mutex
	links map[observed.Target]*link
}

// NewObserver returns one that has not connected yet. It calls with that certificate, and trusts the CAs in the PEM bundle.
func NewObserver(dialer Dialer, identity tls.Certificate, bundle []byte, timeout time.Duration) *Observer {
	o := &Observer{
		dialer: dialer, identity: identity, roots: x509.NewCertPool(), timeout: timeout, links: map[observed.Target]*link{},
	}
	o.roots.AppendCertsFromPEM(bundle)
	return o
}

type link struct {
	client *clientv3.Client
	latest atomic.Pointer[health.Contact]
}

// Client returns a client of that one member. The observer closes it.
func (o *Observer) Client(target observed.Target) (*clientv3.Client, error) {
	l, err := o.link(target)
	return l.client, err
}

func (o *Observer) link(target observed.Target) (*link, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if l := o.links[target]; l != nil {
		return l, nil
	}
	l := &link{}
	l.latest.Store(&health.Contact{})
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, o.timeout)
		defer cancel()
		conn, err := o.dialer.Dial(ctx, target)
		l.latest.Store(&health.Contact{Connected: err == nil, DialErr: err})
		return conn, err
	}
	verify := func(state tls.ConnectionState) error {
		err := o.verifyMember(state.PeerCertificates[0], target)
		l.latest.Store(&health.Contact{Connected: true, Certificate: state.PeerCertificates[0], CertErr: err})
		return err
	}
	var err error
	l.client, err = clientv3.New(clientv3.Config{
		Endpoints:   []string{spec.URL(target.Host, target.Port)},
		TLS:         o.tlsConfig(verify),
		Logger:      zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(dial)},
	})
	if err == nil {
		o.links[target] = l
	}
	return l, err
}

// tlsConfig verifies by that function and not by crypto/tls, to keep a certificate that fails.
func (o *Observer) tlsConfig(verify func(tls.ConnectionState) error) *tls.Config {
	return &tls.Config{
		InsecureSkipVerify: true, VerifyConnection: verify, MinVersion: tls.VersionTLS12,
		// Sent even to a member that asks for another CA's, so that it says what it objects to.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &o.identity, nil },
	}
}

// verifyMember goes by the name that all server certificates have, since a member may be
// at an address that its own lacks; Assess tells which member has answered.
func (o *Observer) verifyMember(leaf *x509.Certificate, target observed.Target) error {
	err := o.verify(leaf, "localhost")
	// An adopted cluster's certificates need not have that name.
	if _, otherName := errors.AsType[x509.HostnameError](err); otherName && leaf.Subject.CommonName != certs.PeerCommonName {
		err = o.verify(leaf, target.Host)
	}
	return err
}

func (o *Observer) verify(leaf *x509.Certificate, name string) error {
	_, err := leaf.Verify(x509.VerifyOptions{Roots: o.roots, DNSName: name})
	return err
}

// Disconnect drops the connection to a member, so that the next question makes a new one.
func (o *Observer) Disconnect(target observed.Target) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if l := o.links[target]; l != nil {
		_ = l.client.Close() // it reports its own cancellation
		delete(o.links, target)
	}
}

// SetIdentity has new connections use another certificate, and drops the open ones.
func (o *Observer) SetIdentity(identity tls.Certificate) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.dropLinks()
	o.identity = identity
}

func (o *Observer) dropLinks() {
	for _, l := range o.links {
		_ = l.client.Close()
	}
	clear(o.links)
}

// Close drops every connection, and the route.
func (o *Observer) Close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.dropLinks()
	return o.dialer.Close()
}
