package certs

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"slices"
)

var basicConstraints = asn1.ObjectIdentifier{2, 5, 29, 19}

// LacksForStrictClients names what RFC 5280 requires of a CA's certificate, and cert lacks.
// OpenSSL's X509_STRICT refuses such a CA, and Go does not.
func LacksForStrictClients(cert *x509.Certificate) (lacks []string) {
	if cert.KeyUsage == 0 {
		lacks = append(lacks, "keyUsage")
	}
	if !slices.ContainsFunc(cert.Extensions, func(e pkix.Extension) bool { return e.Id.Equal(basicConstraints) && e.Critical }) {
		lacks = append(lacks, "critical basicConstraints")
	}
	if len(cert.SubjectKeyId) == 0 {
		lacks = append(lacks, "subjectKeyIdentifier")
	}
	return lacks
}
