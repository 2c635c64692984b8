// Package dhcp leads the machines of a cluster file from their firmware to the boot server.
//
// As a proxy it only says what to boot, beside the server that hands out the addresses. Otherwise
// it hands those out too. It answers on one interface, and stores nothing.
package dhcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"golang.org/x/sync/errgroup"

	"github.com/etcdgen/etcdgen/internal/output/pxe/ipxe"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Mode says whether the server hands out addresses.
type Mode string

// The modes.
const (
	Proxy Mode = "proxy"
	Full  Mode = "full"
)

const (
	// pxePort is where UEFI asks a proxy for its program, once it has an address.
	pxePort = 4011
	// maxRequests bounds the requests that are being answered. A client whose request is dropped asks again.
	maxRequests = 128
	// maxRemarks bounds what is remembered so as to say it only once.
	maxRemarks = 1024
)

var broadcast = netip.AddrFrom4([4]byte{255, 255, 255, 255})

// Config is what a [Server] answers with.
type Config struct {
	Mode Mode
	Link Link
	// Discover has it answer every machine that boots from the network.
	Discover bool
	Programs ipxe.Programs
	// Cluster returns the cluster file as it is now. iPXE waits only two seconds for a proxy.
	Cluster func() *spec.Cluster
	// Booting is told of each machine that has been offered something to boot.
	Booting func(mac string)
	Logf    func(format string, args ...any)
}

// A Server answers DHCP and PXE requests.
type Server struct {
	Config
	leases        *leases
	dhcp, pxeBoot net.PacketConn

	mu   sync.Mutex
	said map[string]bool
}

func newServer(config Config, isTaken func(netip.Addr, string) bool) *Server {
	return &Server{Config: config, leases: newLeases(isTaken), said: map[string]bool{}}
}

// Listen opens the server's ports.
func Listen(ctx context.Context, config Config) (_ *Server, err error) {
	s, link := newServer(config, config.Link.isTaken), config.Link
	s.dhcp, err = link.listen(ctx, netip.AddrPortFrom(netip.IPv4Unspecified(), dhcpv4.ServerPort), false)
	// The site's server may be on this machine. A socket for broadcasts alone takes no renewal away from it.
	if errors.Is(err, syscall.EADDRINUSE) && s.Mode == Proxy {
		if conn, sharingErr := link.listen(ctx, netip.AddrPortFrom(broadcast, dhcpv4.ServerPort), true); sharingErr == nil {
			s.dhcp, err = conn, nil
			s.Logf("another DHCP server runs on %s, and it alone gets the requests of relays", link.Interface)
		}
	}
	if err != nil {
		return nil, link.explain(dhcpv4.ServerPort, err)
	}
	if s.pxeBoot, err = link.Listen(ctx, pxePort); err != nil {
		_ = s.dhcp.Close()
		return nil, err
	}
	return s, nil
}

// Close closes the ports.
func (s *Server) Close() { _, _ = s.dhcp.Close(), s.pxeBoot.Close() }

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	ports, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, s.Close)
	ports.Go(func() error { return s.serve(s.dhcp, false) })
	ports.Go(func() error { return s.serve(s.pxeBoot, true) })
	return ports.Wait()
}

func (s *Server) serve(conn net.PacketConn, onPXEPort bool) error {
	var requests errgroup.Group
	requests.SetLimit(maxRequests)
	defer func() { _ = requests.Wait() }()
	for {
		packet := make([]byte, 2048)
		n, peer, err := conn.ReadFrom(packet)
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading DHCP requests: %w", err)
		}
		requests.TryGo(func() error {
			reply, to := s.respond(packet[:n], peer.(*net.UDPAddr).AddrPort(), onPXEPort)
			if reply == nil {
				return nil
			}
			if _, err := conn.WriteTo(reply, net.UDPAddrFromAddrPort(to)); err != nil && !errors.Is(err, net.ErrClosed) {
				s.remark("cannot answer a DHCP request: %s", err)
			}
			return nil
		})
	}
}

// remark logs a line once, since clients repeat their requests.
func (s *Server) remark(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.said) == maxRemarks {
		clear(s.said)
	}
	if !s.said[line] {
		s.said[line] = true
		s.Logf("%s", line)
	}
}
