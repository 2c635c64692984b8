package secrets

import (
	"crypto/rand"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/credentials"
)

// A Revocation is all that was revoked of one client or member.
type Revocation struct {
	credentials.Holder `yaml:",inline"`
	// Count is how often, and At when last.
	Count int       `json:"count" yaml:"count"`
	At    time.Time `json:"at" yaml:"at"`
	// Serials are a client's. A member needs its certificates until apply has replaced them.
	Serials credentials.Serials `json:"serials" yaml:"serials"`
	// Left is true if it was for leaving the file, so that no record has the new keys.
	Left bool `json:"-" yaml:"left,omitempty"`
	// Salt is random, so that no earlier secrets give the holder's keys and password. Format 3 has none.
	Salt string `json:"-" yaml:"salt,omitempty"`
	// Replaced are a member's earlier certificates, which these secrets can no longer work out. Format 6 adds them.
	Replaced credentials.Record `json:"-" yaml:"replaced,omitempty"`
}

// FirstKeys are those of a holder that was never revoked.
const FirstKeys = "0"

// keys is public, and is another after each revocation.
func (r Revocation) keys() string {
	if r.Salt == "" {
		return strconv.Itoa(r.Count)
	}
	return fmt.Sprintf("%d-%.6x", r.Count, derive([]byte(r.Salt), "etcdgen keys name"))
}

// KeysOf is the [credentials.Entry.Keys] of what the holder gets now.
func (s *Secrets) KeysOf(h credentials.Holder) string { return s.RevocationOf(h).keys() }

// RevocationOf is zero for a holder that was never revoked.
func (s *Secrets) RevocationOf(h credentials.Holder) Revocation {
	if i := slices.IndexFunc(s.Revoked, func(r Revocation) bool { return r.Holder == h }); i >= 0 {
		return s.Revoked[i]
	}
	return Revocation{}
}

// Revoke gives the holder new keys, and a new password. Of a client it lists each certificate that is still valid.
func (s *Secrets) Revoke(h credentials.Holder, now time.Time) {
	predecessor, revocation := s.Hash(), s.RevocationOf(h)
	s.beginRecords()
	revocation.Serials = append(credentials.Serials{}, revocation.Serials...)
	if h.Client != "" {
		entry := s.EveryCertificateOf(h.Client, now)
		revocation.Serials = credentials.Union(revocation.Serials, credentials.Record{entry}.Serials())
		s.passwords = maps.Clone(s.passwords)
		delete(s.passwords, h.Client)
	}
	revocation.Holder, revocation.At, revocation.Salt = h, now.UTC().Truncate(time.Second), rand.Text()+rand.Text()
	revocation.Count, revocation.Left = revocation.Count+1, false
	s.Revoked = append(slices.DeleteFunc(slices.Clone(s.Revoked), func(r Revocation) bool { return r.Holder == h }), revocation)
	s.addPredecessors(predecessor)
}

// ReplaceKeys is [Secrets.Revoke] for a member that may still need its certificates. It keeps their
// serial numbers for apply, in case the lock file is lost first.
func (s *Secrets) ReplaceKeys(member string, record credentials.Record, now time.Time) {
	replaced := s.EveryCertificateOfMember(member, record, now)
	s.Revoke(replaced.Holder, now)
	revocation := &s.Revoked[len(s.Revoked)-1]
	revocation.Replaced = credentials.Merge(revocation.Replaced, credentials.Record{replaced}).WithoutExpired(now)
}

// RevokedSerials are those of all clients.
func (s *Secrets) RevokedSerials() (serials credentials.Serials) {
	for _, r := range s.Revoked {
		serials = append(serials, r.Serials...)
	}
	return credentials.Union(serials)
}

// RevocationList is in DER, and is signed by the oldest CA.
func (s *Secrets) RevocationList(serials credentials.Serials) ([]byte, error) {
	numbers := make([]*big.Int, len(serials))
	for i, serial := range serials {
		numbers[i] = serial.Number()
	}
	return s.CAs[0].RevocationList(numbers)
}

// WithNewKeys returns secrets in which each of the holders that the record has revoked has new keys, and
// names those. It returns s itself if there are none, and never changes s.
func (s *Secrets) WithNewKeys(
	record credentials.Record, holders []credentials.Holder, now time.Time,
) (*Secrets, []credentials.Holder) {
	revoked := slices.DeleteFunc(slices.Clone(holders), func(h credentials.Holder) bool { return !s.IsRevoked(record, h) })
	if len(revoked) == 0 {
		return s, nil
	}
	next := *s
	for _, h := range revoked {
		for next.IsRevoked(record, h) {
			next.Revoke(h, now)
		}
	}
	return &next, revoked
}

// IsRevoked reports whether the record has revoked what s gives the holder, or has keys from a later revocation than s knows of.
func (s *Secrets) IsRevoked(record credentials.Record, h credentials.Holder) bool {
	own := s.RevocationOf(h)
	return slices.ContainsFunc(record, func(e credentials.Entry) bool {
		return e.Holder == h && (countOf(e) > own.Count || e.Keys == own.keys() && e.State == credentials.Revoked)
	})
}

// countOf is the number of revocations that came before the entry's keys.
func countOf(e credentials.Entry) int {
	number, _, _ := strings.Cut(e.Keys, "-")
	count, _ := strconv.Atoi(number) // 0 if it is damaged
	return count
}
