package network

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip/header"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

const (
	flat = `members: [{name: a, ip: 10.20.0.11}, {name: b, ip: 10.20.0.12}, {name: c, ip: 10.20.0.13}]`

	racks = `
network: {cidr: 10.20.0.0/16, interface: eno1, static: {nameservers: [10.9.9.9]}}
members:
  - {name: a, ip: 10.20.1.11, subnet: 10.20.1.0/24, gateway: 10.20.1.1}
  - {name: b, ip: 10.20.2.11, subnet: 10.20.2.0/24, gateway: 10.20.2.254, vlan: 300}
  - {name: c, ip: 10.20.3.1, subnet: 10.20.3.0/31, gateway: 10.20.3.0, vlan: 23}`

	racks6 = `
network: {cidr: "fd00:20::/48", interface: eno1, static: {nameservers: ["fd00:9::9"]}}
members:
  - {name: a, ip: "fd00:20:0:1::11", subnet: "fd00:20:0:1::/64", gateway: "fd00:20:0:1::1"}
  - {name: b, ip: "fd00:20:0:2::11", subnet: "fd00:20:0:2::/64", gateway: "fe80::1", vlan: 300}`

	bonded = `
network: {cidr: 10.20.0.0/24, static: {bond: {mode: active-backup, interfaces: [eno1, eno2]}}}
members: [{name: a, ip: 10.20.0.11}, {name: b, ip: 10.20.0.12}]`
)

func TestEveryoneReachesEveryone(t *testing.T) {
	for name, test := range map[string]struct {
		file     string
		gateways []string
	}{
		"one subnet":      {flat, []string{"", "", ""}},
		"IPv6":            {`members: [{name: a, ip: "fd00::11"}, {name: b, ip: "fd00::12"}]`, []string{"", ""}},
		"racks":           {racks, []string{"10.20.1.1", "10.20.2.254", "10.20.3.0"}},
		"racks with IPv6": {racks6, []string{"fd00:20:0:1::1", "fe80::1"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, test.file)
			var machines []*machine
			for i, gateway := range test.gateways {
				machines = append(machines, s.boot(string(rune('a'+i)), 0, gateway))
			}
			for _, to := range machines {
				reach(t, s, to.address.String())
				for _, from := range machines {
					reach(t, from, to.address.String())
				}
			}
			reach(t, s, "B.etcd.test.")
		})
	}
}

func TestMuchDataArrivesWhole(t *testing.T) {
	s := newSite(t, racks)
	a := s.boot("a", 0, "10.20.1.1")
	s.boot("b", 0, "10.20.2.254")
	data := make([]byte, 4<<20)
	must.Get(rand.NewChaCha8([32]byte{}).Read(data))
	for _, from := range []dialer{s, a} {
		conn := reach(t, from, "10.20.2.11")
		go func() {
			_, _ = conn.Write(data)
			_ = conn.(interface{ CloseWrite() error }).CloseWrite()
		}()
		if got, err := io.ReadAll(conn); !bytes.Equal(got, data) {
			t.Errorf("%d of %d bytes have come back, or other ones: %v", len(got), len(data), err)
		}
	}
}

func TestListen(t *testing.T) {
	s := newSite(t, racks)
	public, private := s.boot("a", 1, "192.0.2.1"), s.boot("b", 0, "10.20.2.254")
	for _, host := range []string{"192.0.2.1", "203.0.113.7", "10.20.2.77"} {
		go echo(must.Get(s.Listen(netip.AddrPortFrom(netip.MustParseAddr(host), echoPort))))
		reach(t, public, host)
		reach(t, private, host)
	}
	reach(t, s, "192.0.2.1")
	for _, address := range []string{"10.20.1.11:80", "127.0.0.1:80", "0.0.0.0:80", "192.0.2.1:7"} {
		if _, err := s.Listen(netip.MustParseAddrPort(address)); err == nil {
			t.Errorf("the router listens at %s", address)
		}
	}
}

