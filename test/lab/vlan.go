//go:build lab && linux

package lab

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// moveHubToVLAN leaves the hub on the private network only by frames with that tag.
func (s *site) moveHubToVLAN(t *testing.T, vlan uint16) {
	t.Helper()
	s.hub.IP("addr flush dev private", "addr add "+privateHub+"/24 dev "+s.addVLAN(t, "private", vlan))
}

// addVLAN gives the hub an interface on a bridge's VLAN, and returns its name.
// It tags the frames itself, since the host's kernel need not support VLANs.
func (s *site) addVLAN(t *testing.T, bridge string, vlan uint16) string {
	t.Helper()
	name, port := fmt.Sprint("untagged", vlan), fmt.Sprint("trunk", vlan)
	untagged, trunk := s.openTap(t, name), s.openTap(t, port)
	s.hub.IP("link set "+port+" master "+bridge+" up", "link set "+name+" up")
	// Or the bridge would answer for the hub's addresses without a tag.
	s.hub.Run("sh", "-c", "echo 1 >/proc/sys/net/ipv4/conf/"+bridge+"/arp_ignore")

	const afterAddresses = 12
	tag := binary.BigEndian.AppendUint16([]byte{0x81, 0x00}, vlan)
	go forward(untagged, trunk, func(frame []byte) []byte { return slices.Insert(frame, afterAddresses, tag...) })
	go forward(trunk, untagged, func(frame []byte) []byte {
		if !bytes.HasPrefix(frame[afterAddresses:], tag) {
			return nil
		}
		return slices.Delete(frame, afterAddresses, afterAddresses+len(tag))
	})
	return name
}

func (s *site) openTap(t *testing.T, name string) (tap *os.File) {
	t.Helper()
	must.Succeed(t, s.hub.Do(func() error {
		fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		request := must.Get(unix.NewIfreq(name))
		request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
		err = unix.IoctlIfreq(fd, unix.TUNSETIFF, request)
		tap = os.NewFile(uintptr(fd), name)
		return err
	}))
	s.t.Cleanup(func() { _ = tap.Close() })
	return tap
}

// forward copies frames until a tap is closed. It drops those for which change returns nil.
func forward(from, to *os.File, change func([]byte) []byte) {
	buffer := make([]byte, 1<<16)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if frame := change(buffer[:n]); frame != nil {
			_, _ = to.Write(frame) // a network may lose frames
		}
	}
}
