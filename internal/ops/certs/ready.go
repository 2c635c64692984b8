package certs

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/etcdclient"
	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

// Check fails unless the step before this one has reached the running members, or
// if their certificates show that the secrets are out of date. It tells log which
// route it takes.
func (s Step) Check(ctx context.Context, via route.Via, timeout time.Duration, log io.Writer) error {
	// Members with expired certificates cannot be asked, and have nothing to lose.
	// Nor can a CA that has signed nothing be missed when another takes its place.
	if s.caExpired() || s.before.Phase == s.after.Phase {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	store, err := s.store.WithRecordedAddresses()
	if err != nil {
		return err
	}
	c := store.Cluster
	endpoints := health.Endpoints(c)
	way, _, err := route.Open(ctx, c, via, endpoints, log)
	if err != nil {
		return err
	}

	var faults, ahead problem.List
	if s.after.Phase == secrets.TrustBoth {
		defer way.Close()
		// A member that does not answer is no obstacle, since step 1 takes nothing away from it.
		// The certificates are not verified, since a lie can only cause a refusal.
		handshakes := make([]etcdclient.Handshake, len(endpoints))
		var wg sync.WaitGroup
		for i, endpoint := range endpoints {
			wg.Go(func() { handshakes[i] = etcdclient.Shake(ctx, way, endpoint.Target) })
		}
		wg.Wait()
		for i, h := range handshakes {
			ahead = append(ahead, newerCertificate(s.before, endpoints[i].Member, h.Certificate)...)
			if h.TrustedCAs > 1 {
				faults.Add(problem.Problem{Field: endpoints[i].Member, Msg: "still trusts the CA that was dropped"})
			}
		}
	} else {
		// What the files on a member say proves nothing, since etcd reads ca.crt only
		// when it starts. The admin client of the coming step gets through exactly
		// where that step is safe.
		observer, err := fleet.NewObserver(way, s.after, timeout)
		if err != nil {
			return errors.Join(err, way.Close())
		}
		defer observer.Close()
		answers := observer.Observe(ctx, endpoints)
		for _, a := range answers {
			ahead = append(ahead, newerCertificate(s.before, a.Member, a.Certificate)...)
		}
		if faults = notReady(answers); len(faults) == 0 && s.after.Phase == secrets.Steady {
			if err := errors.Join(s.checkNotBehind(ctx, via, timeout), s.keepPasswords(ctx, observer, answers[0].Target)); err != nil {
				return err
			}
		}
	}
	if len(ahead) > 0 {
		return append(ahead, problem.Problem{
			Pos: problem.Pos{File: s.store.Path()},
			Msg: "these secrets are older than the members' certificates, so nothing was changed",
			Hint: "get the current secrets file; if it is lost, run `etcdgen certs renew " + c.File +
				"`, and then this command again",
		})
	}
	if len(faults) == 0 {
		return nil
	}
	return append(faults, problem.Problem{
		Msg: fmt.Sprintf("step %d of the rotation has not reached every member, so nothing was changed",
			s.before.Phase.Step()),
		Hint: "run `etcdgen apply " + c.File + "` first; `etcdgen status` explains a member that does not answer",
	})
}

// checkNotBehind comes before the last step, after which the password of a client that this file lacks could not be derived.
func (s Step) checkNotBehind(ctx context.Context, via route.Via, timeout time.Duration) error {
	view, err := fleet.Look(ctx, s.store, s.before, fleet.Options{Via: via, Timeout: timeout / 2, Log: io.Discard})
	if err != nil {
		return err
	}
	defer view.Close()
	return view.CheckNotBehind()
}

// keepPasswords covers the clients that another checkout has added, where no login shows that this one is behind.
func (s Step) keepPasswords(ctx context.Context, observer *etcdclient.Observer, member observed.Target) error {
	client, err := observer.Client(member)
	if err != nil {
		return err
	}
	names, others, err := etcdclient.UsersWithPasswords(ctx, client, s.before)
	if err != nil {
		return fmt.Errorf("cannot ask etcd which clients have a password, so nothing was changed: %w", err)
	}
	s.after.KeepPasswords(s.before, names...)
	s.after.ForgetPasswords(others...)
	return nil
}

func notReady(answers []health.Answer) (faults problem.List) {
	for _, a := range answers {
		fault := problem.Problem{Field: a.Member}
		switch {
		case a.Unlisted:
			fault.Msg = "is in the cluster but not in the file, and would be cut off"
			fault.Hint = "add it to the file, or run `etcdgen member remove`"
		case a.Status != nil:
			continue
		case a.DialErr != nil:
			fault.Msg = "cannot be reached: " + problem.OneLine(a.DialErr)
		case a.Certificate == nil:
			fault.Msg = "does not answer"
		case a.CertErr != nil:
			fault.Msg = "does not serve a valid certificate of the new CA"
		default:
			fault.Msg = "does not accept the new CA's certificates"
		}
		faults.Add(fault)
	}
	return faults
}

// newerCertificate reports a certificate that only later secrets than s can have issued.
func newerCertificate(s *secrets.Secrets, member string, served *x509.Certificate) problem.List {
	if served == nil {
		return nil
	}
	// Dates are whole seconds, so step 2 may have the same ones as step 1.
	ofStepTwo := s.Phase == secrets.TrustBoth && served.NotBefore.Equal(s.NotBefore) &&
		served.CheckSignatureFrom(s.Newest().Certificate()) == nil
	if !served.NotBefore.After(s.NotBefore) && !ofStepTwo {
		return nil
	}
	return problem.List{{Field: member, Msg: "serves a certificate from a later renewal or rotation"}}
}