func TestNothingLeaves(t *testing.T) {
	outside := must.Get(net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.MustParseAddrPort("127.0.0.1:0"))))
	defer outside.Close()
	port := fmt.Sprint(outside.Addr().(*net.TCPAddr).Port)
	s := newSite(t, flat)
	guest := s.boot("a", 1, "192.0.2.1")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for _, host := range []string{"127.0.0.1", "localhost", "", "::ffff:127.0.0.1", "192.0.2.1"} {
		if _, err := s.DialContext(ctx, "tcp", net.JoinHostPort(host, port)); err == nil || ctx.Err() != nil {
			t.Errorf("the router is not refused at %q: %v", host, err)
		}
	}
	// The router does not stand for the host, as that of QEMU's own network does, and has no way out.
	for host, cause := range map[string]string{"192.0.2.1": "refused", "203.0.113.9": "unreachable"} {
		if _, err := guest.DialContext(ctx, "tcp", net.JoinHostPort(host, port)); !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("a guest that calls %s gets %v", host, err)
		}
	}
	must.Succeed(t, outside.SetDeadline(time.Now().Add(20*time.Millisecond)))
	if _, err := outside.Accept(); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the host's listener has a connection: %v", err)
	}
}

// wantNext relies on order: a frame that should have been dropped would come before the wanted one.
func (c *tap) wantNext(want []byte) {
	c.t.Helper()
	if got := c.next(); !bytes.Equal(got, want) {
		c.t.Fatalf("the next frame is %q, want %q", got, want)
	}
}

// inject has the switch handle a frame before it returns.
func (s *site) inject(name string, index int, frame []byte) {
	s.fabric.fromGuest(must.Get(s.fabric.port(name, index)), slices.Clone(frame))
}

func TestTheSwitchKeepsLinksAndVLANsApart(t *testing.T) {
	s := newSite(t, `
network: {cidr: 10.20.0.0/24, interface: eno1, static: {vlan: 300}}
members: [{name: a, ip: 10.20.0.11}, {name: b, ip: 10.20.0.12}, {name: c, ip: 10.20.0.13, vlan: 44}]`)
	a, b, c, public := s.tap("a", 0), s.tap("b", 0), s.tap("c", 0), s.tap("b", 1)
	s.inject("a", 0, note(a.mac, broadcast, "without a tag"))
	s.inject("a", 0, tagged(note(a.mac, broadcast, "with another port's tag"), 44))
	s.inject("a", 0, tagged(note(a.mac, "\x01\x80\xc2\x00\x00\x02", "LACP"), 300))
	s.inject("a", 0, tagged(note(routerMAC, broadcast, "from the router's MAC"), 300))
	multicast := tagged(note(a.mac, "\x33\x33\x00\x00\x00\x01", "multicast"), 300)
	s.inject("a", 0, multicast)
	b.wantNext(multicast)

	last := note(routerMAC, broadcast, "from the router")
	s.fabric.fromRouter(last)
	a.wantNext(tagged(last, 300))
	c.wantNext(tagged(last, 44))
	public.wantNext(last)
}

func TestABondChangesItsPort(t *testing.T) {
	s := newSite(t, bonded)
	first, second, peer := s.tap("a", 0), s.tap("a", 1), s.tap("b", 0)
	// networkd gives a bond a MAC of its own.
	const bond = "\x02\x00\x00\x00\x00\x01"
	for i, active := range []*tap{first, second} {
		announcement, reply := note(bond, broadcast, "here"), note(peer.mac, bond, fmt.Sprint("for port ", i))
		active.send(announcement)
		peer.wantNext(announcement)
		s.inject("b", 0, reply)
		active.wantNext(reply)
	}
	last := note(peer.mac, broadcast, "for both")
	s.inject("b", 0, last)
	first.wantNext(last)
	second.wantNext(last)
}

func TestIsolateAndHeal(t *testing.T) {
	s := newSite(t, flat)
	a, b, c := s.tap("a", 0), s.tap("b", 0), s.tap("c", 0)
	must.Succeed(t, s.Isolate("a"))
	if !s.Isolated("a") || s.Isolated("b") || s.Isolate("d") == nil {
		t.Error("another machine than a is isolated")
	}
	s.inject("a", 0, note(a.mac, broadcast, "from the isolated"))
	s.fabric.fromRouter(note(routerMAC, broadcast, "from the router"))
	during := note(b.mac, broadcast, "during")
	s.inject("b", 0, during)
	c.wantNext(note(routerMAC, broadcast, "from the router"))
	c.wantNext(during)

	must.Succeed(t, s.Heal("a"))
	s.inject("b", 0, note(b.mac, broadcast, "after"))
	a.wantNext(note(b.mac, broadcast, "after"))
	c.wantNext(note(b.mac, broadcast, "after"))
	s.inject("a", 0, note(a.mac, broadcast, "from the healed"))
	c.wantNext(note(a.mac, broadcast, "from the healed"))
}

