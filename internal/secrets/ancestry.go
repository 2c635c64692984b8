package secrets

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// stepOneOf joins the two halves of the hash of a rotation's step 1.
const stepOneOf = "-step-1-of-"

var hashPattern = regexp.MustCompile(`^[0-9a-f]{32}(` + stepOneOf + `[0-9a-f]{32})?$`)

// Hash names these secrets in the lock file and on the members, and is public. It
// depends on all that the keys and certificates come from, and not on how the file is stored.
// Every later release must compute the same.
//
// At step 1 of a rotation it ends with the hash of the secrets that the rotation
// started from, which could not recognise it otherwise: they lack the new CA.
func (s *Secrets) Hash() string {
	// Keyed with the seed, so that it reveals nothing and cannot be worked out from certificates.
	mac := hmac.New(sha256.New, s.Seed)
	mac.Write(fmt.Appendf(nil, "etcdgen secrets hash\n%s\n%d\n%d\n", s.Phase, s.NotBefore.Unix(), s.NotAfter.Unix()))
	for _, ca := range s.CAs {
		mac.Write(ca.Certificate().Raw)
	}
	for _, r := range s.Revoked {
		mac.Write(fmt.Appendf(nil, "\nrevoked %s %s", r.Name(), r.keys()))
	}
	hash := hex.EncodeToString(mac.Sum(nil)[:16])
	if s.Phase == TrustBoth {
		hash += stepOneOf + s.withoutNewCA().Hash()
	}
	return hash
}

// Equal reports whether both give the same keys and certificates.
func (s *Secrets) Equal(other *Secrets) bool { return s.Hash() == other.Hash() }

// withoutNewCA undoes step 1. After a renewal at step 1 it gives secrets that
// never existed, so no file can cancel that renewal.
func (s *Secrets) withoutNewCA() *Secrets {
	return &Secrets{
		CAs: s.CAs[:1], Phase: Steady, Seed: s.Seed, NotBefore: s.NotBefore, NotAfter: s.NotAfter, Revoked: s.Revoked,
	}
}

// DescendsFrom reports whether hash is that of s or of one of its predecessors.
func (s *Secrets) DescendsFrom(hash string) bool {
	// A format 1 file lists no predecessors, but at step 1 it implies one.
	return hash == s.Hash() || slices.Contains(s.Predecessors, hash) ||
		s.Phase == TrustBoth && hash == s.withoutNewCA().Hash()
}

// Cancels reports whether hash is step 1 of a rotation that started from s. Going
// back to s then only drops a CA that has signed nothing. That also holds after
// the new CA was exchanged; the step 1 that had the exchanged CA cancels nothing,
// since it would have the members trust that CA again.
func (s *Secrets) Cancels(hash string) bool {
	return strings.HasSuffix(hash, stepOneOf+s.Hash())
}

// addPredecessors never appends in place, since copies of s share the list.
func (s *Secrets) addPredecessors(hashes ...string) {
	for _, hash := range hashes {
		if hash != s.Hash() && !slices.Contains(s.Predecessors, hash) {
			s.Predecessors = append(slices.Clip(s.Predecessors), hash)
		}
	}
}

// RenewedAt is when the leaf certificates become valid.
func (s *Secrets) RenewedAt() time.Time { return s.NotBefore }
