package network

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/header"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// patience only ends a test that has failed.
const patience = 30 * time.Second

const echoPort = 7

func parse(text string) *spec.Cluster {
	return must.Get(spec.Parse("cluster.yaml", []byte("name: demo\ndomain: etcd.test\ncerts: {delivery: embedded}\n"+text)))
}

// A site is a network with its sockets.
type site struct {
	*Network
	t       testing.TB
	dir     string
	sockets map[string]bool
}

func newSite(t testing.TB, file string) *site {
	// The path of a socket is limited, and t.TempDir has the test's name in it.
	s := &site{must.Get(New(must.Get(Plan{}.With(parse(file))))), t, must.Get(os.MkdirTemp("", "net")), map[string]bool{}}
	t.Cleanup(func() { must.Succeed(t, s.Close(), os.Remove(s.dir)) })
	return s
}

func (s *site) port(name string, index int) Port {
	g, _ := s.plan.Load().Guest(name)
	return g.Ports[index]
}

// connect is what QEMU does. It returns once the switch has the cable.
func (s *site) connect(name string, index int) net.Conn {
	socket := filepath.Join(s.dir, fmt.Sprint(name, ".", index))
	if !s.sockets[socket] {
		s.sockets[socket] = true
		must.Succeed(s.t, s.ServePort(name, index, socket))
	}
	port := must.Get(s.fabric.port(name, index))
	present := func() *cable {
		s.fabric.mu.Lock()
		defer s.fabric.mu.Unlock()
		return port.cable
	}
	before, conn := present(), must.Get(net.Dial("unix", socket))
	s.t.Cleanup(func() { _ = conn.Close() })
	for present() == before {
		time.Sleep(time.Millisecond)
	}
	return conn
}

// A tap is a card that the test drives frame by frame.
type tap struct {
	*cable
	t      testing.TB
	mac    tcpip.LinkAddress
	frames chan []byte
}

func (s *site) tap(name string, index int) *tap {
	c := &tap{newCable(s.connect(name, index)), s.t, must.Get(tcpip.ParseMACAddress(s.port(name, index).MAC)), make(chan []byte, 1000)}
	s.t.Cleanup(c.close)
	go c.write()
	go c.read(func(frame []byte) { c.frames <- slices.Clone(frame) })
	return c
}

func (c *tap) next() []byte {
	c.t.Helper()
	select {
	case frame := <-c.frames:
		return frame
	case <-time.After(patience):
		c.t.Fatal("no frame has come")
		return nil
	}
}

// A machine is a second network stack on one port. It echoes at echoPort.
type machine struct {
	*host
	t       testing.TB
	address netip.Addr
	vlan    atomic.Int32
}

// boot sets the port's first address, and a default route if there is a gateway.
func (s *site) boot(name string, index int, gateway string) *machine {
	port := s.port(name, index)
	m := &machine{host: must.Get(newHost(must.Get(tcpip.ParseMACAddress(port.MAC)))), t: s.t, address: port.Addresses[0].Addr()}
	m.link.SetMTU(1500 + header.EthernetMinimumSize)
	m.vlan.Store(int32(port.VLANs[0]))
	must.Succeed(s.t, m.addAddress(port.Addresses[0]))
	m.setRoutes(port.Addresses[:1])
	if gateway != "" {
		everywhere := withPrefix(netip.PrefixFrom(m.address, 0)).Subnet()
		m.stack.AddRoute(tcpip.Route{Destination: everywhere, Gateway: stackAddress(netip.MustParseAddr(gateway)), NIC: nicID})
	}

	c := newCable(s.connect(name, index))
	var running sync.WaitGroup
	running.Go(c.write)
	running.Go(func() {
		c.read(func(frame []byte) {
			frame, vlan, _ := untag(frame)
			if vlan == int(m.vlan.Load()) {
				m.receive(frame)
			}
		})
	})
	running.Go(func() { m.transmit(s.t.Context(), func(frame []byte) { c.send(tagged(frame, int(m.vlan.Load()))) }) })
	s.t.Cleanup(func() {
		c.close()
		running.Wait()
		m.close()
	})
	go echo(must.Get(m.listen(netip.AddrPortFrom(m.address, echoPort))))
	return m
}

func tagged(frame []byte, vlan int) []byte {
	if vlan == 0 {
		return frame
	}
	return slices.Concat(frame[:12], []byte{0x81, 0, byte(vlan / 256), byte(vlan % 256)}, frame[12:])
}

func echo(listener net.Listener) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		go func() {
			defer conn.Close()
			_, _ = io.Copy(conn, conn)
		}()
	}
}

type dialer interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

func (m *machine) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	remote := netip.MustParseAddrPort(address)
	full := fullAddress(remote)
	if network == "udp" {
		return gonet.DialUDP(m.stack, nil, &full, protocolOf(remote.Addr()))
	}
	return gonet.DialContextTCP(ctx, m.stack, full, protocolOf(remote.Addr()))
}

// reach connects to an echo, and checks it.
func reach(t testing.TB, from dialer, host string) net.Conn {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	conn, err := from.DialContext(ctx, "tcp", net.JoinHostPort(host, fmt.Sprint(echoPort)))
	must.Succeed(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	roundTrip(t, conn)
	return conn
}

func roundTrip(t testing.TB, conn net.Conn) {
	t.Helper()
	must.Succeed(t, conn.SetDeadline(time.Now().Add(patience)))
	must.Get(conn.Write([]byte("hello")))
	var reply [5]byte
	if _, err := io.ReadFull(conn, reply[:]); err != nil || string(reply[:]) != "hello" {
		t.Fatalf("the echo is %q: %v", reply, err)
	}
}

const broadcast = "\xff\xff\xff\xff\xff\xff"

// note is a frame of an experimental type, which only a test reads.
func note(from, to tcpip.LinkAddress, text string) []byte {
	return []byte(string(to) + string(from) + "\x88\xb5" + text)
}
