package health

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/rights"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// JoinEndpoints are those of etcd.join. They serve only to find the members of the cluster that is being adopted.
func JoinEndpoints(c *spec.Cluster) (endpoints []Endpoint) {
	if c.Etcd.Join == nil {
		return nil
	}
	for _, url := range c.Etcd.Join.Endpoints {
		host, port := member.HostPort(url)
		endpoints = append(endpoints, Endpoint{Target: route.Target{Member: url, Host: host, Port: port}, IsJoin: true})
	}
	return endpoints
}

// A PeerContact is what an old member's peer port showed.
type PeerContact struct {
	Certificate *x509.Certificate
	// Err is why there is no certificate, or why a new member would not accept it.
	Err error
}

// peerPortTime is short, since a firewall may well drop all but the peers there.
const peerPortTime = 2 * time.Second

// askPeerPort ends the handshake once it has the certificate, and so needs none of its own.
func (o *Observer) askPeerPort(ctx context.Context, a *Answer) {
	ctx, cancel := context.WithTimeout(ctx, peerPortTime)
	defer cancel()
	target := a.Target
	target.Host, target.Port = member.HostPort(a.PeerURLs[0])
	target.IsOtherPort = true
	conn, err := o.dialer.Dial(ctx, target)
	if err != nil {
		a.Peer.Err = err
		return
	}
	defer conn.Close()
	seen := errors.New("seen")
	err = tls.Client(conn, &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		a.Peer = PeerContact{state.PeerCertificates[0], o.verify(state, target.Host)}
		return seen
	}}).HandshakeContext(ctx)
	if !errors.Is(err, seen) {
		a.Peer.Err = err
	}
}

// isOld reports whether an unlisted member is not one of etcdgen's. One that is down counts as old during an adoption.
func (a *assessment) isOld(answer Answer) bool {
	if answer.Certificate == nil {
		return answer.Unlisted && a.cluster.Etcd.Join != nil
	}
	return answer.Unlisted && answer.Certificate.Subject.CommonName != rights.ServerUser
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
		fail("", "the old cluster's authentication is on", grantRoot(certs.PeerCommonName)+", and the same for admin")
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
		if cause, remedy := a.versionFault(s); cause != "" {
			fail(s.Name, cause, remedy)
		}
	}
	if a.UpgradesOnPrune() {
		a.warn("the cluster upgrades itself to %s when the last old member leaves; to avoid that, set etcd.version "+
			"to the old members' series before the new ones boot", a.cluster.Etcd.Version.Series())
	}
}

func peerFault(s subject, join *spec.Join) (cause, remedy string) {
	peer := s.answer.Peer
	_, otherCA := errors.AsType[x509.UnknownAuthorityError](peer.Err)
	switch {
	case !strings.HasPrefix(s.PeerURL, "https://"):
		return "has no TLS between its peers (" + s.PeerURL + ")", "move its data with a snapshot instead"
	case otherCA:
		return fmt.Sprintf("has a peer certificate from another CA, %q", peer.Certificate.Issuer.CommonName),
			"a cluster with separate CAs for peers and clients can move only with a snapshot"
	case peer.Certificate == nil:
		return "", "" // its peer port need not be in reach from here
	case peer.Err != nil:
		return "has a peer certificate that a new member would refuse: " + peer.Err.Error(), "issue it a new one"
	case !slices.Contains(join.PeerNames, peer.Certificate.Subject.CommonName):
		return fmt.Sprintf("has a peer certificate with the common name %q", peer.Certificate.Subject.CommonName),
			"add that to etcd.join.peerNames"
	}
	return "", ""
}

func (a *assessment) versionFault(s subject) (cause, remedy string) {
	want, runs := a.cluster.Etcd.Version, spec.Version{}
	if _, err := fmt.Sscanf(s.Version, "3.%d.%d", &runs.Minor, &runs.Patch); err != nil {
		return "", ""
	}
	cause = fmt.Sprintf("runs etcd %s, which %s cannot join", runs, want)
	switch oldest := want.OldestToUpgradeFrom(); {
	case runs.Minor > want.Minor:
		return cause, "set etcd.version to a release of " + runs.Series()
	case runs.Minor < want.Minor && runs.Compare(oldest) < 0:
		return cause + " safely", fmt.Sprintf("set etcd.version to a release of %s, or upgrade the old members to %s first",
			spec.Version{Minor: max(runs.Minor, 5)}.Series(), oldest)
	}
	a.upgradesOnPrune = a.upgradesOnPrune || runs.Minor < want.Minor
	return "", ""
}

// UpgradesOnPrune reports whether only old members keep the cluster at an earlier series than the file's.
func (r *Report) UpgradesOnPrune() bool { return r.upgradesOnPrune }
