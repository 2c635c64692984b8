package secrets

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cloudflare/cfssl/helpers"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// ClientBundle is [Secrets.Bundle] with each CA's issuers, since OpenSSL by default
// accepts only a chain that ends at a root. Members must never get it: they would
// admit every certificate under that root.
func (s *Secrets) ClientBundle() []byte {
	var all []*x509.Certificate
	for _, ca := range s.CAs {
		for _, cert := range s.chain(ca) {
			if !slices.ContainsFunc(all, cert.Equal) {
				all = append(all, cert)
			}
		}
	}
	return helpers.EncodeCertificatesPEM(all)
}

// ChainWarnings points out what Go's clients accept of an imported CA, and those built on OpenSSL do not.
func (s *Secrets) ChainWarnings(c *spec.Cluster) (warnings problem.List) {
	chain := s.chain(s.Newest())
	for _, cert := range chain {
		if lacks := certs.LacksForStrictClients(cert); len(lacks) > 0 {
			warnings.Add(c.Problem("certs.ca.cert",
				fmt.Sprintf("the CA %q has no %s, so clients that verify strictly, such as Python from 3.13 on, refuse it",
					cert.Subject, strings.Join(lacks, " and no ")),
				"make the CA with critical basicConstraints, keyUsage=critical,keyCertSign,cRLSign and a subjectKeyIdentifier; "+
					"a running cluster changes to it with `etcdgen certs rotate`"))
		}
	}
	if !isRoot(chain[len(chain)-1]) {
		warnings.Add(c.Problem("certs.ca.cert",
			"holds an intermediate CA without its root, which clients built on OpenSSL, such as Python's, need",
			"append the certificates above it, up to the root, to this file"))
	}
	return warnings
}

// chain is ca's certificate and then its issuers, as far up as they are known.
func (s *Secrets) chain(ca *certs.CA) []*x509.Certificate {
	chain := []*x509.Certificate{ca.Certificate()}
	for last := chain[0]; !isRoot(last); last = chain[len(chain)-1] {
		var best *x509.Certificate
		for _, parent := range s.parents[ca.Fingerprint()] {
			// Of a root's several certificates, the one that lasts longest.
			if bytes.Equal(last.RawIssuer, parent.RawSubject) && !slices.ContainsFunc(chain, parent.Equal) &&
				(best == nil || parent.NotAfter.After(best.NotAfter)) && last.CheckSignatureFrom(parent) == nil {
				best = parent
			}
		}
		if best == nil {
			break
		}
		chain = append(chain, best)
	}
	return chain
}

func isRoot(cert *x509.Certificate) bool {
	return bytes.Equal(cert.RawIssuer, cert.RawSubject) &&
		(len(cert.AuthorityKeyId) == 0 || bytes.Equal(cert.AuthorityKeyId, cert.SubjectKeyId))
}

// addParentsFrom reads the file of certs.ca.cert, which may have been put away since the import.
func (s *Secrets) addParentsFrom(c *spec.Cluster) {
	if c.Certs.CA == nil {
		return
	}
	if data, err := readPEM(c.Input(c.Certs.CA.Cert)); err == nil {
		s.addParents(data)
	}
}

// addParents gives a file's certificates only to the CAs that it has. A root that one CA took
// over from another would have clients go on trusting the other after a rotation.
func (s *Secrets) addParents(data []byte) {
	chain, parents := certs.Certificates(data), map[string][]*x509.Certificate{}
	maps.Copy(parents, s.parents) // copies of s share it
	for _, ca := range s.CAs {
		if slices.ContainsFunc(chain, func(cert *x509.Certificate) bool { return haveSameKey(cert, ca.Certificate()) }) {
			parents[ca.Fingerprint()] = slices.Concat(parents[ca.Fingerprint()], chain)
		}
	}
	s.parents = parents
}

func haveSameKey(a, b *x509.Certificate) bool {
	return bytes.Equal(a.RawSubjectPublicKeyInfo, b.RawSubjectPublicKeyInfo)
}
