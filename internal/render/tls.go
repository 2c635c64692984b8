package render

import (
	"slices"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/render/butane"
	"github.com/etcdgen/etcdgen/internal/spec"
)

func (r *Renderer) memberTLS(m spec.Member) ([]butane.File, error) {
	server, err := r.issue(certs.Server, m.Name, r.serverNames(m)...)
	if err != nil {
		return nil, err
	}
	// Only what is advertised: with DNS names, the address can move under the certificate.
	peer, err := r.issue(certs.Peer, m.Name, r.cluster.Host(m))
	if err != nil {
		return nil, err
	}
	files := tlsFiles(r.bundle, server, peer)
	list, err := r.secrets.RevocationList()
	if list != nil {
		files = slices.Insert(files, 0, plainFile(member.RevocationList, string(list)))
	}
	return files, err
}

// issue places a failure at certs.ca: only the constraints of an imported CA can cause one.
func (r *Renderer) issue(role certs.Role, name string, hosts ...string) (certs.Pair, error) {
	pair, err := r.secrets.Issue(role, name, hosts...)
	if err != nil {
		return pair, r.cluster.Problem("certs.ca", err.Error(),
			"use a CA that permits the domain, the members' names and addresses, certs.extraNames, "+
				"localhost, 127.0.0.1 and ::1")
	}
	return pair, nil
}

func tlsFiles(bundle []byte, server, peer certs.Pair) []butane.File {
	keyFile := func(path string, key []byte) butane.File {
		return butane.File{Path: path, Mode: 0o600, Owner: member.User, Content: string(key)}
	}
	return []butane.File{
		plainFile(member.CACert, string(bundle)),
		plainFile(member.ServerCert, string(server.Cert)),
		keyFile(member.ServerKey, server.Key),
		plainFile(member.PeerCert, string(peer.Cert)),
		keyFile(member.PeerKey, peer.Key),
	}
}

// serverNames is every name and address by which a client may dial m: the bare
// domain is for SRV discovery, and loopback for tunnels and gateways.
func (r *Renderer) serverNames(m spec.Member) []string {
	names := []string{m.Hostname, r.cluster.Domain, "localhost", "127.0.0.1", "::1"}
	if m.Address().IsValid() {
		names = append(names, m.Address().String())
	}
	var distinct []string
	for _, name := range slices.Concat(names, r.cluster.Certs.ExtraNames, r.serviceNames()) {
		if name != "" && !slices.Contains(distinct, name) {
			distinct = append(distinct, name)
		}
	}
	return distinct
}
