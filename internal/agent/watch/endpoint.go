package watch

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/version"
)

// An Endpoint is one member's client port.
type Endpoint struct {
	url       string
	transport http.RoundTripper

	mu          sync.Mutex
	connections []net.Conn
}

// NewEndpoint contacts nothing yet. The caller closes it.
func NewEndpoint(url string, config *tls.Config) *Endpoint {
	e := &Endpoint{url: url}
	transport := &http.Transport{
		TLSClientConfig: config, TLSHandshakeTimeout: 15 * time.Second, DialContext: e.dial,
		DisableCompression: true, Protocols: &http.Protocols{},
	}
	transport.Protocols.SetHTTP2(true)
	e.transport = transport
	return e
}

// EndpointOver leaves the connections to a transport of the caller's.
func EndpointOver(url string, transport http.RoundTripper) *Endpoint {
	return &Endpoint{url: url, transport: transport}
}

func (e *Endpoint) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.connections = append(e.connections, conn)
	return bufferedConn{conn, bufio.NewReaderSize(&pacedReader{conn: conn}, 256<<10)}, nil
}

// Close also ends connections that are in use, since etcd waits for them before it stops.
func (e *Endpoint) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, conn := range e.connections {
		_ = conn.Close() // some are closed already
	}
}

// Versions tells those of the member, of its cluster and of its database.
func (e *Endpoint) Versions(ctx context.Context) (versions version.Versions, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.url+"/version", nil)
	if err != nil {
		return versions, err
	}
	response, err := e.transport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		err = json.NewDecoder(response.Body).Decode(&versions)
	}
	if err != nil {
		return versions, fmt.Errorf("cannot read etcd's version: %w", err)
	}
	return versions, nil
}

type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// A pacedReader lets small responses gather in the kernel. Waking up for each of
// etcd's writes would take more processor time than all else that the agent does.
type pacedReader struct {
	conn net.Conn
	next time.Time
}

func (r *pacedReader) Read(p []byte) (int, error) {
	const pause, enough = 50 * time.Millisecond, 64 << 10
	time.Sleep(time.Until(r.next))
	n, err := r.conn.Read(p)
	if n < enough {
		r.next = time.Now().Add(pause)
	}
	return n, err
}
