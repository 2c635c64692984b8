//go:build lab

package lab

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"sync"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/metadata"
)

// A metadataService answers as Vultr's and AWS's do, at the same address, which
// exists only inside the site. It hangs up on a machine that it has not been told of.
type metadataService struct {
	machines sync.Map // a public address's []vultrInterface
}

type vultrInterface struct {
	MAC  string `json:"mac"`
	Type string `json:"network-type"`
	IPv4 struct {
		Address netip.Addr `json:"address"`
		Netmask string     `json:"netmask"`
	} `json:"ipv4"`
}

func serveMetadata(s *site) *metadataService {
	platform, _ := metadata.Lookup("vultr")
	base, err := url.Parse(platform.BaseURL)
	must.Succeed(s.t, err)
	s.hub.IP("address add " + base.Hostname() + "/32 dev lo")

	service := new(metadataService)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /v1.json", service.answerAsVultr)
	routes.HandleFunc("PUT /latest/api/token", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, awsToken) })
	routes.HandleFunc("GET /latest/meta-data/local-ipv4", service.answerAsAWS)
	s.serveHTTP(base.Hostname()+":80", routes)
	return service
}

func (m *metadataService) interfacesOfCaller(r *http.Request) []vultrInterface {
	interfaces, known := m.machines.Load(netip.MustParseAddrPort(r.RemoteAddr).Addr())
	if !known {
		panic(http.ErrAbortHandler)
	}
	return interfaces.([]vultrInterface)
}

func (m *metadataService) answerAsVultr(w http.ResponseWriter, r *http.Request) {
	_ = json.NewEncoder(w).Encode(struct {
		Interfaces []vultrInterface `json:"interfaces"`
	}{m.interfacesOfCaller(r)})
}

const awsToken = "lab-token"

// answerAsAWS gives the address of the caller's last interface.
func (m *metadataService) answerAsAWS(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("X-aws-ec2-metadata-token") != awsToken {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	interfaces := m.interfacesOfCaller(r)
	fmt.Fprint(w, interfaces[len(interfaces)-1].IPv4.Address)
}

// describe makes the service give each guest both of its interfaces.
func (m *metadataService) describe(guests ...*guest) {
	for _, g := range guests {
		m.machines.Store(g.publicIP(), interfacesOf(g))
	}
}

// describePublicOnly is for guests that have no private network attached.
func (m *metadataService) describePublicOnly(guests ...*guest) {
	for _, g := range guests {
		m.machines.Store(g.publicIP(), interfacesOf(g)[:1])
	}
}

func interfacesOf(g *guest) []vultrInterface {
	public := vultrInterface{MAC: publicMAC(g.number), Type: "public"}
	public.IPv4.Address, public.IPv4.Netmask = g.publicIP(), "255.255.255.0"
	private := vultrInterface{MAC: privateMAC(g.number), Type: "private"}
	private.IPv4.Address, private.IPv4.Netmask = g.privateIP, "255.255.255.0"
	return []vultrInterface{public, private}
}
