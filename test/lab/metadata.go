//go:build lab

package lab

import (
	"net/http"
	"net/netip"
	"net/url"
	"sync"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/trial/cloud"
	"github.com/etcdgen/etcdgen/metadata"
)

// A metadataService answers as Vultr's and AWS's do, at the same address, which
// exists only inside the site. It hangs up on a machine that it has not been told of.
type metadataService struct {
	machines sync.Map // a public address's cloud.Machine
}

func serveMetadata(s *site) *metadataService {
	platform, _ := metadata.Lookup("vultr")
	base, err := url.Parse(platform.BaseURL)
	must.Succeed(s.t, err)
	s.hub.IP("address add " + base.Hostname() + "/32 dev lo")

	service := new(metadataService)
	routes := http.NewServeMux()
	routes.Handle("/v1.json", cloud.Handler("vultr", service.machineAt))
	routes.Handle("/latest/", cloud.Handler("aws", service.machineAt))
	s.serveHTTP(base.Hostname()+":80", routes)
	return service
}

func (m *metadataService) machineAt(caller netip.Addr) (cloud.Machine, bool) {
	stored, _ := m.machines.Load(caller)
	machine, known := stored.(cloud.Machine)
	return machine, known
}

// describe makes the service give each guest both of its interfaces.
func (m *metadataService) describe(guests ...*guest) {
	for _, g := range guests {
		m.machines.Store(g.publicIP(), cloud.Machine{Interfaces: interfacesOf(g)})
	}
}

// describePublicOnly is for guests that have no private network attached.
func (m *metadataService) describePublicOnly(guests ...*guest) {
	for _, g := range guests {
		m.machines.Store(g.publicIP(), cloud.Machine{Interfaces: interfacesOf(g)[:1]})
	}
}

func interfacesOf(g *guest) []cloud.Interface {
	return []cloud.Interface{
		{MAC: publicMAC(g.number), DHCP: true, Addresses: []netip.Prefix{netip.PrefixFrom(g.publicIP(), 24)}},
		{MAC: privateMAC(g.number), Private: true, Addresses: []netip.Prefix{netip.PrefixFrom(g.privateIP, 24)}},
	}
}
