package etcdclient

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// Balanced returns a client that spreads its requests over the targets that are up, as an
// application's does. The caller closes it.
func (o *Observer) Balanced(targets []observed.Target) (*clientv3.Client, error) {
	var endpoints []string
	byAddress := map[string]observed.Target{}
	for _, target := range targets {
		endpoints, byAddress[target.Address()] = append(endpoints, spec.URL(target.Host, target.Port)), target
	}
	// By default a member that is back would go unused for up to two minutes.
	retry := backoff.DefaultConfig
	retry.MaxDelay = time.Second
	return clientv3.New(clientv3.Config{
		Endpoints:         endpoints,
		TLS:               o.tlsConfig(func(state tls.ConnectionState) error { return o.verify(state.PeerCertificates[0], "localhost") }),
		Logger:            zap.NewNop(),
		DialKeepAliveTime: o.timeout, DialKeepAliveTimeout: o.timeout,
		DialOptions: []grpc.DialOption{
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: o.timeout}),
			grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
				return o.dialer.Dial(ctx, byAddress[address])
			}),
		},
	})
}
