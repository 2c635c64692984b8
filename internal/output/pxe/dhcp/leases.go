package dhcp

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	leaseTime = time.Hour
	// maxPool bounds the addresses that are handed out in one subnet.
	maxPool = 1024
	// maxProbes bounds the addresses that one request may find taken. The next request goes on from there.
	maxProbes    = 8
	probeTimeout = 300 * time.Millisecond
)

// leases are the addresses of the machines for which the file has none on their network.
type leases struct {
	// isTaken reports whether a machine without that MAC has the address.
	isTaken func(address netip.Addr, mac string) bool

	mu   sync.Mutex
	held map[netip.Addr]*lease
}

type lease struct {
	// mac is empty for an address that another machine was found to have.
	mac     string
	ends    time.Time
	forever bool
	isFree  func() bool
}

func (l *lease) isCurrent() bool { return l != nil && (l.forever || time.Now().Before(l.ends)) }

func newLeases(isTaken func(netip.Addr, string) bool) *leases {
	return &leases{isTaken: isTaken, held: map[netip.Addr]*lease{}}
}

// pool is the upper half of a subnet, since people number their machines from the bottom. It starts at
// a place that follows from the MAC, so that a machine gets the same address from the next run.
func pool(subnet netip.Prefix, mac string) (addresses []netip.Addr) {
	size := uint64(1) << (32 - subnet.Bits())
	last := binary.BigEndian.Uint32(subnet.Addr().AsSlice()) + uint32(size-1)
	count := uint32(min(max(size/2, 1)-1, maxPool))
	start := crc32.ChecksumIEEE([]byte(mac)) >> 1
	for i := range count {
		a, _ := netip.AddrFromSlice(binary.BigEndian.AppendUint32(nil, last-1-(start+i)%count))
		addresses = append(addresses, a)
	}
	return addresses
}

// take returns the machine's address: the one that it has, or else the one that it wants, or else a free one.
func (ls *leases) take(n network, r request, wanted netip.Addr, forever bool) (netip.Addr, bool) {
	var candidates, lastResort []netip.Addr
	for _, a := range pool(n.subnet, r.mac) {
		switch owner := n.intended[a]; {
		case n.reserved[a]:
		case owner == "" || owner == r.mac:
			candidates = append(candidates, a)
		default:
			lastResort = append(lastResort, a)
		}
	}
	// A machine may have one of these from before the file was edited.
	candidates = append(candidates, lastResort...)
	if slices.Contains(candidates, wanted) {
		candidates = slices.Insert(candidates, 0, wanted)
	}
	for range maxProbes {
		a, l := ls.reserve(candidates, r, forever)
		if l == nil {
			break
		}
		// Outside the lock, so that a rack of machines does not wait in line.
		if l.isFree() {
			return a, true
		}
		ls.decline(r.mac, a)
	}
	return netip.Addr{}, false
}

func (ls *leases) reserve(candidates []netip.Addr, r request, forever bool) (netip.Addr, *lease) {
	// A machine that renews its lease would itself answer at that address.
	mac, renewed := r.mac, address(r.ClientIPAddr)
	ls.mu.Lock()
	defer ls.mu.Unlock()
	i := slices.IndexFunc(candidates, func(a netip.Addr) bool { return ls.held[a] != nil && ls.held[a].mac == mac })
	if i < 0 {
		if i = slices.IndexFunc(candidates, func(a netip.Addr) bool { return !ls.held[a].isCurrent() }); i < 0 {
			return netip.Addr{}, nil
		}
		a := candidates[i]
		ls.held[a] = &lease{mac: mac, isFree: sync.OnceValue(func() bool { return a == renewed || !ls.isTaken(a, mac) })}
	}
	l := ls.held[candidates[i]]
	l.ends, l.forever = time.Now().Add(leaseTime), forever
	return candidates[i], l
}

// decline sets a machine's address aside, since another one has it.
func (ls *leases) decline(mac string, a netip.Addr) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l := ls.held[a]; l != nil && l.mac == mac {
		ls.held[a] = &lease{ends: time.Now().Add(leaseTime)}
	}
}

func (ls *leases) knows(mac string) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, l := range ls.held {
		if l.mac == mac {
			return true
		}
	}
	return false
}

// isTaken knocks at an address, since a network without DHCP has machines whose addresses were set by hand.
// That needs no raw socket, and a machine that drops the knock has still answered the kernel's ARP request.
func (l Link) isTaken(a netip.Addr, mac string) bool {
	const discardPort = 9
	dialer := net.Dialer{Timeout: probeTimeout, LocalAddr: &net.TCPAddr{IP: l.Address.Addr().AsSlice()}}
	conn, err := dialer.Dial("tcp4", netip.AddrPortFrom(a, discardPort).String())
	if err == nil {
		_ = conn.Close()
	}
	neighbours, _ := os.ReadFile("/proc/net/arp") // only Linux has it
	for line := range strings.Lines(string(neighbours)) {
		// The address, the hardware's type, the flags, the MAC, a mask and the interface.
		if f := strings.Fields(line); len(f) == 6 && f[0] == a.String() && f[2] != "0x0" && f[5] == l.Interface {
			return f[3] != mac
		}
	}
	return err == nil || errors.Is(err, syscall.ECONNREFUSED)
}
