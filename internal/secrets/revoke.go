package secrets

import (
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/cloudflare/cfssl/helpers"

	"github.com/etcdgen/etcdgen/certs"
)

// A Revocation is all that was revoked of one client.
type Revocation struct {
	Client string `json:"client" yaml:"client"`
	// Count is how often, and At when last.
	Count int       `json:"count" yaml:"count"`
	At    time.Time `json:"at" yaml:"at"`
	// Serials are in hexadecimal.
	Serials []string `json:"serials" yaml:"serials"`
}

// RevocationOf is zero for a client that was never revoked.
func (s *Secrets) RevocationOf(name string) Revocation {
	if i := slices.IndexFunc(s.Revoked, func(r Revocation) bool { return r.Client == name }); i >= 0 {
		return s.Revoked[i]
	}
	return Revocation{}
}

// Revoke lists each certificate that the client can have had and that is still valid, and gives it a new one.
func (s *Secrets) Revoke(name string, now time.Time) error {
	predecessor, revocation := s.Hash(), s.RevocationOf(name)
	s.beginRecords()
	revocation.Serials = slices.Clone(revocation.Serials)
	for _, g := range append(s.Earlier(now), s.current()) {
		// The client may have changed its kind of authentication.
		for _, role := range []certs.Role{certs.Client, certs.PasswordClient} {
			pair, err := s.issueClient(g, role, name)
			if err != nil {
				return err
			}
			certificate, err := helpers.ParseCertificatePEM(pair.Cert)
			if err != nil {
				return err
			}
			revocation.Serials = append(revocation.Serials, SerialOf(certificate))
		}
	}
	revocation.Client, revocation.At = name, now.UTC().Truncate(time.Second)
	revocation.Count++
	s.Revoked = append(slices.DeleteFunc(slices.Clone(s.Revoked), func(r Revocation) bool { return r.Client == name }), revocation)
	s.addPredecessors(predecessor)
	return nil
}

// SerialOf is a certificate's serial number as a [Revocation] has it.
func SerialOf(certificate *x509.Certificate) string {
	return fmt.Sprintf("%X", certificate.SerialNumber.Bytes())
}

// RevokedSerials are those of all clients, sorted.
func (s *Secrets) RevokedSerials() (serials []string) {
	for _, r := range s.Revoked {
		serials = append(serials, r.Serials...)
	}
	slices.Sort(serials)
	return slices.Compact(serials)
}
