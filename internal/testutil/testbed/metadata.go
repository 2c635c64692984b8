//go:build linux

package testbed

import (
	"fmt"
	"net/http"
	"strings"
)

// metadataHost is where rendered configs look. The hub holds this address, in a
// network with no way out.
const metadataHost = "169.254.169.254"

// Metadata is what the mock of Vultr's metadata service tells a machine.
type Metadata int

// The answers.
const (
	MetadataGood Metadata = iota
	MetadataNoPrivateNetwork
	MetadataDown
)

// SetMetadata changes what the machine is told from now on.
func (m *Machine) SetMetadata(answer Metadata) {
	m.bed.mu.Lock()
	defer m.bed.mu.Unlock()
	m.metadata = answer
}

func (b *Bed) serveMetadata() {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /v1.json", func(w http.ResponseWriter, r *http.Request) {
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, m := range b.machines {
			if strings.HasPrefix(r.RemoteAddr, m.PublicIP.String()+":") {
				m.describe(w)
			}
		}
	})
	// GCP's, for the private interface alone.
	routes.HandleFunc("GET /computeMetadata/v1/instance/network-interfaces/0/ip", func(w http.ResponseWriter, r *http.Request) {
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, m := range b.machines {
			if strings.HasPrefix(r.RemoteAddr, m.PublicIP.String()+":") {
				fmt.Fprint(w, m.IP)
			}
		}
	})
	serveInstanceRole(routes)
	listener := b.hub.Listen(metadataHost + ":80")
	go func() { _ = http.Serve(listener, routes) }()
}

func (m *Machine) describe(w http.ResponseWriter) {
	const nic = `{"network-type":%q,"mac":%q,"ipv4":{"address":%q,"netmask":"255.255.255.0"}}`
	nics := fmt.Sprintf(nic, "public", m.mac(0), m.PublicIP)
	switch m.metadata {
	case MetadataDown:
		http.Error(w, "not yet", http.StatusServiceUnavailable)
		return
	case MetadataGood:
		nics += "," + fmt.Sprintf(nic, "private", m.mac(1), m.IP)
	case MetadataNoPrivateNetwork:
	}
	fmt.Fprintf(w, `{"interfaces":[%s]}`, nics)
}
