package etcdctl

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/etcdgen/etcdgen/certs"
)

// A proxy answers HTTP CONNECT on loopback, for one who knows its password. It ends the caller's
// TLS itself, and passes what is inside to a connection on which etcdgen has authenticated.
type proxy struct {
	// dial takes a host and port as etcd lists them.
	dial func(ctx context.Context, address string) (net.Conn, error)
	// report gets the causes that the caller, who sees only a closed connection, could not tell.
	report func(address string, err error)

	login  string
	config *tls.Config
}

// start gives the value for HTTPS_PROXY.
func (p *proxy) start(ctx context.Context) (url string, stop func(), err error) {
	// Nobody verifies this certificate.
	ca, err := certs.NewCA("etcdgen", time.Now(), time.Now().Add(time.Hour))
	if err != nil {
		return "", nil, err
	}
	pair, err := tls.X509KeyPair(ca.PEM().Cert, ca.PEM().Key)
	if err != nil {
		return "", nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	p.login = "etcdgen:" + rand.Text()
	p.config = &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2"}, MinVersion: tls.VersionTLS12}
	server := &http.Server{Handler: p, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // until it is closed
	return fmt.Sprintf("http://%s@%s", p.login, listener.Addr()), func() { _ = server.Close() }, nil
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	want := "Basic " + base64.StdEncoding.EncodeToString([]byte(p.login))
	if r.Method != http.MethodConnect || subtle.ConstantTimeCompare([]byte(r.Header.Get("Proxy-Authorization")), []byte(want)) != 1 {
		w.WriteHeader(http.StatusProxyAuthRequired)
		return
	}
	member, err := p.dial(r.Context(), r.Host)
	if err != nil {
		if r.Context().Err() == nil {
			p.report(r.Host, err)
		}
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer member.Close()
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return
	}
	if !relay(tls.Server(conn, p.config), member) {
		p.report(r.Host, errors.New("closed the connection at once, as it does for a certificate that was revoked"))
	}
}

// relay copies until either side ends. It is false if the member has ended without a word.
func relay(caller, member net.Conn) (accepted bool) {
	var callerEnded atomic.Bool
	go func() {
		// Only an error in reading is the caller's. After one in writing, the read below fails too.
		watched := &watchedWriter{Writer: member}
		if _, _ = io.Copy(watched, caller); !watched.failed {
			callerEnded.Store(true)
			_ = member.Close()
		}
	}()
	replies := bufio.NewReader(member)
	if _, err := replies.Peek(1); err != nil {
		return callerEnded.Load()
	}
	_, _ = io.Copy(caller, replies) // the caller sees the end
	return true
}

type watchedWriter struct {
	io.Writer
	failed bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.failed = err != nil
	return n, err
}
