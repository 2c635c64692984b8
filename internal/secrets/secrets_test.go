package secrets

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func admin(t *testing.T, s *Secrets) *x509.Certificate {
	t.Helper()
	pair, err := s.IssueClient(spec.Client{Name: spec.Admin})
	must.Succeed(t, err)
	loaded, err := tls.X509KeyPair(pair.Cert, pair.Key)
	must.Succeed(t, err)
	return loaded.Leaf
}

// accepts reports whether a holder of one's bundle accepts a holder of other's certificates.
func accepts(t *testing.T, one, other *Secrets, at time.Time) bool {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(one.Bundle())
	_, err := admin(t, other).Verify(x509.VerifyOptions{Roots: roots, CurrentTime: at,
		KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	return err == nil
}

func TestAMachineWhoseClockIsBehindAcceptsNewCertificates(t *testing.T) {
	t.Parallel()
	s := generated(t, storeIn(t, t.TempDir()))
	if !accepts(t, s, s, now.Add(-23*time.Hour)) {
		t.Error("a clock that is 23 hours behind refuses them")
	}
}

func TestRenewalAfterExpiryGivesNewKeysUnderTheSameCA(t *testing.T) {
	t.Parallel()
	old := generated(t, storeIn(t, t.TempDir()))
	s, later := *old, now.AddDate(4, 0, 0)
	must.Succeed(t, s.Renew(30*day, later))
	if accepts(t, old, old, later) || !accepts(t, old, &s, later) || !bytes.Equal(old.Bundle(), s.Bundle()) {
		t.Error("the old CA should refuse the old certificates and accept the new")
	}
	if bytes.Equal(admin(t, old).RawSubjectPublicKeyInfo, admin(t, &s).RawSubjectPublicKeyInfo) {
		t.Error("the key stayed")
	}
	if got := admin(t, &s).NotAfter; !got.Equal(later.Add(30 * day)) {
		t.Errorf("the leaf certificates expire on %s", got)
	}
	wantError(t, s.Renew(day, now.AddDate(11, 0, 0)), "the CA expired", "certs rotate")
}

func TestExpiryIsAnnouncedWithTheRemedyThatWorks(t *testing.T) {
	t.Parallel()
	s := generated(t, storeIn(t, t.TempDir()))
	caEnd := s.Issuer().Certificate().NotAfter
	for name, c := range map[string]struct {
		notAfter time.Time
		left     time.Duration
		warning  string
		failure  string
	}{
		"90 days left":           {s.NotAfter, 90 * day, "", ""},
		"89 days left":           {s.NotAfter, 89 * day, "in 89 days\n  hint: run `etcdgen certs renew`", ""},
		"expired":                {s.NotAfter, 0, "", "run `etcdgen certs renew`"},
		"ending with the CA":     {caEnd, 5 * day, "the CA expires too", ""},
		"expired, the CA nearly": {caEnd.Add(-5 * day), -day, "", "certs renew`, then `etcdgen apply`; the CA expires"},
		"expired with the CA":    {caEnd, 0, "", "so has the CA: run `etcdgen certs rotate`"},
	} {
		t.Run(name, func(t *testing.T) {
			s := *s
			s.NotAfter = c.notAfter
			warnings, err := s.CheckExpiry(c.notAfter.Add(-c.left))
			for want, got := range map[*string]error{&c.warning: warnings.Err(), &c.failure: err} {
				if *want == "" {
					must.Succeed(t, got)
				} else {
					wantError(t, got, *want)
				}
			}
		})
	}
}
