package s3store

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/etcdgen/etcdgen/internal/awsprofile"
	"github.com/etcdgen/etcdgen/internal/backup/target"
)

const (
	amazonS3       = "https://s3.amazonaws.com"
	connectTimeout = 10 * time.Second
	// silenceTimeout bounds a request by its progress, since its size may be anything.
	silenceTimeout = time.Minute
)

// A Store is a prefix in a bucket. All names are relative to it.
type Store struct {
	URL target.URL

	client minio.Core
	// endpoint and proxy are for messages.
	endpoint, proxy string
	bucket, prefix  string
	// patience is how long a request is tried again while the store is busy.
	patience time.Duration
	// answered is true once the store has answered anything.
	answered *atomic.Bool
	heads    *headLog
}

// Open contacts nothing yet. Without credentials it uses the instance's role.
func Open(place target.Store, keys awsprofile.Credentials) (*Store, error) {
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: dial, DisableCompression: true,
		IdleConnTimeout: silenceTimeout / 2, TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12},
		MaxIdleConnsPerHost: parallelRequests,
	}
	if place.Proxy != "" {
		proxy, err := url.Parse(place.Proxy)
		if err != nil {
			return nil, err
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	if place.CA != "" {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(place.CA))
	}
	return OpenOver(place, keys, transport)
}

// OpenOver is [Open] with a transport that the caller has set up.
func OpenOver(place target.Store, keys awsprofile.Credentials, transport http.RoundTripper) (*Store, error) {
	s := &Store{
		URL: place.URL, endpoint: cmp.Or(place.Endpoint, amazonEndpoint(place.Region)), proxy: place.Proxy,
		answered: &atomic.Bool{}, heads: &headLog{},
	}
	s.bucket, s.prefix = place.URL.Split()
	endpoint, err := url.Parse(s.endpoint)
	if err != nil {
		return nil, err
	}
	login := credentials.NewStaticV4(keys.AccessKey, keys.SecretKey, keys.SessionToken)
	if keys == (awsprofile.Credentials{}) {
		// Not through a proxy, which would answer with its own role.
		direct := &http.Client{Transport: &http.Transport{}, Timeout: connectTimeout}
		login = credentials.New(&instanceRole{credentials.IAM{Client: direct}})
	}
	lookups := map[target.Addressing]minio.BucketLookupType{
		target.Path: minio.BucketLookupPath, target.VirtualHost: minio.BucketLookupDNS,
	}
	s.client.Client, err = minio.New(endpoint.Host, &minio.Options{
		Creds: login, Secure: endpoint.Scheme == "https", Region: place.Region, Transport: transport,
		BucketLookup: lookups[place.Addressing], MaxRetries: 1, // see [Store.retry]
	})
	if err != nil {
		return nil, err
	}
	if place.Endpoint != "" {
		s.client.SetS3EnableDualstack(strings.Contains(endpoint.Host, ".dualstack."))
	}
	// The library replaces an Amazon host by one from its own list of regions. This setting is its
	// only way to keep a host, and it refuses that for a bucket with a dot.
	if s3utils.GetRegionFromURL(*endpoint) != "" && !strings.Contains(s.bucket, ".") {
		s.client.SetS3TransferAccelerate(endpoint.Host)
	}
	return s, nil
}

// amazonEndpoint names the region's own host, since the library takes a region that is newer than it for us-east-1.
func amazonEndpoint(region string) string {
	if strings.Count(region, "-") != 2 || strings.HasPrefix(region, "cn-") {
		return amazonS3
	}
	return "https://s3.dualstack." + region + ".amazonaws.com"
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
