// Package route opens connections to members' etcd ports from wherever etcdgen
// runs. A route carries bytes: TLS always ends at etcd.
package route

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/access/etcdclient"
	"github.com/etcdgen/etcdgen/internal/member/observed"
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

// A Route is a dialer, and how it came to be chosen.
type Route struct {
	etcdclient.Dialer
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
func Open(ctx context.Context, c *spec.Cluster, via Via, targets []observed.Target) (*Route, error) {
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
		route.Dialer = etcdclient.Direct{}
	}
	return route, err
}
