package route

import (
	"context"
	"errors"
	"net"
	"net/netip"
)

type direct struct{}

// NewDirect returns the way from a machine on the private network.
func NewDirect() Dialer { return direct{} }

func (direct) Dial(ctx context.Context, target Target) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", target.Address())
}

func (direct) Resolve(ctx context.Context, _ Target, name string) ([]netip.Addr, error) {
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok && dnsErr.IsNotFound {
		return nil, nil
	}
	for i, address := range addresses {
		addresses[i] = address.Unmap()
	}
	return addresses, err
}

func (direct) Close() error { return nil }
