package observed

import (
	"crypto/x509"
	"slices"

	"github.com/etcdgen/etcdgen/certs"
)

// ServerCertificate is nil if the member has none.
func (s State) ServerCertificate() *x509.Certificate {
	if all := certs.Certificates(s.ServerCert); len(all) > 0 {
		return all[0]
	}
	return nil
}

// Trusts reports whether the member's bundle has that CA.
func (s State) Trusts(ca *x509.Certificate) bool {
	return slices.ContainsFunc(certs.Certificates(s.CA), ca.Equal)
}

// SharesCA reports whether the member's bundle and another have a CA in common.
func (s State) SharesCA(bundle []byte) bool {
	return slices.ContainsFunc(certs.Certificates(bundle), s.Trusts)
}
