package network

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"gvisor.dev/gvisor/pkg/tcpip/header"
)

const (
	routerMAC = "\x52\x54\x00\xe7\x00\x01"
	// tagAt is where a VLAN tag follows the two addresses.
	tagAt, tagSize, tagType = 12, 4, 0x8100
	// maxLearned bounds the table of MACs. Once it is full the switch starts again, and floods what it does not know.
	maxLearned = 4096
)

type mac = [6]byte

// A fabric is the switch. The router is on every link and VLAN.
type fabric struct {
	// toRouter may return a reply, which is for that port alone.
	toRouter func(from Port, frame []byte) (reply []byte)

	// mu is never held while anything waits.
	mu       sync.Mutex
	ports    []*port
	learned  map[mac]*port
	isolated map[string]bool
	closed   bool
}

type port struct {
	guest string
	index int
	Port
	// cable is nil until a guest connects.
	cable *cable
}

func newFabric(toRouter func(Port, []byte) []byte) *fabric {
	return &fabric{toRouter: toRouter, learned: map[mac]*port{}, isolated: map[string]bool{}}
}

func (f *fabric) setGuests(guests []Guest) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, g := range guests {
		for i, settings := range g.Ports {
			if p := f.find(g.Name, i); p != nil {
				p.Port = settings
			} else {
				f.ports = append(f.ports, &port{guest: g.Name, index: i, Port: settings})
			}
		}
	}
}

func (f *fabric) find(guest string, index int) *port {
	if i := slices.IndexFunc(f.ports, func(p *port) bool { return p.guest == guest && p.index == index }); i >= 0 {
		return f.ports[i]
	}
	return nil
}

func (f *fabric) port(guest string, index int) (*port, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if p := f.find(guest, index); p != nil {
		return p, nil
	}
	return nil, fmt.Errorf("the trial's network has no port %d for %s", index, guest)
}

func (f *fabric) plug(p *port, c *cable) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if p.cable != nil {
		p.cable.close()
	}
	if p.cable = c; f.closed {
		c.close()
	}
}

func (f *fabric) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	for _, p := range f.ports {
		if p.cable != nil {
			p.cable.close()
		}
	}
}

func (f *fabric) setIsolated(guest string, isolated bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.find(guest, 0) == nil {
		return fmt.Errorf("the trial's network has no machine %s", guest)
	}
	f.isolated[guest] = isolated
	return nil
}

func (f *fabric) isIsolated(guest string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.isolated[guest]
}

// fromGuest switches a frame that has come in by a port. It may change the frame.
func (f *fabric) fromGuest(from *port, frame []byte) {
	frame, vlan, ok := untag(frame)
	// LACP, LLDP and spanning tree end at the switch. A bond whose partner is silent uses one of its ports.
	if !ok || bytes.HasPrefix(frame, []byte{0x01, 0x80, 0xc2, 0, 0}) {
		return
	}
	settings, ok := f.switchFrame(from, vlan, frame)
	if !ok || string(frame[:6]) != routerMAC && !isGroup(frame) {
		return
	}
	if reply := f.toRouter(settings, frame); reply != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.send(from, vlan, reply)
	}
}

// switchFrame sends a frame on to the other guests. It returns false if the port does not take the frame.
func (f *fabric) switchFrame(from *port, vlan int, frame []byte) (Port, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	source := frame[6:tagAt]
	if f.isolated[from.guest] || !slices.Contains(from.VLANs, vlan) || isGroup(source) || string(source) == routerMAC {
		return Port{}, false
	}
	if len(f.learned) >= maxLearned {
		clear(f.learned)
	}
	f.learned[mac(source)] = from
	if string(frame[:6]) != routerMAC {
		for _, to := range f.portsFor(frame) {
			// A bond does not get its own frames back by its other ports.
			if to.guest != from.guest && to.Link == from.Link && slices.Contains(to.VLANs, vlan) {
				f.send(to, vlan, frame)
			}
		}
	}
	return from.Port, true
}

// fromRouter sends a frame on each of a port's VLANs. It has several only while a guest moves between them.
func (f *fabric) fromRouter(frame []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, to := range f.portsFor(frame) {
		for _, vlan := range to.VLANs {
			f.send(to, vlan, frame)
		}
	}
}

// toEach sends each port the frame that frameFor makes for it, unless that is nil.
func (f *fabric) toEach(frameFor func(Port) []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, to := range f.ports {
		if frame := frameFor(to.Port); frame != nil {
			f.send(to, 0, frame)
		}
	}
}

// portsFor is the port where the frame's destination was last seen, or else all of them.
func (f *fabric) portsFor(frame []byte) []*port {
	if to := f.learned[mac(frame)]; to != nil {
		return []*port{to}
	}
	return f.ports
}

func (f *fabric) send(to *port, vlan int, frame []byte) {
	switch {
	case to.cable == nil || f.isolated[to.guest]:
	case vlan == 0:
		to.cable.send(frame)
	default:
		to.cable.send(frame[:tagAt], []byte{tagType >> 8, tagType & 0xff, byte(vlan >> 8), byte(vlan)}, frame[tagAt:])
	}
}

// isGroup reports whether the MAC at the start is multicast or broadcast.
func isGroup(address []byte) bool { return address[0]&1 != 0 }

// untag takes a VLAN tag out of the frame, in place. It returns false if the frame is too short.
func untag(frame []byte) (untagged []byte, vlan int, ok bool) {
	if len(frame) >= header.EthernetMinimumSize+tagSize && binary.BigEndian.Uint16(frame[tagAt:]) == tagType {
		vlan = int(binary.BigEndian.Uint16(frame[tagAt+2:]) & 0xfff)
		copy(frame[tagSize:], frame[:tagAt])
		frame = frame[tagSize:]
	}
	return frame, vlan, len(frame) >= header.EthernetMinimumSize
}
