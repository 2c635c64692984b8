package render

import (
	"path"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/render/kube"
	"github.com/etcdgen/etcdgen/internal/spec"
)

func (r *Renderer) memberTLS(m spec.Member) ([]butane.File, error) {
	if !r.secrets.HasKeys() {
		return nil, nil // they are opened so only for configs that hold no keys
	}
	server, err := r.issue(certs.Server, m.Name, r.serverNames(m)...)
	if err != nil {
		return nil, err
	}
	// Only what is advertised: with DNS names, the address can move under the certificate.
	peer, err := r.issue(certs.Peer, m.Name, r.cluster.Host(m))
	if err != nil {
		return nil, err
	}
	keyFile := func(path string, key []byte) butane.File {
		return butane.File{Path: path, Mode: 0o600, Owner: member.User, Content: string(key)}
	}
	return []butane.File{
		plainFile(member.CACert, string(r.secrets.Bundle())),
		plainFile(member.ServerCert, string(server.Cert)),
		keyFile(member.ServerKey, server.Key),
		plainFile(member.PeerCert, string(peer.Cert)),
		keyFile(member.PeerKey, peer.Key),
	}, nil
}

// embeddedRevocations is the list for a config with keys, if the secrets have revoked anything.
func (r *Renderer) embeddedRevocations() ([]butane.File, error) {
	serials := r.secrets.RevokedSerials()
	if len(serials) == 0 || r.cluster.Certs.Delivery != spec.Embedded {
		return nil, nil
	}
	list, err := r.secrets.RevocationList(serials)
	return []butane.File{plainFile(member.RevocationList, string(list))}, err
}

// certificateFiles are for people who deliver a member's keys by their own means.
func certificateFiles(configs Configs) (files []File) {
	for _, file := range configs.tls {
		files = append(files, File{
			Path: "certs/" + configs.Member.Name + "/" + path.Base(file.Path), Content: butane.Parts{[]byte(file.Content)},
			Secret: file.Mode == 0o600,
		})
	}
	return files
}

// Credentials has an entry, in the state issued, for each client and member of the file.
func (r *Renderer) Credentials(now time.Time) credentials.Record {
	var record credentials.Record
	for _, client := range r.cluster.Clients {
		record = append(record, r.secrets.ClientEntry(client))
	}
	for _, m := range r.cluster.Members {
		names := credentials.Names{Server: r.serverNames(m), Peer: r.cluster.Host(m)}
		record = append(record, r.secrets.MemberEntry(m.Name, now, names))
	}
	return credentials.Merge(record)
}

// issue places a failure at certs.ca: only the constraints of an imported CA can cause one.
func (r *Renderer) issue(role certs.Role, name string, hosts ...string) (certs.Pair, error) {
	pair, err := r.secrets.IssueMember(role, name, hosts...)
	if err != nil {
		return pair, r.cluster.Problem("certs.ca", err.Error(),
			"use a CA that permits the domain, the members' names and addresses, certs.extraNames, "+
				"localhost, 127.0.0.1 and ::1")
	}
	return pair, nil
}

// serverNames is every name and address by which a client may dial m: the bare
// domain is for SRV discovery, and loopback for tunnels and gateways.
func (r *Renderer) serverNames(m spec.Member) []string {
	names := []string{m.Hostname, r.cluster.Domain, "localhost", "127.0.0.1", "::1"}
	if m.Address().IsValid() {
		names = append(names, m.Address().String())
	}
	names = append(names, r.cluster.Certs.ExtraNames...)
	if r.hasService() {
		names = append(names, kube.ServiceNames(r.cluster)...)
	}
	var distinct []string
	for _, name := range names {
		if name != "" && !slices.Contains(distinct, name) {
			distinct = append(distinct, name)
		}
	}
	return distinct
}
