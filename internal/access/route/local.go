package route

import (
	"context"
	"net"
	"os"

	"github.com/etcdgen/etcdgen/internal/envfile"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// ListenEnv is where a member keeps the addresses that etcd is to listen on.
const ListenEnv = "/run/metadata/etcd"

// local reaches this machine's member where it listens, whatever DNS says, and
// the others directly.
type local struct {
	direct
	member string
}

func openLocal(c *spec.Cluster) (Dialer, error) {
	member := ThisMember(c)
	if member == "" {
		return nil, problem.New("--via local: this machine is no member of "+c.Name, "run the command on a member, or leave --via out")
	}
	return local{member: member}, nil
}

func (l local) Dial(ctx context.Context, target Target) (net.Conn, error) {
	if target.Member == l.member {
		if host, port := envfile.HostPort(readEnv(ListenEnv)["ETCD_LISTEN_CLIENT_URLS"]); host != "" {
			target.Host, target.Port = host, port
		}
	}
	return l.direct.Dial(ctx, target)
}

// ThisMember names the member of c that etcdgen is running on, if any.
func ThisMember(c *spec.Cluster) string {
	env := readEnv(render.EtcdEnv)
	// Other clusters have an etcd-1 too.
	host, _ := envfile.HostPort(env["ETCD_INITIAL_ADVERTISE_PEER_URLS"])
	if m, err := c.Member(env["ETCD_NAME"]); err == nil && c.Host(m) == host {
		return m.Name
	}
	return ""
}

func readEnv(path string) envfile.Env {
	text, _ := os.ReadFile(path) // only a member has it
	return envfile.Parse(string(text))
}
