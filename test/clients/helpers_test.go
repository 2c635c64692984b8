//go:build linux

package clients

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const (
	apply       = "apply cluster.yaml --yes"
	status      = "status cluster.yaml"
	nothingToDo = "nothing to do"
)

// cluster adds the steps of this suite to a console.
type cluster struct{ testbed.Console }

func start(t testing.TB, config string) cluster { return cluster{testbed.Start(t, config).Console()} }

func (c cluster) wantNo(text, said string) {
	c.T.Helper()
	if strings.Contains(said, text) {
		c.T.Fatalf("%q is in:\n%s", text, said)
	}
}

// client has the credentials as they are rendered now.
func (c cluster) client(name string) *clientv3.Client {
	return c.ClientWith(c.credentials(name), c.Cluster.Endpoints()...)
}

type request func(context.Context) error

func put(client *clientv3.Client, key string) request {
	return func(ctx context.Context) error { return failure(client.Put(ctx, key, "value")) }
}

func get(client *clientv3.Client, prefix string) request {
	return func(ctx context.Context) error { return failure(client.Get(ctx, prefix, clientv3.WithPrefix())) }
}

func failure[Reply any](_ Reply, err error) error { return err }

func (r request) try() error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return r(ctx)
}

func (c cluster) allowed(requests ...request) {
	c.T.Helper()
	for i, r := range requests {
		c.Eventually(fmt.Sprint("request ", i+1), r.try)
	}
}

// denied waits only for a clear answer. A request that succeeds even once fails the test.
func (c cluster) denied(requests ...request) {
	c.T.Helper()
	for i, r := range requests {
		c.Eventually(fmt.Sprint("request ", i+1, " to be denied"), func() error {
			err := r.try()
			if err == nil {
				c.T.Fatalf("request %d is allowed", i+1)
			}
			for _, refusal := range []string{"permission denied", "user name is empty", "user name not found", "CommonName"} {
				if strings.Contains(err.Error(), refusal) {
					return nil
				}
			}
			return err
		})
	}
}

// connect asks one member for its version, which takes a certificate that it accepts and no right.
func (c cluster) connect(config *tls.Config, m *testbed.Machine) error {
	return request(func(ctx context.Context) error {
		_, err := c.overHTTP(ctx, config, m, "/version", "", nil)
		return err
	}).try()
}

func (c cluster) overHTTP(
	ctx context.Context, config *tls.Config, m *testbed.Machine, path, body string, header http.Header,
) (*bufio.Reader, error) {
	transport := &http.Transport{TLSClientConfig: config, DialContext: c.Operator.DialContext, DisableKeepAlives: true}
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	r := must.Get(http.NewRequestWithContext(ctx, method, m.ClientURL()+path, strings.NewReader(body)))
	maps.Copy(r.Header, header)
	reply, err := transport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = reply.Body.Close() })
	if reply.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(reply.Body) // the status tells enough
		return nil, fmt.Errorf("%s: %s", reply.Status, text)
	}
	return bufio.NewReader(reply.Body), nil
}
