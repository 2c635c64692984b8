package health

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/rbac"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// JoinEndpoints are those of etcd.join. They serve only to find the members of the cluster that is being adopted.
func JoinEndpoints(c *spec.Cluster) (endpoints []Endpoint) {
	if c.Etcd.Join == nil {
		return nil
	}
	for _, url := range c.Etcd.Join.Endpoints {
		host, port := member.HostPort(url)
		endpoints = append(endpoints, Endpoint{Target: observed.Target{Member: url, Host: host, Port: port}, IsJoin: true})
	}
	return endpoints
}

// isOld reports whether an unlisted member is not one of etcdgen's. One that is down counts as old during an adoption,
// unless its certificates are on record.
func (a *assessment) isOld(answer Answer) bool {
	if answer.Certificate == nil {
		h := credentials.Holder{Member: answer.Member}
		isOurs := a.evidence.Credentials.Has(h) && !slices.Contains(a.cluster.Holders(), h)
		return answer.Unlisted && a.cluster.Etcd.Join != nil && !isOurs
	}
	return answer.Unlisted && answer.Certificate.Subject.CommonName != rbac.ServerUser
}

// Old lists the members that etcdgen did not create.
func (r *Report) Old() []Member { return r.Where(func(m Member) bool { return m.Old }) }

func (a *assessment) oldMemberFault(s subject) Fault {
	cause := fmt.Sprintf("is a member of the adopted cluster (%s)", s.PeerURL)
	if s.State != Voter {
		return advise(investigate, s.Name, cause+", and does not serve",
			"bring it back, since etcd adds no member while one is down; or run "+a.Hint("member remove", s.Name))
	}
	return advise(removeServing, s.Name, cause, "once every member of the file votes, point all clients at those, and run "+
		a.Hint("apply", "--prune"))
}

// addJoinFaults finds what would keep the file's members from joining, also before they exist.
func (a *assessment) addJoinFaults(subjects []subject, endpoints []Answer) {
	join := a.cluster.Etcd.Join
	if join == nil {
		return
	}
	if a.Quorum && len(a.Old()) == 0 {
		a.warn("no old member is left; delete etcd.join, set etcd.bootstrap to false, and run %s", a.Hint("apply"))
		return
	}
	fail := func(name, cause, remedy string) {
		fault := advise(fixAccess, name, cause, remedy)
		a.add(fault)
		a.JoinFaults = append(a.JoinFaults, fault)
	}
	if !slices.ContainsFunc(a.answers, func(answer Answer) bool { return answer.Status != nil }) {
		for _, endpoint := range endpoints {
			fault := diagnose(endpoint)
			if fault.Remedy = "check etcd.join.endpoints, and the route to them"; endpoint.failsTLS() {
				fault.Remedy = "certs.ca must be the CA of its server, peer and client certificates, from the first render on"
			}
			fail("", "etcd.join: "+fault.Cause, fault.Remedy)
		}
	}
	if a.Auth.BlocksJoins {
		fail("", "the old cluster's authentication is on", GrantRoot(certs.PeerCommonName)+", and the same for admin")
	}
	for _, s := range subjects {
		if !s.Old || !s.Answered {
			continue
		}
		if _, err := a.cluster.Member(s.entry.Name); err == nil {
			fail(s.entry.Name, "is also the name of an old member ("+s.PeerURL+")", "give the file's members new names")
		}
		if cause, remedy := peerFault(s, join); cause != "" {
			fail(s.Name, cause, remedy)
		}
	}
	// A member whose client URL is out of reach gives no answer of its own, so the endpoints' list counts too.
	entries := a.reference.Members
	if entries == nil {
		entries = first(endpoints, func(e Answer) bool { return e.Members != nil }).Members
	}
	for _, entry := range entries {
		if isLocal(entry.PeerURLs) {
			fail(entry.Name, "has the peer URL "+entry.PeerURLs[0]+", which leads each new member to itself", fmt.Sprintf(
				"have it listen on its private address, and run `etcdctl member update %s --peer-urls https://ADDRESS:PORT`",
				entry.ID))
		}
		if isLocal(entry.ClientURLs) {
			fail(entry.Name, "has the client URL "+entry.ClientURLs[0]+", which leads each new member to itself",
				"restart it with only its private address in --advertise-client-urls")
		}
	}
	a.addJoinWarnings()
}

// isLocal reports whether the first URL, which is the one that a joining member uses, means the caller's own machine.
func isLocal(urls []string) bool {
	if len(urls) == 0 {
		return false
	}
	host, _ := member.HostPort(urls[0])
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Unmap().IsLoopback() || address.Unmap().IsUnspecified()
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	return host == "" || host == "localhost" || host == "localhost.localdomain" || strings.HasSuffix(host, ".localhost")
}

// addJoinWarnings tells what the move changes, although the cluster can take it.
func (a *assessment) addJoinWarnings() {
	c, old := a.cluster, slices.DeleteFunc(a.Incumbents(nil), func(m Incumbent) bool { return !m.Old || !m.Answered })
	a.UpgradesOnPrune = slices.ContainsFunc(old, func(m Incumbent) bool { return m.Release.Minor == c.Etcd.Version.Minor-1 })
	if a.UpgradesOnPrune {
		a.warn("the cluster upgrades itself to %s when the last old member leaves; to avoid that, set etcd.version "+
			"to the old members' series before the new ones boot", c.Etcd.Version.Series())
	}
	i := slices.IndexFunc(old, func(m Incumbent) bool { return m.toldQuota > etcdconfig.DefaultQuota })
	if i >= 0 && !c.NamesOption(etcdconfig.QuotaOption) {
		a.warn("the new members would lower the quota to %s; to keep that of %s, set %s to %d",
			Size(etcdconfig.DefaultQuota), old[i].Name, optionPrefix+etcdconfig.QuotaOption, old[i].toldQuota)
	}
	if a.Member(a.Leader).InFile && !c.NamesOption(etcdconfig.RetentionOption) {
		a.warn("%s leads, and compacts no history until the move is over; if the old members did, set %s as they have it",
			a.Leader, optionPrefix+etcdconfig.RetentionOption)
	}
}

func peerFault(s subject, join *spec.Join) (cause, remedy string) {
	peer := s.answer.Peer
	_, otherCA := errors.AsType[x509.UnknownAuthorityError](peer.CertErr)
	switch {
	case !strings.HasPrefix(s.PeerURL, "https://"):
		return "has no TLS between its peers (" + s.PeerURL + ")", "move its data with a snapshot instead"
	case otherCA:
		return fmt.Sprintf("has a peer certificate from another CA, %q", peer.Certificate.Issuer.CommonName),
			"a cluster with separate CAs for peers and clients can move only with a snapshot"
	case peer.Certificate == nil:
		return "", "" // its peer port need not be in reach from here
	case peer.CertErr != nil:
		return "has a peer certificate that a new member would refuse: " + peer.CertErr.Error(), "issue it a new one"
	case !slices.Contains(join.PeerNames, peer.Certificate.Subject.CommonName):
		return fmt.Sprintf("has a peer certificate with the common name %q", peer.Certificate.Subject.CommonName),
			"add that to etcd.join.peerNames"
	}
	return "", ""
}
