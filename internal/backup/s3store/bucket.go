package s3store

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/etcdgen/etcdgen/internal/awsprofile"
	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/problem"
)

const (
	amazonS3 = "https://s3.amazonaws.com"
	// partSize is the memory that an upload takes. S3's 10,000 parts then hold 156 GiB.
	partSize       = 16 << 20
	connectTimeout = 10 * time.Second
	// silenceTimeout bounds a request by its progress, since its size may be anything.
	silenceTimeout = time.Minute
)

// A Store is a prefix in a bucket. All names are relative to it.
type Store struct {
	URL target.URL

	client         *minio.Client
	endpoint       string
	bucket, prefix string
}

// Open contacts nothing yet. Without credentials it uses the instance's role.
func Open(place target.Store, keys awsprofile.Credentials) (*Store, error) {
	s := &Store{URL: place.URL, endpoint: cmp.Or(place.Endpoint, amazonS3)}
	s.bucket, s.prefix = place.URL.Split()
	endpoint, err := url.Parse(s.endpoint)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: dial, DisableCompression: true,
		IdleConnTimeout: silenceTimeout / 2, TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12},
	}
	if place.CA != "" {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(place.CA))
	}
	login := credentials.NewStaticV4(keys.AccessKey, keys.SecretKey, keys.SessionToken)
	if keys == (awsprofile.Credentials{}) {
		// Not through a proxy, which would answer with its own role.
		direct := &http.Client{Transport: &http.Transport{}, Timeout: connectTimeout}
		login = credentials.New(&instanceRole{credentials.IAM{Client: direct}})
	}
	s.client, err = minio.New(endpoint.Host, &minio.Options{
		Creds: login, Secure: endpoint.Scheme == "https", Region: place.Region, Transport: transport, MaxRetries: 3,
	})
	return s, err
}

var errNoRole = errors.New("this machine has no instance role")

// An instanceRole marks its errors, which would otherwise pass for the store's.
type instanceRole struct{ credentials.IAM }

func (r *instanceRole) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	value, err := r.IAM.RetrieveWithCredContext(cc)
	if err != nil {
		err = fmt.Errorf("%w: %w", errNoRole, err)
	}
	return value, err
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return watchedConn{conn}, nil
}

// A watchedConn fails once nothing has moved in either direction for [silenceTimeout].
type watchedConn struct{ net.Conn }

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(silenceTimeout)) // the read reports a closed connection
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(silenceTimeout))
	return c.Conn.Write(p)
}

// An Object is one entry of a listing.
type Object struct {
	Name string
	Size int64
	// Stored is when it was written, by the store's clock.
	Stored time.Time
}

// list gives the objects and directories whose names start with prefix, in order, and does not descend.
func (s *Store) list(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		for info := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: s.prefix + prefix}) {
			if !yield(Object{strings.TrimPrefix(info.Key, s.prefix), info.Size, info.LastModified}, s.explain(info.Err)) {
				return
			}
		}
		// The library ends a cancelled listing as if it were complete.
		if ctx.Err() != nil {
			yield(Object{}, ctx.Err())
		}
	}
}

// collect lists a prefix, and keeps the objects that parse takes.
func collect[T any](ctx context.Context, s *Store, prefix string, parse func(Object) (T, bool)) (found []T, err error) {
	for object, err := range s.list(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		if value, ok := parse(object); ok {
			found = append(found, value)
		}
	}
	return found, nil
}

// put takes -1 for a size that is not known. If content fails, no object appears.
func (s *Store) put(ctx context.Context, name string, content io.Reader, size int64) (int64, error) {
	info, err := s.client.PutObject(ctx, s.bucket, s.prefix+name, content, size, minio.PutObjectOptions{
		PartSize: partSize, NumThreads: 1,
		// Every store checks MD5, and some know no signature in chunks.
		SendContentMd5: true, DisableContentSha256: true,
	})
	return info.Size, s.explain(err)
}

func (s *Store) get(ctx context.Context, name string) (io.ReadCloser, error) {
	body, _, _, err := minio.Core{Client: s.client}.GetObject(ctx, s.bucket, s.prefix+name, minio.GetObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil, s.damaged(name, "is missing")
	}
	return body, s.explain(err)
}

func (s *Store) remove(ctx context.Context, name string) error {
	return s.explain(s.client.RemoveObject(ctx, s.bucket, s.prefix+name, minio.RemoveObjectOptions{}))
}

func (s *Store) urlOf(name string) string { return string(s.URL) + "/" + name }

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
		return fail("cannot reach the store at "+s.endpoint+": "+requestCause(err).Error(),
			"check that it is up, and backups.s3.endpoint")
	case reply.Code == minio.NoSuchBucket:
		return fail("the bucket does not exist at "+s.endpoint, "create it, or correct the URL")
	case reply.StatusCode == http.StatusInsufficientStorage, strings.Contains(reply.Code, "Quota"),
		strings.Contains(reply.Message, "no space left"):
		return FullError{problem.Problem{
			Msg: string(s.URL) + ": the store is full: " + said, Hint: "make room in it, or shorten backups.retain",
		}}
	case reply.StatusCode == http.StatusForbidden:
		return fail("the store refuses access: "+said,
			"check the credentials, this machine's clock, and the permission to list, get, put and delete objects")
	}
	return fail("the store answers: "+said, "check the store, and backups.s3")
}

// requestCause drops the request's URL and ports, so that the same fault reads the same each time.
func requestCause(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		err = operation.Err
	}
	return err
}

// abortUploads frees the parts of snapshots whose uploader died, which Amazon S3 would keep for ever.
func (s *Store) abortUploads(ctx context.Context, cluster string, before time.Time) error {
	for upload := range s.client.ListIncompleteUploads(ctx, s.bucket, s.prefix+formatDir+cluster+"/", true) {
		name := strings.TrimPrefix(upload.Key, s.prefix)
		dir, _, _ := strings.Cut(name, snapshotsDir+"0")
		id, _ := parseSeriesID(dir)
		// A store that lists no uploads, or credentials that may not, leave them to a lifecycle rule.
		if _, ours := id.parseSnapshot(Object{Name: name}); upload.Err == nil && ours && upload.Initiated.Before(before) {
			if err := (minio.Core{Client: s.client}).AbortMultipartUpload(ctx, s.bucket, upload.Key, upload.UploadID); err != nil {
				return s.explain(err)
			}
		}
	}
	return nil
}
