package spec

import (
	"net/url"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/scalar"
)

// firstWithPeerNames is the first release that takes a list of its peers' common names.
var firstWithPeerNames = etcdconfig.Version{Minor: 5, Patch: 15}

// PeerNames are the common names that the members accept from their peers.
func (c *Cluster) PeerNames() []string {
	if c.Etcd.Join == nil {
		return []string{certs.PeerCommonName}
	}
	return slices.Concat([]string{certs.PeerCommonName}, c.Etcd.Join.PeerNames)
}

func formatClientURL(text string) (string, *scalar.Error) {
	normal, invalid := formatURL(text)
	if u, err := url.Parse(normal); invalid != nil || err != nil || u.Scheme != "https" || u.Port() == "" || u.Path != "" {
		return "", scalar.NewError("is not the client URL of a member with TLS", "write one such as https://10.20.0.5:2379")
	}
	return normal, nil
}

func (r *reader) checkJoin() {
	join := r.Etcd.Join
	if join == nil || !r.IsValid("etcd.join") {
		return
	}
	if r.Has("etcd.bootstrap") && r.Etcd.Bootstrap {
		r.Fail("etcd.bootstrap", "is true, so the members could found a second cluster beside that of etcd.join",
			"delete it, or set it to false")
	}
	r.Etcd.Bootstrap = false
	join.Endpoints, join.PeerNames = withoutRepeats(join.Endpoints), withoutRepeats(join.PeerNames)
	if len(join.Endpoints) == 0 {
		r.Fail("etcd.join.endpoints", "is empty", "list the client URLs of the old members")
	}
	if len(join.PeerNames) == 0 {
		r.Fail("etcd.join.peerNames", "is empty",
			"list the common names of the old peer certificates: `openssl x509 -noout -subject -in peer.crt` shows one")
	}
	if r.Certs.CA == nil {
		r.Warn("etcd.join", "needs the old cluster's CA, and certs.ca is not set",
			"name that CA's certificate and key there, unless the secrets file has them already")
	}
	if r.IsValid("etcd.version", "etcd.image") && r.Etcd.Version.Compare(firstWithPeerNames) < 0 {
		r.Fail("etcd.version", "etcd "+r.Etcd.Version.String()+" takes only one common name from its peers",
			"use "+firstWithPeerNames.Tested().String())
	}
	if r.Network.HostsFile && r.Network.Advertise == AdvertiseDNS {
		r.Warn("network.hostsFile", "does not reach the old members, which refuse a peer whose name they cannot resolve",
			"add the lines of dns/hosts to /etc/hosts where their etcd runs, or use `advertise: ip`")
	}
	for i, endpoint := range join.Endpoints {
		if host := strings.TrimPrefix(endpoint, "https://"); strings.HasPrefix(host, "127.") ||
			strings.HasPrefix(host, "localhost:") || strings.HasPrefix(host, "[::1]") {
			r.Fail(item("etcd.join.endpoints", i), "leads each new member to itself", "give an old member's private address")
		}
	}
}