func TestAnIsolatedGuestDoesNotReachTheRouter(t *testing.T) {
	s := newSite(t, flat)
	must.Succeed(t, s.Isolate("a"))
	s.inject("a", 0, note("\x02\x00\x00\x00\x00\x01", routerMAC, "lost"))
	s.inject("b", 0, note("\x02\x00\x00\x00\x00\x02", routerMAC, "received"))
	if received := s.router.stack.NICInfo()[nicID].Stats.Rx.Packets.Value(); received != 1 {
		t.Errorf("the router has got %d frames", received)
	}
}

func TestAGuestStartsAgain(t *testing.T) {
	s := newSite(t, flat)
	old := s.connect("a", 0)
	s.boot("a", 0, "")
	reach(t, s, "10.20.0.11")
	if _, err := io.ReadAll(old); err != nil {
		t.Errorf("the old connection ends with %v", err)
	}
}

// flood sends a guest that does not read far more than its socket and its queue hold.
func (s *site) flood(name string) {
	frame := note("\x02\x00\x00\x00\x00\x01", "\x02\x00\x00\x00\x00\x02", strings.Repeat("x", 1400))
	s.inject(name, 0, note("\x02\x00\x00\x00\x00\x02", routerMAC, "here"))
	for range 16 * maxQueued / len(frame) {
		s.fabric.fromRouter(frame)
	}
}

func TestAPausedGuestStallsNoOther(t *testing.T) {
	s := newSite(t, flat)
	paused := s.connect("c", 0)
	s.flood("c")
	a := s.boot("a", 0, "")
	s.boot("b", 0, "")
	reach(t, a, "10.20.0.12")
	reach(t, s, "10.20.0.12")

	// Once it goes on it gets whole frames, and only a part of the flood.
	last, size := note(routerMAC, broadcast, "last"), 0
	c := newCable(paused)
	must.Succeed(t, paused.SetDeadline(time.Now().Add(patience)))
	ended := false
	c.read(func(frame []byte) {
		if size += len(frame); bytes.Equal(frame, last) {
			ended = true
			c.close()
		}
		s.fabric.fromRouter(last)
	})
	if !ended || size > 8*maxQueued {
		t.Errorf("the guest has got %d bytes; the last frame among them: %t", size, ended)
	}
}

func TestAMemberMovesToAnotherVLANAndSubnet(t *testing.T) {
	s := newSite(t, racks)
	a, b := s.boot("a", 0, "10.20.1.1"), s.boot("b", 0, "10.20.2.254")
	conn := reach(t, s, "10.20.2.11")
	moved := strings.NewReplacer("10.20.2.", "10.20.4.", "vlan: 300", "vlan: 24").Replace(racks)
	must.Succeed(t, s.Update(must.Get(s.plan.Load().With(parse(moved)))))
	roundTrip(t, conn)
	reach(t, a, "10.20.2.11")

	b.vlan.Store(24)
	roundTrip(t, conn)
	s.boot("b", 0, "10.20.4.254")
	reach(t, a, "10.20.4.11")
	reach(t, s, "b.etcd.test")
}

func TestANewMemberTakesTheRoutersAddress(t *testing.T) {
	s := newSite(t, flat)
	must.Succeed(t, s.Update(must.Get(s.plan.Load().With(parse(strings.Replace(flat, "]", ", {name: d, ip: 10.20.0.1}]", 1))))))
	s.boot("d", 0, "")
	reach(t, s, "10.20.0.1")
	reach(t, s.boot("a", 0, ""), "10.20.0.1")
}

func TestALeaverStaysInReachWhenItsSuccessorTakesTheRoutersAddress(t *testing.T) {
	for name, test := range map[string]struct{ file, leaver, successor string }{
		"IPv4": {"members: [{name: a, ip: 10.20.0.1}, {name: b, ip: 10.20.0.2}, {name: %s, ip: %s}]", "10.20.1.5", "10.20.0.3"},
		"IPv6": {"members: [{name: a, ip: 'fd00::1'}, {name: b, ip: 'fd00::2'}, {name: %s, ip: '%s'}]", "fd00:0:0:1::5", "fd00::3"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, fmt.Sprintf(test.file, "c", test.leaver))
			s.boot("c", 0, "")
			must.Succeed(t, s.Update(must.Get(s.plan.Load().With(parse(fmt.Sprintf(test.file, "d", test.successor))))))
			reach(t, s, test.leaver)
			reach(t, s.boot("d", 0, ""), test.leaver)
			reach(t, s, test.successor)
		})
	}
}

