package trial

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/etcdgen/etcdgen/internal/download"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/trial/control"
	"github.com/etcdgen/etcdgen/internal/trial/daemon"
	"github.com/etcdgen/etcdgen/internal/trial/network"
	"github.com/etcdgen/etcdgen/internal/trial/registry"
)

// dialTimeout ends an attempt whose client may have left.
const dialTimeout = 30 * time.Second

// startNetwork starts the process of [Serve], unless it runs.
func (t *Trial) startNetwork(ctx context.Context) error {
	if daemon.Runs(t.path(networkLock)) {
		return nil
	}
	// QEMU does not connect again, so a guest that has outlived the network has none.
	if err := t.killGuests(); err != nil {
		return err
	}
	cmd := exec.Command("./"+programFile, "try", "network")
	cmd.Dir = t.path("")
	err := daemon.Start(ctx, cmd, t.path(networkLog), func() bool {
		_, err := t.network().Call(ctx, control.Ping, "")
		return err == nil
	})
	if errors.Is(err, daemon.ErrEnded) {
		return fmt.Errorf("the trial's network does not start: %s", strings.Join(last(tail(t.path(networkLog))), "; "))
	}
	return err
}

// A server is the process that runs a trial's network and its registry.
type server struct {
	*Trial
	inside *network.Network
	guests daemon.Keeper
	// place is the working directory for which the ssh config was written.
	place string

	mu sync.Mutex
	// current is the plan that the network has, and served are the sockets of its ports.
	current network.Plan
	served  map[string]bool
	// cluster is the last valid state of the trial's file, and seen is the file as it was last read.
	cluster *spec.Cluster
	seen    os.FileInfo
}

// Serve runs the network of the trial whose [spec.TrialMachines] is the working directory. If the
// trial is deleted without [Down], it ends the guests, which nobody else could find any more.
func Serve(ctx context.Context, log io.Writer) error {
	t, err := Open("..", log)
	if err != nil {
		return err
	}
	if err := daemon.Hold(networkLock); err != nil {
		return fmt.Errorf("cannot lock %s: %w", networkLock, err)
	}
	s := &server{Trial: t, served: map[string]bool{}}
	plan, err := t.plan()
	if err != nil {
		return err
	}
	if s.inside, err = network.New(plan); err != nil {
		return err
	}
	defer s.inside.Close()
	if err := errors.Join(s.adopt(plan), s.serveRegistry(ctx, plan), s.followMove(), os.RemoveAll(control.Socket)); err != nil {
		return err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: control.Socket})
	if err != nil {
		return err
	}
	defer listener.Close()
	go s.accept(ctx, listener)
	for ctx.Err() == nil && t.exists() {
		time.Sleep(time.Second)
		_ = s.followMove() // it is tried again, unless the directory is gone
	}
	return s.guests.Kill()
}

// followMove writes the ssh config for where the trial is now. Its paths are absolute, and another trial may come to the old ones.
func (s *server) followMove() error {
	place, err := os.Getwd()
	if err != nil || place == s.place {
		return err
	}
	if err = s.writeSSHConfig(); err == nil {
		s.place = place
	}
	return err
}

func (s *server) accept(ctx context.Context, listener *net.UnixListener) {
	for {
		conn, err := listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(100 * time.Millisecond) // until a file descriptor is free
		default:
			go s.answer(ctx, control.NewConn(conn))
		}
	}
}

// adopt opens the ports that are new in a plan.
func (s *server) adopt(plan network.Plan) error {
	s.current = plan
	for _, g := range plan.Guests {
		for i := range g.Ports {
			socket := portSocket(g.Name, i)
			if s.served[socket] {
				continue
			}
			// One that is there is left from a crash.
			if err := errors.Join(os.RemoveAll(socket), s.inside.ServePort(g.Name, i, socket)); err != nil {
				return err
			}
			s.served[socket] = true
		}
	}
	return nil
}

