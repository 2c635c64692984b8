package health

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// Secrets is as much of a checkout's secrets as it takes to tell them from earlier and later ones.
type Secrets interface {
	Hash() string
	DescendsFrom(hash string) bool
	CancelledCAs() []string
	KeysOf(credentials.Holder) string
	RenewedAt() time.Time
	Issuer() *certs.CA
	// Bundle is in PEM, and lists the old CA before the new.
	Bundle() []byte
}

// NewerSecrets says what shows that a member is ahead of s, if anything does. Applying
// s would then undo a renewal or a rotation.
func NewerSecrets(s Secrets, state observed.State) (cause string) {
	if record := state.Record; record.Secrets != "" {
		if s.DescendsFrom(record.Secrets) {
			return ""
		}
		return fmt.Sprintf("%s got other ones from %s on %s", state.Name(), record.AppliedBy,
			record.AppliedAt.Format(time.DateOnly))
	}

	// No apply has recorded anything on it, so its certificates must tell.
	leaf, trusted := state.ServerCertificate(), certs.Certificates(state.CA)
	ours := slices.IndexFunc(trusted, s.Issuer().Certificate().Equal)
	isIssuer := func(ca *x509.Certificate) bool { return leaf.CheckSignatureFrom(ca) == nil }
	switch {
	case leaf == nil:
		return ""
	case leaf.NotBefore.After(s.RenewedAt()):
		return fmt.Sprintf("%s has a certificate from a later renewal, valid until %s", state.Name(),
			leaf.NotAfter.Format(time.DateOnly))
	case ours >= 0 && slices.ContainsFunc(trusted[ours+1:], isIssuer):
		return state.Name() + " has a certificate from a later step of the CA rotation"
	case ours >= 0 && !slices.ContainsFunc(certs.Certificates(s.Bundle()), trusted[len(trusted)-1].Equal) &&
		!slices.Contains(s.CancelledCAs(), certs.Fingerprint(trusted[len(trusted)-1])):
		return state.Name() + " trusts the new CA of a rotation"
	}
	return ""
}

// DroppedCA says so if a member has finished or cancelled the rotation that s is in the middle of.
func DroppedCA(s Secrets, state observed.State) (cause string) {
	cas := certs.Certificates(s.Bundle())
	newest := cas[len(cas)-1]
	// Secrets that know of the cancellation have taken that CA up again on purpose.
	isCancelled := func(fingerprints []string) bool { return slices.Contains(fingerprints, certs.Fingerprint(newest)) }
	if state.Trusts(newest) && !state.Trusts(cas[0]) ||
		isCancelled(state.Record.CancelledCAs) && !isCancelled(s.CancelledCAs()) {
		return "they trust a CA that " + state.Name() + " has dropped, whose certificates would work again"
	}
	return ""
}

// staleSecrets says what shows that this checkout's secrets are out of date, if anything does.
func (a *assessment) staleSecrets() string {
	const stale = "this checkout's secrets are out of date: "
	if a.evidence.StaleSecrets {
		return stale + a.lockPath + " records newer ones"
	}
	for _, m := range a.cluster.Members {
		s, state := a.evidence.Secrets, a.evidence.Machines[m.Name]
		// Without a record or a CA in common it may be another cluster's, and its dates say nothing.
		if s == nil || state.HasData && state.Record.Secrets == "" && !state.SharesCA(s.Bundle()) {
			continue
		}
		if cause := cmp.Or(NewerSecrets(s, state), DroppedCA(s, state)); cause != "" {
			return stale + cause
		}
	}
	return ""
}

// hasOlderSecrets reports whether this checkout's secrets are a later version of those that the machine got.
func (a *assessment) hasOlderSecrets(machine observed.State) bool {
	s, theirs := a.evidence.Secrets, machine.Record.Secrets
	return s != nil && theirs != "" && theirs != s.Hash() && s.DescendsFrom(theirs)
}
