package planner

import (
	"cmp"
	"crypto/x509"
	"slices"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// HasNamesOf reports whether the member's certificates of every renewal can be worked out.
func (a *Access) HasNamesOf(member string) bool {
	return slices.ContainsFunc(a.Record, func(e credentials.Entry) bool { return e.Member == member && len(e.Names) > 0 })
}

// addNamesOn records the names in a machine's certificates, and so those of its other renewals, such as the
// ones in its user-data. Earlier releases recorded none, and the file may no longer have them.
func (a *Access) addNamesOn(state observed.State) {
	h := credentials.Holder{Member: state.Name()}
	server, peer := certs.Certificates(state.ServerCert), certs.Certificates(state.PeerCert)
	if len(server) == 0 || len(peer) == 0 || len(hostsIn(peer[0])) != 1 {
		return
	}
	for _, hosts := range possibleOrders(server[0], a.cluster.Certs.ExtraNames) {
		names := credentials.Names{Server: hosts, Peer: hostsIn(peer[0])[0]}
		if slices.ContainsFunc(a.Record, func(e credentials.Entry) bool { return e.Holder == h && e.HasNames(names) }) {
			return
		}
		// The serial number shows that the order is right, and that the certificate is this member's.
		entry := credentials.Record{a.Secrets.MemberEntry(h.Member, a.Now, names)}
		if entry.Serials().Has(credentials.SerialOf(server[0].SerialNumber)) {
			a.Record = credentials.Merge(a.Record, entry.As(credentials.Managed))
			return
		}
	}
}

// hostsIn has the addresses after localhost, where render puts them.
func hostsIn(certificate *x509.Certificate) []string {
	var addresses []string
	for _, ip := range certificate.IPAddresses {
		addresses = append(addresses, ip.String())
	}
	return slices.Insert(slices.Clone(certificate.DNSNames), slices.Index(certificate.DNSNames, "localhost")+1, addresses...)
}

// possibleOrders are needed because a serial number depends on the order of the names, while a certificate
// keeps DNS names and addresses apart. Only certs.extraNames can mix the two.
func possibleOrders(server *x509.Certificate, extra []string) [][]string {
	plain, mixed := hostsIn(server), hostsIn(server)
	isExtra := func(host string) bool { return slices.Contains(extra, host) }
	if first := slices.IndexFunc(mixed, isExtra); first >= 0 {
		// The Service's names come last.
		rank := func(host string) int { return cmp.Or(slices.Index(extra, host)+1, len(extra)+1) }
		slices.SortStableFunc(mixed[first:], func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	}
	return [][]string{plain, mixed}
}
