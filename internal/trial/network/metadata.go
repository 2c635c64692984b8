package network

import (
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/trial/cloud"
	"github.com/etcdgen/etcdgen/metadata"
)

// serveMetadata stands at the address of the platform's service, if it has one.
func (n *Network) serveMetadata(name string) error {
	platform, _ := metadata.Lookup(name)
	if platform.BaseURL == "" {
		return nil
	}
	address, err := netip.ParseAddr(strings.TrimPrefix(platform.BaseURL, "http://"))
	if err != nil {
		return err
	}
	listener, err := n.Listen(netip.AddrPortFrom(address, 80))
	if err != nil {
		return err
	}
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: cloud.Handler(name,
		func(caller netip.Addr) (cloud.Machine, bool) {
			g, known := n.plan.Load().guestAt(caller)
			return g.Machine(), known
		})}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closers = append(n.closers, server)
	n.running.Go(func() { _ = server.Serve(listener) }) // it ends when it is closed
	return nil
}

// Machine is what the guest's platform knows of it.
func (g Guest) Machine() (machine cloud.Machine) {
	for _, i := range g.Order() {
		if port := g.Ports[i]; len(port.Addresses) > 0 {
			machine.Interfaces = append(machine.Interfaces,
				cloud.Interface{MAC: port.MAC, Private: port.Link == Private, DHCP: port.DHCP, Addresses: port.Addresses})
		}
	}
	return machine
}
