package render

import (
	"slices"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/render/butane"
	"github.com/etcdgen/etcdgen/internal/spec"
)

func (r *Renderer) memberTLS(m spec.Member) ([]butane.File, error) {
	server, err := r.secrets.Issue(certs.Server, m.Name, r.serverNames(m)...)
	if err != nil {
		return nil, err
	}
	// Only what is advertised: with DNS names, the address can move under the certificate.
	peer, err := r.secrets.Issue(certs.Peer, m.Name, r.cluster.Host(m))
	return tlsFiles(r.bundle, server, peer), err
}

func tlsFiles(bundle []byte, server, peer certs.Pair) []butane.File {
	keyFile := func(name string, key []byte) butane.File {
		return butane.File{Path: TLSDir + "/" + name, Mode: 0o600, Owner: EtcdUser, Content: string(key)}
	}
	return []butane.File{
		plainFile(TLSDir+"/ca.crt", string(bundle)),
		plainFile(TLSDir+"/server.crt", string(server.Cert)),
		keyFile("server.key", server.Key),
		plainFile(TLSDir+"/peer.crt", string(peer.Cert)),
		keyFile("peer.key", peer.Key),
	}
}

// serverNames is every name and address by which a client may dial m: the bare
// domain is for SRV discovery, and loopback for tunnels and gateways.
func (r *Renderer) serverNames(m spec.Member) []string {
	names := []string{m.Hostname, r.cluster.Domain, "localhost", "127.0.0.1", "::1"}
	if m.IP.IsValid() {
		names = append(names, m.IP.String())
	}
	var distinct []string
	for _, name := range slices.Concat(names, r.cluster.Certs.ExtraNames, r.serviceNames()) {
		if name != "" && !slices.Contains(distinct, name) {
			distinct = append(distinct, name)
		}
	}
	return distinct
}
