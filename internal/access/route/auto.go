package route

import (
	"context"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/etcdclient"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// probeTime is how long a member may take to accept a connection on its own network.
const probeTime = 1500 * time.Millisecond

func choose(ctx context.Context, c *spec.Cluster, targets []health.Endpoint) (via Via, why string) {
	if member := ThisMember(c); member != "" {
		return Local, "this machine is " + member
	}
	// A pod may be in some other cluster, and a laptop's own network may use the
	// same range. So a way in by ssh counts for more than either.
	bySSH := c.SSH.Jump != "" || c.SSH.Config != "" ||
		slices.ContainsFunc(c.Members, func(m spec.Member) bool { return m.SSHHost != "" })
	switch {
	// The kubelet gives every container this variable.
	case !bySSH && os.Getenv("KUBERNETES_SERVICE_HOST") != "":
		return Direct, "this is a Kubernetes pod"
	case anyAccepts(ctx, targets):
		return Direct, "the private network is in reach"
	case !bySSH && onPrivateNetwork(c):
		return Direct, "this machine is on the private network"
	}
	return SSH, "no member answers directly"
}

func anyAccepts(ctx context.Context, targets []health.Endpoint) bool {
	limit := probeTime
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/4)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	accepted := make(chan bool, len(targets))
	for _, target := range targets {
		go func() {
			conn, err := etcdclient.Direct{}.Dial(ctx, target.Target)
			if err == nil {
				defer conn.Close()
			}
			accepted <- err == nil
		}()
	}
	for range targets {
		if <-accepted {
			return true
		}
	}
	return false
}

func onPrivateNetwork(c *spec.Cluster) bool {
	addresses, _ := net.InterfaceAddrs() // without them the answer is no
	return slices.ContainsFunc(addresses, func(address net.Addr) bool {
		own, err := netip.ParsePrefix(address.String())
		return err == nil && (c.Network.CIDR.Contains(own.Addr()) ||
			slices.ContainsFunc(c.Members, func(m spec.Member) bool { return own.Contains(m.Address()) }))
	})
}
