package fleet

import (
	"context"
	"crypto/tls"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// fakeMembers is a route on which each member is a function.
type fakeMembers map[string]func(net.Conn)

func (p fakeMembers) Dial(_ context.Context, target observed.Target) (net.Conn, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() {
		defer listener.Close()
		if conn, err := listener.Accept(); err == nil {
			p[target.Member](conn)
		}
	}()
	return net.Dial("tcp", listener.Addr().String())
}

func (fakeMembers) Close() error { return nil }

func TestObserveTellsRealCertificatesApartAndEnds(t *testing.T) {
	c := must.Get(spec.Parse("cluster.yaml",
		[]byte("name: test\ndomain: etcd.test\nplatform: vultr\nmembers: [{name: m1}, {name: m2}, {name: m3}]")))
	ours, err := secrets.New(c, time.Now().Add(-100*time.Hour))
	must.Succeed(t, err)
	foreign, err := secrets.New(c, time.Now())
	must.Succeed(t, err)
	expired := *ours
	must.Succeed(t, expired.Renew(time.Hour, time.Now().Add(-50*time.Hour)))

	// The silent member holds the observation up until it is cancelled.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	serving := func(s *secrets.Secrets) func(net.Conn) {
		pair, err := s.IssueMember(certs.Server, "m", "localhost")
		must.Succeed(t, err)
		certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
		must.Succeed(t, err)
		return func(conn net.Conn) {
			defer conn.Close()
			_ = tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{certificate},
				NextProtos: []string{"h2"}}).Handshake()
		}
	}
	observer, err := NewObserver(fakeMembers{"m1": serving(&expired), "m2": serving(foreign),
		"m3": func(net.Conn) { cancel() }}, ours, time.Minute)
	must.Succeed(t, err)
	defer observer.Close()

	endpoints := health.Endpoints(c)
	for i, want := range []string{"certificate that expired on", "foreign certificate"} {
		if fault, _ := observer.Ask(t.Context(), endpoints[i]).Fault(); !strings.Contains(fault.Cause, want) {
			t.Errorf("got %q, want %q", fault.Cause, want)
		}
	}
	if answers := observer.Observe(ctx, endpoints[2:]); answers[0].Err == nil {
		t.Error("a silent member gave a status")
	}
}
