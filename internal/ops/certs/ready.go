package certs

import (
	"context"
	"crypto/tls"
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
	way, err := route.Open(ctx, c, via, health.Targets(endpoints))
	if err != nil {
		return err
	}
	fmt.Fprintln(log, way)

	var faults, ahead problem.List
	if s.after.Phase == secrets.TrustBoth {
		defer way.Close()
		// A member that does not answer is no obstacle, since step 1 takes nothing away from it.
		for _, h := range handshakeAll(ctx, way, health.Targets(endpoints)) {
			ahead = append(ahead, newerCertificate(s.before, h.member, h.certificate)...)
			if h.trustedCAs > 1 {
				faults.Add(problem.Problem{Field: h.member, Msg: "still trusts the CA that was dropped"})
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
			if err := s.keepPasswords(ctx, observer, answers[0].Target); err != nil {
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

// keepPasswords covers the clients that another checkout has added, and that this one's file does not list yet.
func (s Step) keepPasswords(ctx context.Context, observer *etcdclient.Observer, member observed.Target) error {
	client, err := observer.Client(member)
	if err != nil {
		return err
	}
	names, err := etcdclient.UsersWithPasswords(ctx, client)
	if err != nil {
		return fmt.Errorf("cannot ask etcd which clients have a password, so nothing was changed: %w", err)
	}
	s.after.KeepPasswords(s.before, names...)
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

// A handshake is what a member shows to a client that has no certificate. It is
// empty if the member does not answer.
type handshake struct {
	member      string
	certificate *x509.Certificate
	// trustedCAs is the length of the list that the member sends when it asks for a certificate.
	trustedCAs int
}

func handshakeAll(ctx context.Context, dialer etcdclient.Dialer, targets []observed.Target) []handshake {
	handshakes := make([]handshake, len(targets))
	var group sync.WaitGroup
	for i, target := range targets {
		group.Go(func() { handshakes[i] = handshakeWith(ctx, dialer, target) })
	}
	group.Wait()
	return handshakes
}

func handshakeWith(ctx context.Context, dialer etcdclient.Dialer, target observed.Target) handshake {
	h := handshake{member: target.Member}
	conn, err := dialer.Dial(ctx, target)
	if err != nil {
		return h
	}
	defer conn.Close()
	// Unverified, since nothing is sent and a lie can only cause a refusal.
	_ = tls.Client(conn, &tls.Config{
		InsecureSkipVerify: true, MinVersion: tls.VersionTLS12,
		VerifyConnection: func(state tls.ConnectionState) error {
			h.certificate = state.PeerCertificates[0] // never empty for a client
			return nil
		},
		GetClientCertificate: func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			h.trustedCAs = len(request.AcceptableCAs)
			return &tls.Certificate{}, nil
		},
	}).HandshakeContext(ctx)
	return h
}
