package etcdclient

import (
	"context"
	"errors"
	"net"
	"net/netip"

	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// A Dialer is a way to the members. It may be used from several goroutines.
type Dialer interface {
	// Dial connects to a target. The context bounds the attempt, not the connection.
	Dial(ctx context.Context, target observed.Target) (net.Conn, error)
	Close() error
}

// A Resolver is a [Dialer] that can look a name up as the private network would.
type Resolver interface {
	// Resolve gives no address and no error for a name that does not exist.
	Resolve(ctx context.Context, target observed.Target, name string) ([]netip.Addr, error)
}

// Direct is the way from a machine on the private network.
type Direct struct{}

// Dial connects over TCP.
func (Direct) Dial(ctx context.Context, target observed.Target) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", target.Address())
}

// Resolve asks this machine's resolver.
func (Direct) Resolve(ctx context.Context, _ observed.Target, name string) ([]netip.Addr, error) {
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok && dnsErr.IsNotFound {
		return nil, nil
	}
	for i, address := range addresses {
		addresses[i] = address.Unmap()
	}
	return addresses, err
}

// Close has nothing to release.
func (Direct) Close() error { return nil }
