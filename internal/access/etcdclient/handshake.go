package etcdclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// A Handshake is what a port shows to a client that has no certificate.
type Handshake struct {
	// Certificate is nil if the port has shown none. Nothing has verified it.
	Certificate *x509.Certificate
	// TrustedCAs is the length of the list that etcd sends when it asks for a certificate.
	TrustedCAs int
}

// Shake begins a TLS connection, and sends nothing over it.
func Shake(ctx context.Context, dialer Dialer, target observed.Target) (h Handshake) {
	conn, err := dialer.Dial(ctx, target)
	if err != nil {
		return h
	}
	defer conn.Close()
	// What it has shown counts, however the handshake ends.
	_ = tls.Client(conn, &tls.Config{
		InsecureSkipVerify: true, MinVersion: tls.VersionTLS12,
		VerifyConnection: func(state tls.ConnectionState) error {
			h.Certificate = state.PeerCertificates[0] // never empty for a client
			return nil
		},
		GetClientCertificate: func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			h.TrustedCAs = len(request.AcceptableCAs)
			return nil, errors.New("seen enough")
		},
	}).HandshakeContext(ctx)
	return h
}

// peerPortTime is short, since a firewall may well drop all but the peers there.
const peerPortTime = 2 * time.Second

func (o *Observer) askPeerPort(ctx context.Context, a *health.Answer) {
	ctx, cancel := context.WithTimeout(ctx, peerPortTime)
	defer cancel()
	target := a.Target
	target.Host, target.Port = member.HostPort(a.PeerURLs[0])
	target.IsOtherPort = true
	if h := Shake(ctx, o.dialer, target); h.Certificate != nil {
		a.Peer = health.Contact{Connected: true, Certificate: h.Certificate, CertErr: o.verify(h.Certificate, target.Host)}
	}
}
