package secrets

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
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
// started from.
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

// withoutNewCA has what the hash takes of the secrets before step 1.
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
