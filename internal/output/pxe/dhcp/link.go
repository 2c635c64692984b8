package dhcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"syscall"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Link is the one interface on which the boot server answers.
type Link struct {
	Interface string
	// Address is that of pxe.url, with the length of its subnet.
	Address netip.Prefix
}

// FindLink finds the interface that has the address of pxe.url.
func FindLink(ctx context.Context, c *spec.Cluster) (Link, error) {
	const hint = "give pxe.url the IPv4 address that this machine has on the network from which the members boot"
	u, err := url.Parse(c.PXE.URL)
	if err != nil {
		return Link{}, err
	}
	wanted, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", u.Hostname())
	if err != nil {
		return Link{}, c.Problem("pxe.url", u.Hostname()+" has no IPv4 address, which --dhcp needs", hint)
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		return Link{}, err
	}
	for _, i := range interfaces {
		addresses, _ := i.Addrs() // one that has gone has none
		for _, a := range addresses {
			own, err := netip.ParsePrefix(a.String())
			if err != nil || !slices.ContainsFunc(wanted, func(w netip.Addr) bool { return w.Unmap() == own.Addr() }) {
				continue
			}
			if i.Flags&net.FlagBroadcast == 0 {
				return Link{}, c.Problem("pxe.url",
					fmt.Sprintf("%s is on %s, where no machine can ask for DHCP", own.Addr(), i.Name), hint)
			}
			return Link{i.Name, own}, nil
		}
	}
	return Link{}, c.Problem("pxe.url", "no interface of this machine has the address "+wanted[0].Unmap().String(), hint)
}

// Listen opens a UDP port at the link's address, for what arrives on its interface.
func (l Link) Listen(ctx context.Context, port uint16) (net.PacketConn, error) {
	conn, err := l.listen(ctx, netip.AddrPortFrom(l.Address.Addr(), port), false)
	return conn, l.explain(port, err)
}

func (l Link) listen(ctx context.Context, at netip.AddrPort, shared bool) (net.PacketConn, error) {
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		controlErr := raw.Control(func(fd uintptr) {
			if err = dhcpv4.BindToInterface(int(fd), l.Interface); err == nil && shared {
				err = share(fd)
			}
		})
		return errors.Join(controlErr, err)
	}}
	return config.ListenPacket(ctx, "udp4", at.String())
}

func (l Link) explain(port uint16, err error) error {
	where := fmt.Sprintf("UDP port %d on %s", port, l.Interface)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrPermission):
		return problem.New("--dhcp may not open "+where, "run serve as root, or with the capability CAP_NET_BIND_SERVICE")
	case errors.Is(err, syscall.EADDRINUSE):
		return problem.New(where+" is in use by another program",
			"stop that program; or leave out --dhcp, and give a dnsmasq the rendered dns/dnsmasq.conf")
	}
	return problem.New(fmt.Sprintf("cannot open %s: %s", where, err), "run serve --dhcp on Linux")
}
