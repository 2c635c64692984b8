package secrets

import (
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/certs"
)

// A Renewal is the leaf certificates of one first render, renewal or rotation. Earlier ones are
// kept with their seeds until they expire, so that any client's certificate can be worked out
// and revoked, also if the client had left the file by then.
type Renewal struct {
	NotBefore time.Time `json:"notBefore"`
	NotAfter  time.Time `json:"notAfter"`
	// CA is the issuer's fingerprint.
	CA string `json:"ca"`

	seed []byte
}

func (s *Secrets) current() Renewal {
	return Renewal{s.NotBefore, s.NotAfter, s.Issuer().Fingerprint(), s.Seed}
}

// ca is nil for one that is no longer trusted.
func (s *Secrets) ca(fingerprint string) *certs.CA {
	if i := slices.IndexFunc(s.CAs, func(ca *certs.CA) bool { return ca.Fingerprint() == fingerprint }); i >= 0 {
		return s.CAs[i]
	}
	return nil
}

// Earlier lists the replaced renewals that the members still accept, oldest first.
func (s *Secrets) Earlier(now time.Time) []Renewal {
	return slices.DeleteFunc(slices.Clone(s.earlier), func(r Renewal) bool {
		return !r.NotAfter.After(now) || s.ca(r.CA) == nil
	})
}

// AcceptsIssuedBy reports whether a certificate from the renewal with that NotBefore, or an earlier one, is still valid.
func (s *Secrets) AcceptsIssuedBy(notBefore, now time.Time) bool {
	return slices.ContainsFunc(append(s.Earlier(now), s.current()), func(r Renewal) bool {
		return !r.NotBefore.After(notBefore) && r.NotAfter.After(now)
	})
}

// HasUnrecorded reports whether a trusted CA may have signed certificates that no renewal accounts for.
func (s *Secrets) HasUnrecorded() bool { return len(s.unrecordedCAs()) > 0 }

// unrecordedCAs are as stored, once renewals are. Until then only one case is certain:
// a CA that etcdgen made, with the certificates that were made along with it.
func (s *Secrets) unrecordedCAs() (fingerprints []string) {
	switch {
	case s.keepsRenewals:
		return slices.DeleteFunc(slices.Clone(s.unrecorded), func(ca string) bool { return s.ca(ca) == nil })
	case s.Phase == IssueNew:
		return []string{s.CAs[0].Fingerprint(), s.CAs[1].Fingerprint()}
	case s.Issuer().Certificate().NotBefore.Equal(s.NotBefore) && !s.hasPrevious:
		return nil
	}
	return []string{s.Issuer().Fingerprint()}
}

// beginRecords comes before each change, which would hide what is known of the time before it.
func (s *Secrets) beginRecords() { s.unrecorded, s.keepsRenewals = s.unrecordedCAs(), true }

// forget drops what only a CA that is no longer trusted, or the time before now, gave meaning to.
func (s *Secrets) forget(now time.Time) {
	s.earlier, s.unrecorded = s.Earlier(now), s.unrecordedCAs()
}
