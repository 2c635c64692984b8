// Package route opens connections to members' etcd ports from wherever etcdgen
// runs. A route carries bytes: TLS always ends at etcd.
package route

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/access/etcdclient"
	"github.com/etcdgen/etcdgen/internal/access/portforward"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/trial/control"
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

// Open returns the route to the members that via names, or that it chooses for [Auto]. It tells log which that is.
func Open(ctx context.Context, c *spec.Cluster, via Via, members []health.Endpoint, log io.Writer) (etcdclient.Dialer, Via, error) {
	if c.TrialDir != "" {
		return openTrial(ctx, c, via, members, log)
	}
	why := ""
	if via == Auto {
		via, why = choose(ctx, c, members)
	}
	var dialer etcdclient.Dialer = etcdclient.Direct{}
	var err error
	switch via {
	case Local:
		dialer, err = openLocal(c)
	case SSH:
		dialer = &tunnels{cluster: c, gateways: members}
	case Kube:
		dialer, err = portforward.NewForwarder(ctx, c)
	}
	if err != nil {
		return nil, via, err
	}
	fmt.Fprintln(log, strings.TrimSuffix("via "+string(via)+": "+why, ": "))
	return dialer, via, nil
}

// openTrial has every route lead into the trial. Its members have production's names and addresses,
// so none of those may be tried from this machine. The trial's ssh config sees to that for SSH.
func openTrial(ctx context.Context, c *spec.Cluster, via Via, members []health.Endpoint, log io.Writer) (etcdclient.Dialer, Via, error) {
	network := control.Client{Dir: c.TrialDir}
	if _, err := network.Call(ctx, control.Ping, ""); err != nil {
		return nil, via, err
	}
	var dialer etcdclient.Dialer = &tunnels{cluster: c, gateways: members}
	if via != SSH {
		dialer, via = network, Direct
	}
	fmt.Fprintf(log, "via %s: inside the trial's network\n", via)
	return dialer, via, nil
}
