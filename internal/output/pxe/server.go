// Package pxe answers matchbox's boot routes straight from a cluster file.
//
// It never writes a file. Nothing in a request is trusted: anyone on the boot
// network can send one, and can read every reply.
package pxe

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

// clientTimeout is how long a client may send nothing, or take nothing. A download
// that keeps moving may last as long as it needs.
const clientTimeout = 30 * time.Second

// Config is what a [Server] serves.
type Config struct {
	// Read reads the cluster file, and tells where its secrets are.
	Read func() (secrets.Store, error)
	// Assets is the directory with the operating system's files, or empty.
	Assets string
	Log    io.Writer
	Now    func() time.Time
}

// A Server is a boot server.
type Server struct {
	config Config
	log    *log.Logger

	// begun counts the reads of the cluster's files that have begun.
	begun atomic.Uint64
	mu    sync.Mutex
	good  *site
	// failure is why the last read failed, if it did.
	failure string
}

// New fails unless the cluster can be served as it is now.
func New(config Config) (*Server, error) {
	s := &Server{config: config, log: log.New(config.Log, "", log.LstdFlags|log.LUTC)}
	first, err := s.load()
	if err != nil {
		return nil, err
	}
	missing, err := checkAssets(s.config.Assets, first.store)
	if err != nil {
		return nil, err
	}
	s.good = first
	s.warn(first.Warnings)
	s.warn(missing)
	return s, nil
}

// Listen opens address and nothing more: Go alone would take 0.0.0.0 to mean IPv6 too.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	network := "tcp"
	if literal, err := netip.ParseAddrPort(address); err == nil && literal.Addr().Is4() {
		network = "tcp4"
	}
	listener, err := new(net.ListenConfig).Listen(ctx, network, address)
	if err != nil {
		return nil, problem.New(err.Error(),
			"give --listen an address of this machine and a free port, such as 10.20.0.2:8080")
	}
	return listener, nil
}

// Serve answers on listener until ctx ends, and then gives open requests a moment.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler: s.logged(s.route), ErrorLog: s.log, MaxHeaderBytes: 16 << 10, DisableGeneralOptionsHandler: true,
		ReadHeaderTimeout: clientTimeout / 3, ReadTimeout: clientTimeout, WriteTimeout: clientTimeout,
		IdleTimeout: clientTimeout,
	}
	s.log.Printf("serving %s on http://%s", s.good.Cluster.Name, listener.Addr())
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}

// A reply remembers what the log is to say of a request.
type reply struct {
	http.ResponseWriter
	status int
	// note holds nothing that the client chose freely.
	note string
}

func (r *reply) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

func (r *reply) Write(data []byte) (int, error) {
	// A closed connection fails in the write below.
	_ = http.NewResponseController(r.ResponseWriter).SetWriteDeadline(time.Now().Add(clientTimeout))
	return r.ResponseWriter.Write(data)
}

// refuse gives the client and the log the same reason.
func (r *reply) refuse(status int, format string, args ...any) {
	r.note = fmt.Sprintf(format, args...)
	http.Error(r, r.note, status)
}

func (s *Server) logged(handle func(*reply, *http.Request)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r := &reply{ResponseWriter: w, status: http.StatusOK}
		handle(r, request)
		s.log.Printf("%s %+.200q %d %s", request.RemoteAddr, request.Method+" "+request.RequestURI, r.status, r.note)
	})
}
