// Package secrets keeps what a cluster's keys come from: its CA, a seed and the
// dates of the leaf certificates.
//
// [Store.Open] never makes a CA or writes anything. A CA that appeared by
// accident would sign certificates that no running member trusts. Callers pass
// in the time, so tests can cross an expiry without waiting for it.
package secrets

import (
	"crypto/rand"
	"crypto/x509"
	"time"

	"github.com/cloudflare/cfssl/helpers"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

const (
	day        = 24 * time.Hour
	caValidity = 3652 * day
	// backdate covers a new machine whose clock is behind.
	backdate = day
)

// Secrets is the content of a secrets file.
type Secrets struct {
	Cluster string
	// CAs is one CA, or during a rotation the old and then the new.
	CAs   []*certs.CA
	Phase Phase
	// cancelledCAs are the fingerprints of those that were dropped or exchanged at step 1.
	cancelledCAs []string
	// ImportedFrom is what certs.ca.cert said when the newest CA was read from it.
	ImportedFrom        string
	Seed                []byte
	NotBefore, NotAfter time.Time
	// Predecessors are the hashes of the secrets that these have replaced, oldest first.
	Predecessors []string
	Revoked      []Revocation

	// earlier and unrecorded count only if keepsRenewals, which is true from the first change on.
	keepsRenewals bool
	earlier       []Renewal
	unrecorded    []string
	// keptPasswordSeed is from a rotation by release 2, and passwords are those that outlast a later one.
	keptPasswordSeed []byte
	passwords        map[string]string
	// hasPrevious is true if an earlier version lies beside the file, which is all that release 1 leaves of a renewal.
	hasPrevious bool

	// parents has, by an imported CA's fingerprint, the certificates that came with it, among which its issuers are.
	parents map[string][]*x509.Certificate
}

// New generates the secrets of a new cluster, in memory. The CA is that of certs.ca
// if the cluster has one.
func New(c *spec.Cluster, now time.Time) (*Secrets, error) {
	ca, err := obtainCA(c, now)
	if err != nil {
		return nil, err
	}
	s := &Secrets{Cluster: c.Name, CAs: []*certs.CA{ca}, Phase: Steady, ImportedFrom: source(c)}
	s.addParentsFrom(c)
	return s, s.reissue(c.Certs.Validity, now)
}

// Renew generates a new seed and sets new dates, which replaces every leaf certificate.
func (s *Secrets) Renew(validity time.Duration, now time.Time) error {
	next := *s
	next.beginRecords()
	next.earlier = append(s.Earlier(now), s.current())
	if err := next.reissue(validity, now); err != nil {
		return err
	}
	next.forget(now)
	next.addPredecessors(s.Hash())
	*s = next
	return nil
}

func (s *Secrets) reissue(validity time.Duration, now time.Time) error {
	now = now.UTC().Truncate(time.Second)
	end := s.Issuer().Certificate().NotAfter.UTC()
	if expired(s.Issuer(), now) {
		return problem.New("the CA expired on "+end.Format(time.DateOnly)+", and can sign nothing more",
			"replace it with `etcdgen certs rotate`")
	}
	s.Seed = make([]byte, certs.SeedSize)
	rand.Read(s.Seed)
	s.NotBefore, s.NotAfter = now.Add(-backdate), now.Add(validity).Truncate(time.Second)
	if s.NotAfter.After(end) {
		s.NotAfter = end
	}
	return nil
}

// Newest is the CA that remains once a rotation, if there is one, has ended.
func (s *Secrets) Newest() *certs.CA { return s.CAs[len(s.CAs)-1] }

// Issuer is the CA that signs the leaf certificates.
func (s *Secrets) Issuer() *certs.CA {
	if s.Phase == IssueNew {
		return s.CAs[1]
	}
	return s.CAs[0]
}

// Bundle is every CA that the members trust, in PEM.
func (s *Secrets) Bundle() []byte {
	var bundle []byte
	for _, ca := range s.CAs {
		bundle = append(bundle, helpers.EncodeCertificatePEM(ca.Certificate())...)
	}
	return bundle
}
