package route

import (
	"context"
	"errors"
	"net"
	"os"

	"github.com/etcdgen/etcdgen/internal/access/etcdclient"
	"github.com/etcdgen/etcdgen/internal/access/portforward"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// forwarded goes through the Kubernetes API. It finds a member by name, since the
// proxy knows the addresses.
type forwarded struct{ *portforward.Forwarder }

func openKube(ctx context.Context, c *spec.Cluster) (etcdclient.Dialer, error) {
	forwarder, err := portforward.NewForwarder(ctx, c)
	if err != nil {
		return nil, err
	}
	return forwarded{forwarder}, nil
}

func (f forwarded) Dial(ctx context.Context, target observed.Target) (net.Conn, error) {
	if target.IsOtherPort {
		return nil, errors.New("only the client port can be reached through Kubernetes")
	}
	return f.Forwarder.Dial(ctx, target.Member)
}

// insideKubernetes goes by a variable that the kubelet gives every container.
func insideKubernetes() bool { return os.Getenv("KUBERNETES_SERVICE_HOST") != "" }
