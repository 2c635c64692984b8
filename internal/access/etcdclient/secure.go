package etcdclient

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// DialTLS gives a connection on which another program can speak gRPC to a member, as the observer's client.
func (o *Observer) DialTLS(ctx context.Context, target observed.Target) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	conn, err := o.dialer.Dial(ctx, target)
	if err != nil {
		return nil, err
	}
	config := o.tlsConfig(func(state tls.ConnectionState) error { return o.verifyMember(state.PeerCertificates[0], target) })
	config.NextProtos, config.ServerName = []string{"h2"}, target.Host
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return secure, nil
}
