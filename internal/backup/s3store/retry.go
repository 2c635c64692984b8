package s3store

import (
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	// quickAttempts are made whatever the patience.
	quickAttempts = 3
	// longPatience outlasts a minute of refusals.
	longPatience             = 90 * time.Second
	firstPause, longestPause = 500 * time.Millisecond, 8 * time.Second
)

var errNotTheStore = errors.New("it answers 404 Not Found, but not as an S3 store does")

// Patient gives the same store, for a caller that has no loop of its own: each request is tried
// for a minute and a half. A store that has never answered still fails soon, as a wrong endpoint should.
func (s *Store) Patient() *Store {
	patient := *s
	patient.patience = longPatience
	return &patient
}

// retry repeats a request, ever more slowly, while it may yet succeed. Its error is for [Store.explain].
func (s *Store) retry(ctx context.Context, request func() error) error {
	began := time.Now()
	for attempt, pause := 1, firstPause; ; attempt, pause = attempt+1, min(2*pause, longestPause) {
		err := request()
		reply, isReply := errors.AsType[minio.ErrorResponse](err)
		// The library makes up NoSuchKey or NoSuchBucket for any 404, such as a gateway's whose store is restarting.
		if reply.StatusCode == http.StatusNotFound && reply.XMLName.Local == "" {
			err, isReply = errNotTheStore, false
		}
		if err == nil || isReply {
			s.answered.Store(true)
		}
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		var patience time.Duration
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case untrusted, errors.Is(err, errNoRole):
			return err
		case isBusy(reply), !isReply && s.answered.Load():
			patience = s.patience
		case !isReply:
		// The library has now learnt the bucket's region.
		case reply.Code == minio.AuthorizationHeaderMalformed, reply.Code == minio.InvalidRegion:
		default:
			return err
		}
		if attempt >= quickAttempts && time.Since(began) >= patience {
			return err
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)): //nolint:gosec // it only spreads the attempts
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
