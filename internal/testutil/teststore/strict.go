//go:build linux

package teststore

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"testing/iotest"
	"time"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// A Proxy stands before a store, and refuses what Google's store or R2 documents that it refuses.
// The test fails if a client does any of that, or writes one name twice in a minute.
type Proxy struct {
	server *Server
	onward *httputil.ReverseProxy

	mu       sync.Mutex
	faults   Faults
	requests int
	written  map[string]time.Time
	// parts has the sizes of each multipart upload's parts so far.
	parts map[string][]int64
}

// Faults are what a proxy does to requests that are in order.
type Faults struct {
	Latency time.Duration
	// It answers 429 and 503 in turn until BusyUntil, and then to every BusyEvery-th request.
	BusyUntil time.Time
	BusyEvery int
	// CutAfter ends each download of an object after so many bytes.
	CutAfter int64
	// OnlyVirtualHost refuses a request with the bucket in its path.
	OnlyVirtualHost bool
}

// Strict puts a proxy before the store, for [Server.Endpoint] and [Server.Serve].
func (s *Server) Strict() *Proxy {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(s.CA))
	quiet := log.New(io.Discard, "", 0)
	p := &Proxy{server: s, written: map[string]time.Time{}, parts: map[string][]int64{}}
	p.onward = &httputil.ReverseProxy{
		// The Host header stays, since it is signed.
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "https", s.address },
		Transport: &http.Transport{
			TLSClientConfig: &tls.Config{RootCAs: roots}, DisableCompression: true, MaxIdleConnsPerHost: 64,
		},
		ModifyResponse: p.answered, ErrorLog: quiet, FlushInterval: -1,
	}
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	front := &http.Server{Handler: p, ErrorLog: quiet, ReadHeaderTimeout: time.Minute}
	go func() { _ = front.ServeTLS(listener, s.certs+"/public.crt", s.certs+"/private.key") }()
	s.t.Cleanup(func() { _ = front.Close() })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.front = listener.Addr().String()
	return p
}

// Set replaces the faults.
func (p *Proxy) Set(faults Faults) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = faults
}

// Requests counts all so far.
func (p *Proxy) Requests() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requests
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	p.requests++
	faults, count, broken := p.faults, p.requests, p.brokenRule(r)
	p.mu.Unlock()
	time.Sleep(faults.Latency)
	refuse := func(status int, code, message string) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, message)
	}
	busy := time.Now().Before(faults.BusyUntil) || faults.BusyEvery > 0 && count%faults.BusyEvery == 0
	switch {
	case broken != "":
		p.server.t.Errorf("%s %s: %s", r.Method, r.URL, broken)
		refuse(http.StatusBadRequest, "InvalidRequest", broken)
	case faults.OnlyVirtualHost && !strings.HasPrefix(r.Host, Bucket+"."):
		refuse(http.StatusForbidden, "PathStyleDomainForbidden", "Name the bucket in the host.")
	case busy && count%2 == 0:
		refuse(http.StatusTooManyRequests, "TooManyRequests", "Too many requests.")
	case busy:
		refuse(http.StatusServiceUnavailable, "ServiceUnavailable", "Try again.")
	default:
		p.onward.ServeHTTP(w, r)
	}
}

func writesObject(r *http.Request) bool {
	return r.Method == http.MethodPut && !r.URL.Query().Has("uploadId") || r.Method == http.MethodPost && r.URL.Query().Has("uploadId")
}

func (p *Proxy) brokenRule(r *http.Request) string {
	query := r.URL.Query()
	parts := p.parts[query.Get("uploadId")]
	switch {
	case strings.HasPrefix(r.Header.Get("X-Amz-Content-Sha256"), "STREAMING-"), r.Header.Get("X-Amz-Trailer") != "":
		return "a body may not be signed in chunks, or have a trailer"
	case r.Method == http.MethodPut && r.ContentLength < 0:
		return "a body needs its length"
	case query.Has("delete"):
		return "objects are deleted one at a time"
	case writesObject(r) && time.Since(p.written[r.URL.Path]) < time.Minute:
		return "this name was written less than a minute ago"
	case r.Method == http.MethodPut && len(parts) > 0 && (parts[len(parts)-1] != parts[0] || r.ContentLength > parts[0]):
		return "all parts but the last must have one size"
	}
	return ""
}

func (p *Proxy) answered(reply *http.Response) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := reply.Request
	switch upload := r.URL.Query().Get("uploadId"); {
	case reply.StatusCode/100 != 2:
	case writesObject(r):
		p.written[r.URL.Path] = time.Now()
	case r.Method == http.MethodPut:
		p.parts[upload] = append(p.parts[upload], r.ContentLength)
	case r.URL.RawQuery == "" && p.faults.CutAfter > 0 && reply.ContentLength > p.faults.CutAfter:
		cut := io.MultiReader(io.LimitReader(reply.Body, p.faults.CutAfter), iotest.ErrReader(io.ErrUnexpectedEOF))
		reply.Body = struct {
			io.Reader
			io.Closer
		}{cut, reply.Body}
	}
	return nil
}

// Tunnel serves as an HTTP proxy that leads to the store alone, whatever host is asked for.
func (s *Server) Tunnel(listener net.Listener) {
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			w.WriteHeader(http.StatusMethodNotAllowed)
		} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
			s.forward(conn)
		}
	})}
	go func() { _ = server.Serve(listener) }()
	s.t.Cleanup(func() { _ = server.Close() })
}
