// Package pxe is a boot server that works straight from a cluster file. It answers matchbox's
// routes, and on request also DHCP and TFTP.
//
// It writes no file but the assets that it is told to download. Nothing in a request is
// trusted: anyone on the boot network can send one, and can read every reply.
package pxe

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/etcdgen/etcdgen/internal/download"
	"github.com/etcdgen/etcdgen/internal/output/pxe/dhcp"
	"github.com/etcdgen/etcdgen/internal/output/pxe/discovery"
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
	// Download, if it is set, fills Assets. The server sets its OS and Logf.
	Download *download.Client
	// DHCP is empty if another program leads the machines here.
	DHCP dhcp.Mode
	// Discover boots unknown machines into memory, and writes members for them to Out.
	Discover bool
	Out, Log io.Writer
	Now      func() time.Time
}

// A Server is a boot server.
type Server struct {
	config   Config
	log      *log.Logger
	progress *progress
	// These two are nil unless the config asks for them.
	downloads *downloads
	firmware  *firmwareServers

	inventory discovery.Inventory
	reported  chan struct{}

	good atomic.Pointer[site]
	// begun counts the reads of the cluster's files that have begun.
	begun atomic.Uint64
	reads singleflight.Group
	mu    sync.Mutex
	// failure is why the last read failed, if it did.
	failure string
	// searching is held while an asset is searched for secrets, which takes megabytes.
	searching sync.Mutex
}

// New fails unless the cluster can be served as it is now.
func New(config Config) (*Server, error) {
	s := &Server{config: config, log: log.New(config.Log, "", log.LstdFlags|log.LUTC), reported: make(chan struct{}, 1)}
	s.progress = newProgress(s.log.Printf)
	first, err := s.load()
	if err != nil {
		return nil, err
	}
	if config.Download != nil {
		client := *config.Download
		client.Logf = s.log.Printf
		s.downloads = newDownloads(client, config.Assets)
		if err := os.MkdirAll(config.Assets, 0o755); err != nil {
			return nil, problem.InFile(config.Assets, problem.Cause(err), "give --assets a directory that you can write to")
		}
	}
	missing, err := checkAssets(config.Assets, first.store)
	if err != nil {
		return nil, err
	}
	s.good.Store(first)
	s.warn(first.warnings)
	if config.Download == nil {
		s.warn(missing)
	}
	return s, nil
}

// Run listens at address, or if that is empty at the one of pxe.url, and serves until ctx ends.
// It opens its ports before it downloads, so that a mistake shows at once, and answers only afterwards.
func (s *Server) Run(ctx context.Context, address string) (err error) {
	if s.config.DHCP != "" {
		if s.firmware, err = s.listenForFirmware(ctx); err != nil {
			return err
		}
		defer s.firmware.close()
	}
	listener, err := s.listen(ctx, address)
	if err != nil {
		return err
	}
	defer listener.Close()
	if s.downloads != nil {
		if err := s.downloads.fetch(ctx, s.good.Load().cluster); ctx.Err() != nil {
			return problem.New("interrupted", "run this again, and the download goes on where it stopped")
		} else if err != nil {
			return err
		}
	}
	return s.Serve(ctx, listener)
}

// listen opens address and nothing more: Go alone would take 0.0.0.0 to mean IPv6 too.
func (s *Server) listen(ctx context.Context, address string) (net.Listener, error) {
	if c := s.good.Load().cluster; address == "" {
		u, err := url.Parse(c.PXE.URL)
		if err != nil || u.Scheme != "http" || u.Path != "" {
			return nil, c.Problem("pxe.url", "has https or a path, so it is a proxy's, and not where serve listens",
				"give --listen the address to which that proxy forwards")
		}
		address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "80"))
	}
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
	servers, ctx := errgroup.WithContext(ctx)
	first := s.good.Load()
	s.progress.list(first)
	if s.firmware != nil {
		s.serveFirmware(ctx, servers)
	}
	if s.downloads != nil {
		servers.Go(func() error { s.downloads.run(ctx); return nil })
	}
	if s.config.Discover {
		s.log.Print(discoveryWarning)
		servers.Go(func() error { s.printMembers(ctx); return nil })
	}
	server := &http.Server{
		Handler: s.logged(s.route), ErrorLog: s.log, MaxHeaderBytes: 16 << 10, DisableGeneralOptionsHandler: true,
		ReadHeaderTimeout: clientTimeout / 3, ReadTimeout: clientTimeout, WriteTimeout: clientTimeout,
		IdleTimeout: clientTimeout,
	}
	s.log.Printf("serving %s on http://%s", first.cluster.Name, listener.Addr())
	servers.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	<-ctx.Done()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close()
	}
	return servers.Wait()
}