// follow has the network follow an edit of the trial's file, as its operator would have DNS and
// DHCP do. After an error, what it returns is from before the edit.
func (s *server) follow(force bool) (network.Plan, *spec.Cluster, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	info, err := os.Stat(s.File())
	if err == nil && (force || s.seen == nil || !info.ModTime().Equal(s.seen.ModTime()) || info.Size() != s.seen.Size()) {
		s.seen, err = info, s.reread()
	}
	return s.current, s.cluster, err
}

func (s *server) reread() error {
	c, err := spec.Load(s.File())
	if err != nil {
		return err
	}
	plan, err := s.current.With(c)
	if err == nil {
		err = s.inside.Update(plan)
	}
	if err != nil {
		return err
	}
	s.cluster = c
	return errors.Join(s.adopt(plan), writeJSON(planFile, plan))
}

func (s *server) answer(ctx context.Context, client *control.Conn) {
	defer client.Close()
	var request control.Request
	if client.Receive(&request) != nil {
		return
	}
	var reply control.Reply
	var conn net.Conn
	plan, _, unfollowed := s.follow(request.Verb == control.Refresh)
	var err error
	switch request.Verb {
	case control.Refresh:
		err = unfollowed
	case control.Ping:
		s.guests.Keep(guestLocks)
	case control.Connect:
		conn, err = s.dial(ctx, plan, request.Argument)
	case control.Resolve:
		if address, ok := plan.Names[strings.ToLower(request.Argument)]; ok {
			reply.Addresses = []netip.Addr{address}
		}
	case control.Isolate:
		err = s.inside.Isolate(request.Argument)
	case control.Heal:
		err = s.inside.Heal(request.Argument)
	default:
		err = errors.New("the trial was started by another release of etcdgen")
	}
	if err != nil {
		reply.Error = problem.OneLine(err)
	}
	if conn != nil {
		defer conn.Close()
	}
	if client.Send(reply) == nil && conn != nil {
		go func() {
			// A client that has left may wait for a guest that is off.
			_, _ = io.Copy(conn, client)
			_ = conn.(control.Stream).CloseWrite()
			_ = conn.SetReadDeadline(time.Now().Add(dialTimeout))
		}()
		_, _ = io.Copy(client, conn) // either end has gone
	}
}

// dial also takes a member's name, which is all that ssh has for one whose address is yet to be found.
func (s *server) dial(ctx context.Context, plan network.Plan, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if g, ok := plan.Guest(host); ok {
		host = g.Address.String()
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return s.inside.DialContext(ctx, "tcp", net.JoinHostPort(host, port))
}

func (s *server) serveRegistry(ctx context.Context, plan network.Plan) error {
	pair, err := tls.LoadX509KeyPair(certificateFile, keyFile)
	if err != nil {
		return err
	}
	listener, err := s.inside.Listen(netip.AddrPortFrom(plan.Services, 443))
	if err != nil {
		return err
	}
	// A download goes on if the guest loses patience.
	lookup := func(_ context.Context, image string) (download.Digest, error) { return s.image(ctx, image) }
	web := &http.Server{Handler: registry.Handler(s.containers(), lookup), ReadHeaderTimeout: time.Minute}
	go func() { _ = web.Serve(tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{pair}})) }()
	return nil
}

// image downloads only the official image of the release that the trial's file names now. So an upgrade
// needs only an edit, and a guest cannot make this machine send anything of its choice.
func (s *server) image(ctx context.Context, name string) (download.Digest, error) {
	if digest, ok := s.settings.Images[name]; ok {
		return digest, nil
	}
	if _, c, _ := s.follow(false); c != nil && name == c.Etcd.Version.Image() && name == c.Etcd.Image {
		return s.containers().Pull(ctx, name)
	}
	return "", errors.New("a trial has only the image that it was started with, and the official one of etcd.version")
}

// Connect joins in and out to a TCP port inside the trial. It is the ProxyCommand of the trial's ssh config.
func Connect(ctx context.Context, dir, host, port string, in io.Reader, out io.Writer) error {
	conn, err := control.Client{Dir: dir}.Connect(ctx, net.JoinHostPort(host, port))
	if err != nil {
		return err
	}
	defer conn.Close()
	return control.Relay(conn, in, out)
}
