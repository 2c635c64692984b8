package netlab

import (
	"fmt"
	"strings"
	"sync/atomic"
)

// IP runs ip(8) commands inside n, such as "route add default via 192.0.2.1".
func (n *Namespace) IP(commands ...string) {
	n.t.Helper()
	script := strings.Join(commands, "\n") + "\n"
	cmd := n.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(script)
	if out, err := cmd.CombinedOutput(); err != nil {
		n.t.Fatalf("ip: %v\n%s%s", err, script, out)
	}
}

// A Bridge is a switch that lives in a namespace.
type Bridge struct {
	hub  *Namespace
	name string
}

// Bridge makes a switch inside n, on which n itself has the given addresses, in
// CIDR form.
func (n *Namespace) Bridge(name string, addresses ...string) *Bridge {
	n.t.Helper()
	// Without a MAC of its own, a bridge changes it as ports come and go.
	id := serial.Add(1)
	add := fmt.Sprintf("link add name %s address 02:ff:00:%02x:%02x:%02x type bridge mcast_snooping 0",
		name, byte(id>>16), byte(id>>8), byte(id))
	n.IP(append([]string{add}, bringUp(name, addresses)...)...)
	return &Bridge{hub: n, name: name}
}

var serial atomic.Uint32

// Plug gives n an interface on the bridge, with the given addresses in CIDR form.
// It returns the name of the cable's other end, in the bridge's namespace.
func (n *Namespace) Plug(name string, bridge *Bridge, addresses ...string) (port string) {
	n.t.Helper()
	port = fmt.Sprintf("port%d", serial.Add(1))
	bridge.hub.IP(
		fmt.Sprintf("link add name %s type veth peer name %s netns %d", port, name, n.pid),
		fmt.Sprintf("link set dev %s master %s up", port, bridge.name),
	)
	n.IP(bringUp(name, addresses)...)
	return port
}

// bringUp skips duplicate address detection, so IPv6 addresses work at once.
func bringUp(name string, addresses []string) []string {
	var commands []string
	for _, address := range addresses {
		command := fmt.Sprintf("addr add %s dev %s", address, name)
		if strings.Contains(address, ":") {
			command += " nodad"
		}
		commands = append(commands, command)
	}
	return append(commands, fmt.Sprintf("link set dev %s up", name))
}
