package planner

import (
	"crypto/x509"
	"encoding/pem"
	"slices"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/delivery"
	"github.com/etcdgen/etcdgen/internal/member"
)

// Members may serve each other with certificates that etcdgen cannot authenticate
// to, or that it does not trust. They are then repaired in the order of a rotation,
// so that no peer is locked out on the way: each learns the current CA, all get its
// certificates, and only the ordinary updates that follow drop the other CAs.

// serverCertificate is nil if the member has none.
func (n *Node) serverCertificate() *x509.Certificate {
	if all := certs.Certificates(n.State.ServerCert); len(all) > 0 {
		return all[0]
	}
	return nil
}

func isOwnTLSPath(path string) bool {
	return slices.Contains([]string{member.CACert, member.ServerCert, member.ServerKey, member.PeerCert, member.PeerKey}, path)
}

func isOwnTLS(item delivery.Item) bool { return isOwnTLSPath(item.Path) }

// LeafFiles are the member's own certificates and keys that differ from the render.
// etcd loads them with no restart.
func (n *Node) LeafFiles() []butane.File {
	return slices.DeleteFunc(slices.Clone(n.Want), func(file butane.File) bool {
		return !isOwnTLSPath(file.Path) || file.Path == member.CACert || n.has(file)
	})
}

// trustsIssuer reports whether the member's etcd is sure to have loaded the CA that signs now.
func (n *Node) trustsIssuer() bool {
	return slices.ContainsFunc(certs.Certificates(n.State.CA), n.Issuer.Equal) &&
		!slices.Contains(n.State.Pending, member.CACert)
}

// hasTLSMismatch reports whether the member's files keep etcdgen from talking to it.
func (n *Node) hasTLSMismatch() bool {
	leaf := n.serverCertificate()
	return !n.trustsIssuer() || leaf == nil ||
		!slices.ContainsFunc(certs.Certificates(n.wanted(member.CACert).Content), isIssuerOf(leaf))
}

// WidenedBundle is the rendered CA bundle, after any other CA that the member trusts.
func (n *Node) WidenedBundle() butane.File {
	bundle := n.wanted(member.CACert)
	wanted := certs.Certificates(bundle.Content)
	for _, ca := range slices.Backward(certs.Certificates(n.State.CA)) {
		if !slices.ContainsFunc(wanted, ca.Equal) {
			bundle.Content = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw})) + bundle.Content
		}
	}
	return bundle
}

// cannotAuthenticate reports whether a member serves with a quorum, and only TLS keeps etcdgen from seeing that.
func (p *Plan) cannotAuthenticate() bool {
	return slices.ContainsFunc(p.Nodes, func(n *Node) bool { return n.ServesUnseen && n.hasTLSMismatch() })
}

func (p *Plan) needsCAFirst(n *Node) bool {
	return p.cannotAuthenticate() && n.State.HasData && n.State.Active && !n.IsHeld() && !n.trustsIssuer()
}

// needsCertificatesFirst is true in a repair, and where nobody serves, as after an expiry.
func (p *Plan) needsCertificatesFirst(n *Node) bool {
	nobodyServes := !p.Report.Quorum && !slices.ContainsFunc(p.Nodes, func(n *Node) bool { return n.ServesUnseen })
	return (nobodyServes || p.cannotAuthenticate()) && (n.trustsIssuer() || p.needsCAFirst(n)) &&
		n.State.HasData && !n.ChangesPeerURL() && len(n.LeafFiles()) > 0
}

func isIssuerOf(leaf *x509.Certificate) func(ca *x509.Certificate) bool {
	return func(ca *x509.Certificate) bool { return leaf.CheckSignatureFrom(ca) == nil }
}
