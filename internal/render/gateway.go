package render

import (
	"net"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// gatewayPort is etcd's own default. It leaves the client port free for a member on the same machine.
const gatewayPort = 23790

// gatewayCommand passes connections from a port on loopback to members. TLS goes
// through untouched, so a gateway holds no key.
func (r *Renderer) gatewayCommand(port int, to ...spec.Member) []string {
	endpoints := make([]string, len(to))
	for i, m := range to {
		endpoints[i] = r.outsideAddress(m, r.cluster.Etcd.ClientPort)
	}
	return []string{
		"/usr/local/bin/etcd", "gateway", "start",
		"--listen-addr=127.0.0.1:" + strconv.Itoa(port), "--endpoints=" + strings.Join(endpoints, ","),
		// A member that once refused a connection would otherwise be left out for a minute.
		"--retry-delay=1s",
	}
}

// gatewayImage is the members' image, unless that is 3.5 and would have to dial an
// IPv6 address, which its gateway writes without brackets.
func (r *Renderer) gatewayImage() string {
	c := r.cluster
	if c.Etcd.Version.Minor == 5 && c.IPv6() && c.Network.NeedsAddresses() {
		return etcdconfig.DefaultVersion.Image()
	}
	return c.Etcd.Image
}

// outsideAddress is where another machine finds a port of m. With hostsFile only
// the members know their names.
func (r *Renderer) outsideAddress(m spec.Member, port int) string {
	host := r.cluster.Host(m)
	if r.cluster.Network.HostsFile && m.Address().IsValid() {
		host = m.Address().String()
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}

// gatewaySnippet is Butane for a client's own machine.
func (r *Renderer) gatewaySnippet() ([]byte, error) {
	unit := r.unit("etcd-gateway.service")
	command := strings.Join(r.gatewayCommand(gatewayPort, r.cluster.Members...), " ")
	unit.Content = strings.NewReplacer("@IMAGE@", r.gatewayImage(), "@COMMAND@", command).Replace(unit.Content)
	text, _, err := r.builder.Build(butane.Config{Variant: butane.Variant(r.cluster.OS), Units: []butane.Unit{unit}})
	return text.Bytes(), err
}
