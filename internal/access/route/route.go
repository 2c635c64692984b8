// Package route opens connections to members' etcd ports from wherever etcdgen
// runs. A route carries bytes: TLS always ends at etcd.
package route

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/spec"
)

// Via names a route. It is a flag's value.
type Via string

// The routes.
const (
	Auto   Via = "auto"
	Direct Via = "direct"
	Local  Via = "local"
	SSH    Via = "ssh"
	Kube   Via = "kube"
)

// Choices lists the values of [Via].
func Choices() []string {
	return []string{string(Auto), string(Direct), string(Local), string(SSH), string(Kube)}
}

func (v *Via) String() string { return string(*v) }

// Type is the value's name in a command's help.
func (*Via) Type() string { return "ROUTE" }

// Set takes one of [Choices].
func (v *Via) Set(text string) error {
	if !slices.Contains(Choices(), text) {
		return fmt.Errorf("choose one of %s", strings.Join(Choices(), ", "))
	}
	*v = Via(text)
	return nil
}

// A Target is the client port of one member.
type Target struct {
	Member string
	// Host is a name or an address on the private network.
	Host string
	Port int
	// IsOtherPort is true if it is not the client port after all, but the agent's or the peers'.
	IsOtherPort bool
	// SSHHost is where ssh finds the machine, if that is known, and KnownAs the
	// name that its host key is known by, if that is another.
	SSHHost, KnownAs string
}

// Address is the host and port.
func (t Target) Address() string { return net.JoinHostPort(t.Host, strconv.Itoa(t.Port)) }

// A Dialer is a way to the members. It may be used from several goroutines.
type Dialer interface {
	// Dial connects to a target. The context bounds the attempt, not the connection.
	Dial(ctx context.Context, target Target) (net.Conn, error)
	Close() error
}

// A Resolver is a [Dialer] that can look a name up as the private network would.
type Resolver interface {
	// Resolve gives no address and no error for a name that does not exist.
	Resolve(ctx context.Context, target Target, name string) ([]netip.Addr, error)
}

// A Route is a dialer, and how it came to be chosen.
type Route struct {
	Dialer
	Via Via
	// Why is set if the choice was automatic.
	Why string
}

func (r *Route) String() string {
	if r.Why == "" {
		return "via " + string(r.Via)
	}
	return fmt.Sprintf("via %s: %s", r.Via, r.Why)
}

// Open returns the route to the targets that via names.
func Open(ctx context.Context, c *spec.Cluster, via Via, targets []Target) (*Route, error) {
	route := &Route{Via: via}
	if via == Auto {
		route.Via, route.Why = choose(ctx, c, targets)
	}
	var err error
	switch route.Via {
	case Local:
		route.Dialer, err = openLocal(c)
	case SSH:
		route.Dialer = &tunnels{cluster: c, gateways: targets}
	case Kube:
		route.Dialer, err = openKube(ctx, c)
	default:
		route.Dialer = direct{}
	}
	return route, err
}