func TestAnEditDoesNotCutAGuestOffFromItsDefaultRoute(t *testing.T) {
	const file = "platform: openstack\nmembers: [{name: a, ip: 10.20.0.1}, {name: b, ip: 10.20.0.2}"
	for _, ip := range []string{"10.20.0.3", "10.20.0.4"} {
		s := newSite(t, file+"]")
		leased := s.plan.Load().routerFor(netip.MustParseAddr("10.20.0.1")).String()
		a := s.boot("a", 0, leased)
		plan, err := s.plan.Load().With(parse(file + ", {name: c, ip: " + ip + "}]"))
		if err == nil {
			must.Succeed(t, s.Update(plan))
			s.boot("c", 0, "")
		} else if ip != leased {
			t.Errorf("%s is refused: %v", ip, err)
		}
		client := http.Client{Timeout: patience, Transport: &http.Transport{DialContext: a.DialContext}}
		reply, err := client.Get("http://169.254.169.254/latest/meta-data/local-ipv4")
		must.Succeed(t, err)
		must.Succeed(t, reply.Body.Close())
	}
}

func TestEachGuestGetsItsOwnMetadata(t *testing.T) {
	for platform, url := range map[string]string{
		"vultr": "http://169.254.169.254/v1.json", "scaleway": "http://169.254.42.42/conf?format=json",
	} {
		s := newSite(t, "platform: "+platform+"\n"+flat)
		for _, name := range []string{"a", "b"} {
			// Its only way is the guest's own stack.
			client := http.Client{Timeout: patience, Transport: &http.Transport{DialContext: s.boot(name, 0, "192.0.2.1").DialContext}}
			reply := must.Get(client.Get(url))
			if body := string(must.Get(io.ReadAll(reply.Body))); !strings.Contains(body, s.port(name, 1).MAC) {
				t.Errorf("%s tells %s: %s", platform, name, body)
			}
			must.Succeed(t, reply.Body.Close())
		}
	}
}

func TestMalformedFramesHarmNothing(t *testing.T) {
	s := newSite(t, "platform: aws\n"+`members: [{name: a, ip: "fd00::11"}, {name: b, ip: "fd00::12"}]`)
	card := s.tap("a", 0)
	seeds := [][]byte{discover(card), solicit(card), routerSolicitation(card), tagged(discover(card), 5),
		card.arp(header.ARPRequest, "192.0.2.11", "192.0.2.1"),
		query(card, "fd00::11", "fd00::1"), query(card, "192.0.2.11", "192.0.2.1"), query(card, "192.0.2.11", "192.0.2.12")}
	card.close()
	random := rand.New(rand.NewPCG(1, 2))
	for _, seed := range seeds {
		for size := range seed {
			s.inject("a", 0, seed[:size])
		}
		for range 2000 {
			frame := slices.Clone(seed)
			for range 1 + random.IntN(3) {
				frame[random.IntN(len(frame))] = byte(random.Uint32())
			}
			s.inject("a", 0, frame)
		}
	}
	for i := range uint32(2 * maxLearned) {
		s.inject("a", 0, append(binary.BigEndian.AppendUint32([]byte(routerMAC+"\x02\x00"), i), 0x88, 0xb5))
	}
	if s.fabric.mu.Lock(); len(s.fabric.learned) > maxLearned {
		t.Errorf("the switch remembers %d MACs", len(s.fabric.learned))
	}
	s.fabric.mu.Unlock()

	// After an impossible length the frames' bounds are unknown, so the switch hangs up.
	conn := s.connect("a", 0)
	must.Get(conn.Write([]byte{0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff}))
	must.Succeed(t, conn.SetDeadline(time.Now().Add(patience)))
	must.Get(io.ReadAll(conn))

	a := s.boot("a", 0, "")
	s.boot("b", 0, "")
	reach(t, a, "fd00::12")
	reach(t, s, "fd00::12")
}
