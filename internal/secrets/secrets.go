// Package secrets keeps what a cluster's keys come from: its CA, a seed and the
// leaves' dates.
//
// [Store.Open] never makes a CA or writes anything. A CA that appeared by
// accident would sign certificates that no running member trusts. Callers pass
// in the time, so tests can cross an expiry without waiting for it.
package secrets

import (
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"time"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

const (
	day        = 24 * time.Hour
	caValidity = 3652 * day
	// backdate covers a new machine whose clock is behind.
	backdate = day
	// warnBefore is how long before expiry a render starts to warn.
	warnBefore = 90 * day
)

// A Phase is how far a CA rotation has come.
type Phase string

// The phases, in order. During a rotation CAs holds the old CA and then the new.
const (
	Steady    Phase = "steady"
	TrustBoth Phase = "trust-both"
	IssueNew  Phase = "issue-new"
)

// Secrets is the content of a secrets file.
type Secrets struct {
	Cluster             string
	CAs                 []*certs.CA
	Phase               Phase
	Seed                []byte
	NotBefore, NotAfter time.Time
}

// New draws the secrets of a new cluster, in memory.
func New(c *spec.Cluster, now time.Time) (*Secrets, error) {
	now = now.UTC().Truncate(time.Second)
	// X.509 allows 64 characters.
	ca, err := certs.NewCA(fmt.Sprintf("%.56s etcd CA", c.Name), now.Add(-backdate), now.Add(caValidity))
	if err != nil {
		return nil, err
	}
	s := &Secrets{Cluster: c.Name, CAs: []*certs.CA{ca}, Phase: Steady}
	s.Renew(c.Certs.Validity, now)
	return s, nil
}

// Renew draws a new seed and new dates, which replaces every leaf.
func (s *Secrets) Renew(validity time.Duration, now time.Time) {
	s.Seed = make([]byte, certs.SeedSize)
	rand.Read(s.Seed)
	now = now.UTC().Truncate(time.Second)
	s.NotBefore, s.NotAfter = now.Add(-backdate), now.Add(validity).Truncate(time.Second)
	if end := s.Issuer().Certificate().NotAfter; s.NotAfter.After(end) {
		s.NotAfter = end.UTC()
	}
}

// Issuer is the CA that signs the leaves.
func (s *Secrets) Issuer() *certs.CA {
	if s.Phase == IssueNew {
		return s.CAs[1]
	}
	return s.CAs[0]
}

// Bundle is every CA to trust, in PEM.
func (s *Secrets) Bundle() []byte {
	var bundle []byte
	for _, ca := range s.CAs {
		bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Certificate().Raw})...)
	}
	return bundle
}

// Issue gives the certificate and key of a member or a client.
func (s *Secrets) Issue(role certs.Role, name string, hosts ...string) (certs.Pair, error) {
	return s.Issuer().Issue(s.Seed, certs.Leaf{Role: role, Name: name, Hosts: hosts, NotBefore: s.NotBefore, NotAfter: s.NotAfter})
}

// CheckExpiry fails once the leaves have expired, and warns in the 90 days before.
func (s *Secrets) CheckExpiry(now time.Time) (warnings problem.List, err error) {
	date, remedy := s.NotAfter.Format(time.DateOnly), "run `etcdgen certs renew`, then `etcdgen apply`"
	if s.Issuer().Certificate().NotAfter.Sub(now) < warnBefore {
		remedy = "the CA ends too: replace it with `etcdgen certs rotate`"
	}
	switch left := s.NotAfter.Sub(now); {
	case left <= 0:
		return nil, problem.New("the certificates expired on "+date, remedy)
	case left < warnBefore:
		warnings.Add(problem.Problem{Msg: fmt.Sprintf("the certificates expire on %s, in %d days", date, left/day), Hint: remedy})
	}
	return warnings, nil
}
