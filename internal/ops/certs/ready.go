package certs

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

// Check fails unless the step before this one has reached the running members.
// It tells log which route it takes.
func (s Step) Check(ctx context.Context, via route.Via, timeout time.Duration, log io.Writer) error {
	// Members with expired certificates cannot be asked, and have nothing to lose.
	// Nor can a CA that has signed nothing be missed when another takes its place.
	if s.lapsed() || s.before.Phase == s.after.Phase {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	c := s.store.Cluster
	endpoints := health.Endpoints(c)
	way, err := route.Open(ctx, c, via, health.Targets(endpoints))
	if err != nil {
		return err
	}
	fmt.Fprintln(log, way)

	var faults problem.List
	if s.after.Phase == secrets.TrustBoth {
		defer way.Close()
		faults = stillTrustingTwo(ctx, way, health.Targets(endpoints))
	} else {
		// What the files on a member say proves nothing, since etcd reads ca.crt only
		// when it starts. The admin client of the coming step gets through exactly
		// where that step is safe.
		observer, err := health.NewObserver(way, s.after, timeout)
		if err != nil {
			return errors.Join(err, way.Close())
		}
		defer observer.Close()
		faults = notReady(observer.Observe(ctx, endpoints))
	}
	if len(faults) == 0 {
		return nil
	}
	return append(faults, problem.Problem{
		Msg:  fmt.Sprintf("step %d of the rotation has not reached every member, so nothing was changed", s.before.Phase.Step()),
		Hint: fmt.Sprintf("run `etcdgen apply %s` first; `etcdgen status` explains a member that does not answer", c.File),
	})
}

func notReady(answers []health.Answer) (faults problem.List) {
	for _, a := range answers {
		fault := problem.Problem{Field: a.Member}
		switch {
		case a.Unlisted:
			fault.Msg, fault.Hint = "is in the cluster but not in the file, and would be cut off", "add it to the file, or run `etcdgen member remove`"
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

// stillTrustingTwo finds members that the last rotation's end has not reached. A
// silent one is no obstacle, since a first step takes nothing away from it.
func stillTrustingTwo(ctx context.Context, dialer route.Dialer, targets []route.Target) (faults problem.List) {
	trusted := make([]int, len(targets))
	var group sync.WaitGroup
	for i, target := range targets {
		group.Go(func() { trusted[i] = countTrustedCAs(ctx, dialer, target) })
	}
	group.Wait()
	for i, target := range targets {
		if trusted[i] > 1 {
			faults.Add(problem.Problem{Field: target.Member, Msg: "still trusts the CA that was dropped"})
		}
	}
	return faults
}

// countTrustedCAs reads the list that a server sends when it asks for a certificate.
func countTrustedCAs(ctx context.Context, dialer route.Dialer, target route.Target) (count int) {
	conn, err := dialer.Dial(ctx, target)
	if err != nil {
		return 0
	}
	defer conn.Close()
	// Unverified, since nothing is sent and a lie can only cause a refusal.
	_ = tls.Client(conn, &tls.Config{
		InsecureSkipVerify: true, MinVersion: tls.VersionTLS12,
		GetClientCertificate: func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			count = len(request.AcceptableCAs)
			return &tls.Certificate{}, nil
		},
	}).HandshakeContext(ctx)
	return count
}
