package secrets

import (
	"fmt"
	"time"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// noticeFor is how long before the end of such a lifetime the warnings begin. A
// schedule that renews after two thirds of it never sees one.
func noticeFor(lifetime time.Duration) time.Duration { return min(90*day, lifetime/4) }

func (s *Secrets) lifetime() time.Duration { return s.NotAfter.Sub(s.NotBefore) - backdate }

// CheckExpiry fails once the leaf certificates have expired, and warns before they or their CA do.
func (s *Secrets) CheckExpiry(now time.Time) (warnings problem.List, err error) {
	ca := s.Issuer().Certificate()
	caEndsSoon := ca.NotAfter.Sub(now) < noticeFor(ca.NotAfter.Sub(ca.NotBefore))
	date, remedy := s.NotAfter.Format(time.DateOnly), "run `etcdgen certs renew`, then `etcdgen apply`"
	switch {
	case expired(s.Issuer(), now):
		remedy = "so has the CA: run `etcdgen certs rotate`, then `etcdgen apply`"
	case caEndsSoon && ca.NotAfter.After(s.NotAfter):
		remedy += "; the CA expires on " + ca.NotAfter.Format(time.DateOnly) +
			", so replace it next, with `etcdgen certs rotate`"
	case caEndsSoon:
		remedy = "the CA expires too: replace it with `etcdgen certs rotate`"
	}
	switch left := s.NotAfter.Sub(now); {
	case left <= 0:
		return nil, problem.New("the certificates expired on "+date, remedy)
	case left < noticeFor(s.lifetime()), caEndsSoon && !ca.NotAfter.After(s.NotAfter):
		warnings.Add(problem.Problem{Msg: fmt.Sprintf("the certificates expire on %s, in %s", date, inWords(left)), Hint: remedy})
	case caEndsSoon:
		warnings.Add(problem.Problem{
			Msg:  fmt.Sprintf("the CA expires on %s, in %s", ca.NotAfter.Format(time.DateOnly), inWords(ca.NotAfter.Sub(now))),
			Hint: "replace it with `etcdgen certs rotate`",
		})
	}
	return warnings, nil
}

func inWords(d time.Duration) string {
	if d < 2*day {
		return fmt.Sprintf("%d hours", d/time.Hour)
	}
	return fmt.Sprintf("%d days", d/day)
}

func expired(ca *certs.CA, now time.Time) bool { return !ca.Certificate().NotAfter.After(now) }

// validityWarning is for a certs.validity that a renewal would put into effect.
func (s *Secrets) validityWarning(c *spec.Cluster) (warning problem.Problem, found bool) {
	endsWithCA := !s.NotAfter.Before(s.Issuer().Certificate().NotAfter)
	if shortfall := c.Certs.Validity - s.lifetime(); shortfall.Abs() <= time.Second || endsWithCA && shortfall > 0 {
		return warning, false
	}
	return c.Problem("certs.validity",
		fmt.Sprintf("is %s, but the certificates were issued for %s, and it takes a renewal to change that",
			inWords(c.Certs.Validity), inWords(s.lifetime())),
		"run `etcdgen certs renew`, then `etcdgen apply`"), true
}
