package s3store

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// A FullError is a store's refusal for want of room.
type FullError struct{ problem.Problem }

func (e FullError) Unwrap() error { return e.Problem }

// explain gives a failed request its cause and remedy.
func (s *Store) explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	fail := func(cause, hint string) error { return problem.New(string(s.URL)+": "+cause, hint) }
	if errors.Is(err, errNoRole) {
		return fail(err.Error(), "attach a role to it, or name a file in backups.s3.credentials")
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fail("the certificate of "+s.endpoint+" is not trusted: "+requestCause(err).Error(),
			"name its CA in backups.s3.ca")
	}
	reply, answered := errors.AsType[minio.ErrorResponse](err)
	said := strings.TrimSuffix(reply.Message, ".") + " (" + reply.Code + ")"
	switch {
	case !answered:
		way, fields := s.endpoint, "backups.s3.endpoint"
		if s.proxy != "" {
			way, fields = way+" through "+s.proxy, fields+" and proxy"
		}
		return fail("cannot reach the store at "+way+": "+requestCause(err).Error(), "check that it is up, and "+fields)
	case reply.Code == minio.NoSuchBucket:
		return fail("the bucket does not exist at "+s.endpoint, "create it, or correct the URL or backups.s3.addressing")
	case isFull(reply):
		return FullError{problem.Problem{
			Msg: string(s.URL) + ": the store is full: " + said, Hint: "make room in it, or shorten backups.retain",
		}}
	case isBusy(reply):
		return fail("the store stays busy: "+said, "try again later, and check the store's limits on requests")
	case strings.Contains(reply.Code, "PathStyle"), reply.Code == "SecondLevelDomainForbidden":
		return fail("the store wants the bucket in the host name: "+said, "set backups.s3.addressing to virtual-host")
	case reply.StatusCode == http.StatusForbidden:
		return fail("the store refuses access: "+said,
			"check the credentials, this machine's clock, and the permission to list, get, put and delete objects")
	}
	return fail("the store answers: "+said, "check the store, and backups.s3")
}

func isFull(reply minio.ErrorResponse) bool {
	return reply.StatusCode == http.StatusInsufficientStorage || strings.Contains(reply.Code, "Quota") ||
		strings.Contains(reply.Message, "no space left")
}

func isBusy(reply minio.ErrorResponse) bool {
	switch reply.StatusCode {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return !isFull(reply)
	}
	// Amazon sends these with 400, and with 200 at the end of a multipart upload.
	return slices.Contains([]string{"RequestTimeout", "SlowDown", "InternalError"}, reply.Code)
}

// requestCause drops the request's URL and ports, so that the same fault reads the same each time.
func requestCause(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		// The library puts the URL into its text for a connection that was closed.
		if err = request.Err; strings.Contains(err.Error(), request.URL) {
			return errors.New(strings.ReplaceAll(err.Error(), " "+request.URL, ""))
		}
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		err = operation.Err
	}
	return err
}
