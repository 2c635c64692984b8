// Package network connects emulated machines to each other, and to nothing else.
//
// It is an Ethernet switch for QEMU's stream sockets, and a router on gVisor's network
// stack with DHCP, DNS and the platform's metadata service. The router has one interface,
// which leads to the switch, and no default route. The only sockets of the host that
// this package opens are the Unix sockets of [Network.ServePort].
package network

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
)

// A Network runs until it is closed. Its methods may be called at the same time.
type Network struct {
	plan   atomic.Pointer[Plan]
	fabric *fabric
	router *host

	// running has every goroutine. Each ends with stop, or with one of the sockets.
	running sync.WaitGroup
	stop    context.CancelFunc

	mu sync.Mutex
	// closers is nil once the network is closed.
	closers []io.Closer
	// nameServers has a socket for each of the router's addresses.
	nameServers map[netip.Addr]io.Closer
}

// New starts the router and its services.
func New(plan Plan) (*Network, error) {
	router, err := newHost(routerMAC)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	n := &Network{router: router, stop: stop, closers: []io.Closer{}, nameServers: map[netip.Addr]io.Closer{}}
	n.fabric = newFabric(n.toRouter)
	n.plan.Store(&Plan{})
	n.running.Go(func() { router.transmit(ctx, n.fabric.fromRouter) })
	n.running.Go(func() { n.advertise(ctx) })
	if err := errors.Join(router.forward(), n.Update(plan), n.serveMetadata(plan.Platform)); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Network) toRouter(from Port, frame []byte) (reply []byte) {
	if reply = n.configure(from, frame); reply == nil && n.plan.Load().confineARP(from, frame) {
		n.router.receive(frame)
	}
	return reply
}

// Update changes to a plan that [Plan.With] has made from the present one. Connections stay.
func (n *Network) Update(plan Plan) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closers == nil {
		return net.ErrClosed
	}
	plan.Names = maps.Clone(plan.Names)
	n.plan.Store(&plan)
	for address, nameServer := range n.nameServers {
		if _, isGuest := plan.guestAt(address); isGuest {
			delete(n.nameServers, address)
			if err := errors.Join(nameServer.Close(), n.router.removeAddress(address)); err != nil {
				return err
			}
		}
	}
	n.router.setRoutes(append(slices.Clone(plan.Subnets), routerLinkLocal))
	addresses := append(slices.Clone(plan.Aliases), routerLinkLocal.Addr())
	for _, subnet := range plan.Subnets {
		addresses = append(addresses, subnet.Addr())
	}
	for _, address := range addresses {
		if err := n.takeAddress(address); err != nil {
			return err
		}
	}
	n.fabric.setGuests(plan.Guests)
	return nil
}

// takeAddress gives the router an address, unless it has it. The caller holds n.mu.
func (n *Network) takeAddress(address netip.Addr) error {
	if n.nameServers[address] != nil {
		return nil
	}
	if g, isGuest := n.plan.Load().guestAt(address); isGuest {
		return fmt.Errorf("%s is the address of %s", address, g.Name)
	}
	if err := n.router.addAddress(netip.PrefixFrom(address, address.BitLen())); err != nil {
		return err
	}
	// One socket for all addresses would not answer from the one that was asked.
	local := fullAddress(netip.AddrPortFrom(address, 53))
	local.NIC = nicID
	socket, err := gonet.DialUDP(n.router.stack, &local, nil, protocolOf(address))
	if err != nil {
		return err
	}
	n.nameServers[address] = socket
	n.running.Go(func() { n.serveDNS(socket) })
	return nil
}

// Close disconnects the guests, and removes the sockets.
func (n *Network) Close() error {
	n.mu.Lock()
	closers := slices.AppendSeq(n.closers, maps.Values(n.nameServers))
	wasOpen := n.closers != nil
	n.closers, n.nameServers = nil, nil
	n.mu.Unlock()
	if !wasOpen {
		return nil
	}
	var errs []error
	for _, closer := range closers {
		errs = append(errs, closer.Close())
	}
	n.stop()
	n.fabric.close()
	n.running.Wait()
	n.router.close()
	return errors.Join(errs...)
}

// ServePort listens on a Unix socket for the card with that index in [Guest.Ports].
// A new connection replaces the one before, as when the guest has been started again.
func (n *Network) ServePort(guest string, port int, socket string) error {
	p, err := n.fabric.port(guest, port)
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closers == nil {
		return net.ErrClosed
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: socket})
	if err != nil {
		return err
	}
	n.closers = append(n.closers, listener)
	n.running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			c := newCable(conn)
			n.fabric.plug(p, c)
			n.running.Go(c.write)
			n.running.Go(func() { c.read(func(frame []byte) { n.fabric.fromGuest(p, frame) }) })
		}
	})
	return nil
}

// Isolate drops every frame to and from a guest, the router's too. Its links stay up.
func (n *Network) Isolate(guest string) error { return n.fabric.setIsolated(guest, true) }

// Heal undoes [Network.Isolate].
func (n *Network) Heal(guest string) error { return n.fabric.setIsolated(guest, false) }

// Isolated reports whether a guest is isolated.
func (n *Network) Isolated(guest string) bool { return n.fabric.isIsolated(guest) }

// DialContext makes a TCP connection from the router, to an address in the plan's subnets or to one of its names.
func (n *Network) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	name, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || !strings.HasPrefix(network, "tcp") {
		return nil, fmt.Errorf("dial %s %s: the trial's network carries only TCP, to a port with a number", network, address)
	}
	plan := n.plan.Load()
	remote, err := netip.ParseAddr(name)
	if err != nil {
		remote = plan.Names[canonicalName(name)]
	}
	remote = remote.Unmap()
	// A guest need not have a route to the router's addresses in other subnets.
	local := plan.routerFor(remote)
	if !local.IsValid() {
		return nil, fmt.Errorf("dial %s %s: %s is not in the trial's network", network, address, name)
	}
	conn, err := gonet.DialTCPWithBind(ctx, n.router.stack, fullAddress(netip.AddrPortFrom(local, 0)),
		fullAddress(netip.AddrPortFrom(remote, uint16(port))), protocolOf(remote))
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// Listen accepts the guests' TCP connections to an address that none of them has.
func (n *Network) Listen(address netip.AddrPort) (net.Listener, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closers == nil {
		return nil, net.ErrClosed
	}
	if ip := address.Addr(); !ip.IsGlobalUnicast() && !ip.IsLinkLocalUnicast() {
		return nil, fmt.Errorf("the guests cannot reach %s", address)
	}
	if err := n.takeAddress(address.Addr()); err != nil {
		return nil, err
	}
	return n.router.listen(address)
}
