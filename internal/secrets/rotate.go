package secrets

import (
	"crypto/x509"
	"encoding/hex"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Phase is how far a CA rotation has come.
type Phase string

// The phases, in order.
const (
	Steady    Phase = "steady"
	TrustBoth Phase = "trust-both"
	IssueNew  Phase = "issue-new"
)

// Step is the number of the step that leads to the phase.
func (p Phase) Step() int {
	return map[Phase]int{TrustBoth: 1, IssueNew: 2, Steady: 3}[p]
}

// CAExpired reports whether the CA that signs has expired, and with it every leaf certificate.
func (s *Secrets) CAExpired(now time.Time) bool { return expired(s.Issuer(), now) }

// Rotated returns the secrets one step of a CA rotation further, and leaves s as
// it is. Whether the cluster is ready for that step is for the caller to check.
//
// If the CA has expired, there is nothing to keep working while trust spreads,
// and the first two steps are taken as one.
func (s *Secrets) Rotated(c *spec.Cluster, now time.Time) (*Secrets, error) {
	next, err := s.nextStep(c, now)
	if err != nil {
		return nil, err
	}
	// Whoever has the old CA's key must not be able to work out a later client's password.
	if next.CAs[0] != s.CAs[0] {
		next.keptPasswordSeed, next.passwords = nil, map[string]string{}
		for _, revoked := range s.Revoked {
			if revoked.Client != "" && revoked.Salt != "" {
				next.passwords[revoked.Client] = hex.EncodeToString(derive(next.passwordSeed(), "etcdgen password v3\x00%s", revoked.Salt))
			}
		}
		for _, client := range c.Clients {
			if client.Auth == spec.AuthPassword {
				next.KeepPasswords(s, client.Name)
			}
		}
	}
	next.forget(now)
	next.addPredecessors(s.Hash())
	return next, nil
}

func (s *Secrets) nextStep(c *spec.Cluster, now time.Time) (*Secrets, error) {
	next, caExpired := *s, s.CAExpired(now)
	next.beginRecords()
	if !caExpired && !s.NotAfter.After(now) {
		return nil, problem.New("the certificates expired on "+s.NotAfter.Format(time.DateOnly),
			"renew them first: run `etcdgen certs renew`, then `etcdgen apply`")
	}
	if s.Phase == IssueNew && !caExpired {
		next.CAs, next.Phase = s.CAs[1:], Steady
		return &next, nil
	}
	// Until it has signed anything, the new CA can be exchanged for another.
	if s.Phase != TrustBoth || expired(s.Newest(), now) || s.namesAnotherCA(c) {
		ca, err := s.successor(c, now)
		if err != nil {
			return nil, err
		}
		next.CAs, next.Phase, next.ImportedFrom = []*certs.CA{s.Issuer(), ca}, TrustBoth, source(c)
		next.addParentsFrom(c)
		next.noteCancelled(s)
		if !caExpired {
			return &next, nil
		}
	}
	next.earlier = append(s.Earlier(now), s.current())
	// The new seed is what locks out a thief of the old one, or of any leaf certificate's key.
	next.Phase = IssueNew
	return &next, next.reissue(c.Certs.Validity, now)
}

// Cancelled returns the secrets without the CA of step 1. They are renewed too, which makes
// them later than that step, and unlike those of a checkout that has never heard of it.
func (s *Secrets) Cancelled(c *spec.Cluster, now time.Time) (*Secrets, error) {
	if s.Phase != TrustBoth {
		return nil, problem.New("only a rotation that is at step 1 can be cancelled", "see `etcdgen certs list`; after step 2, finish it")
	}
	next := *s
	next.CAs, next.Phase, next.ImportedFrom = s.CAs[:1], Steady, source(c)
	next.noteCancelled(s)
	next.addPredecessors(s.Hash())
	return &next, next.Renew(c.Certs.Validity, now)
}

func (s *Secrets) noteCancelled(before *Secrets) {
	s.cancelledCAs = slices.Clone(before.cancelledCAs)
	if before.Phase == TrustBoth {
		s.cancelledCAs = append(s.cancelledCAs, before.Newest().Fingerprint())
	}
}

// CancelledCAs are the fingerprints of those that a rotation began with, and did not go on to.
func (s *Secrets) CancelledCAs() []string { return s.cancelledCAs }

// successor is a CA under which none of the current leaf certificates is valid.
func (s *Secrets) successor(c *spec.Cluster, now time.Time) (*certs.CA, error) {
	const hint = "point certs.ca at the next CA, or delete certs.ca to have etcdgen make one"
	if c.Certs.CA != nil && !s.namesAnotherCA(c) {
		return nil, c.Problem("certs.ca", "still names the CA that is to be replaced", hint)
	}
	ca, err := obtainCA(c, now)
	if err != nil {
		return nil, err
	}
	switch old, next := s.Issuer().Certificate(), ca.Certificate(); {
	case haveSameKey(old, next):
		return nil, c.Problem("certs.ca", "has the key of the CA in use, so the old certificates would stay valid",
			"have the next CA made with a new key")
	case slices.ContainsFunc(s.chain(s.Issuer()), func(cert *x509.Certificate) bool { return cert.CheckSignatureFrom(next) == nil }):
		return nil, c.Problem("certs.ca", "signed the CA in use, or one above it, so the old certificates would stay valid",
			"make another intermediate from it, and name that")
	}
	return ca, nil
}
