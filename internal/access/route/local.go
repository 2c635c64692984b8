package route

import (
	"context"
	"crypto/x509"
	"net"
	"os"
	"slices"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/access/etcdclient"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// local reaches this machine's member where it listens, whatever DNS says, and
// the others directly.
type local struct {
	etcdclient.Direct
	name string
}

func openLocal(c *spec.Cluster) (etcdclient.Dialer, error) {
	name := ThisMember(c)
	if name == "" {
		return nil, problem.New("--via local: this machine is not a member of "+c.Name,
			"run the command on a member, or leave --via out")
	}
	return local{name: name}, nil
}

func (l local) Dial(ctx context.Context, target observed.Target) (net.Conn, error) {
	if target.Member == l.name && !target.IsOtherPort {
		if host, port := member.HostPort(member.ReadEnv(member.ListenEnv)[member.ListenClientURLsVar]); host != "" {
			target.Host, target.Port = host, port
		}
	}
	return l.Direct.Dial(ctx, target)
}

// ThisMember names the member of c that etcdgen is running on, if any.
func ThisMember(c *spec.Cluster) string {
	// A trial on a machine of production has a member of that name too.
	if c.TrialDir != "" || isInOtherCluster(c) {
		return ""
	}
	env := member.ReadEnv(member.EtcdEnv)
	host, _ := member.HostPort(env[member.PeerURLVar])
	if m, err := c.Member(env[member.NameVar]); err == nil && c.Host(m) == host {
		return m.Name
	}
	return ""
}

// isInOtherCluster is needed since other clusters have an etcd-1 too, and with a hosts file even its host name.
func isInOtherCluster(c *spec.Cluster) bool {
	if cluster := member.ReadEnv(member.InstalledEnv)[member.ClusterVar]; cluster != "" {
		return cluster != c.Name
	}
	// A config with keys tells its cluster only by the CA.
	bundle, _ := os.ReadFile(member.CACert) // a machine that is no member has none
	cas := certs.Certificates(bundle)
	// The name outlasts a rotation, which the member or the lock file may have missed.
	isNamedForIt := func(ca *x509.Certificate) bool { return ca.Subject.CommonName == certs.CAName(c.Name) }
	if len(cas) == 0 || slices.ContainsFunc(cas, isNamedForIt) {
		return false
	}
	if recorded, err := (secrets.Store{Cluster: c}).OpenPublic(); err == nil {
		return !observed.State{CA: string(bundle)}.SharesCA(recorded.Bundle())
	}
	return c.Certs.CA == nil && slices.ContainsFunc(cas, func(ca *x509.Certificate) bool { return certs.IsOfOtherCluster(ca, c.Name) })
}
