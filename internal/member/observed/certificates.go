package observed

import (
	"crypto/x509"
	"encoding/pem"
	"slices"
)

// Certificates reads a member's PEM file. A damaged certificate is left out, since etcd cannot use it either.
func Certificates(text string) (all []*x509.Certificate) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			all = append(all, certificate)
		}
	}
	return all
}

// ServerCertificate is nil if the member has none.
func (s State) ServerCertificate() *x509.Certificate {
	if all := Certificates(s.ServerCert); len(all) > 0 {
		return all[0]
	}
	return nil
}

// Trusts reports whether the member's bundle has that CA.
func (s State) Trusts(ca *x509.Certificate) bool {
	return slices.ContainsFunc(Certificates(s.CA), ca.Equal)
}

// SharesCA reports whether the member's bundle and another have a CA in common.
func (s State) SharesCA(bundle []byte) bool {
	return slices.ContainsFunc(Certificates(string(bundle)), s.Trusts)
}
