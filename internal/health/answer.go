// Package health judges what a cluster's members and their machines have told.
//
// It asks nobody: [Assess] is a pure function of the answers and the evidence.
package health

import (
	"cmp"
	"crypto/x509"
	"errors"
	"net/netip"
	"slices"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// An Endpoint is a member to ask.
type Endpoint struct {
	observed.Target
	// PeerURLs are those by which the cluster may know it.
	PeerURLs []string
	// Lookup is a name whose DNS record is to be checked.
	Lookup string
	// Unknown is true if Host is no place to ask, since the member's address has not been found.
	Unknown bool
	// IsJoin is true for one of [JoinEndpoints], which come after the members.
	IsJoin bool
}

// Endpoints are the members as the file has them.
func Endpoints(c *spec.Cluster) []Endpoint {
	endpoints := make([]Endpoint, len(c.Members))
	for i, m := range c.Members {
		s := Endpoint{
			Target:   observed.Target{Member: m.Name, Host: c.Host(m), Port: c.Etcd.ClientPort, SSHHost: c.SSHHost(m)},
			PeerURLs: []string{c.PeerURL(m)},
			Unknown:  c.LacksAddress(m),
		}
		if m.Address().IsValid() {
			s.Host = m.Address().String()
		}
		if c.Network.Advertise == spec.AdvertiseDNS && !c.Network.HostsFile {
			s.Lookup = m.Hostname
		}
		endpoints[i] = s
	}
	return endpoints
}

// An Answer is all that one member told.
type Answer struct {
	Endpoint
	// Unlisted is true for a member that only the cluster lists.
	Unlisted bool
	// LookedUp is true if Addresses is what DNS says of Lookup.
	LookedUp  bool
	Addresses []netip.Addr
	Contact
	// Status is nil if Err says why.
	Status *observed.Status
	Err    error
	// Members is the member's own list. A learner gives none.
	Members []*observed.Peer
	// Stops are those that it has on record, by member name. Some may be void.
	Stops map[string]member.Stop
	// Quorate is true if a majority confirmed a read.
	Quorate bool
	// Peer is what its peer port has shown. It is asked only of an unlisted member, during an adoption.
	Peer Contact
}

// Fault tells why a member that was asked alone does not serve, or follow as a learner.
func (a Answer) Fault() (fault Fault, found bool) {
	switch {
	case a.Status == nil:
		return diagnose(a), true
	case a.Status.Leader == 0 || !a.Status.IsLearner && !a.Quorate:
		return advise(investigate, a.Member, "runs, but is cut off from a majority of the voters",
			"check the others, and the private network and DNS between them"), true
	}
	return Fault{}, false
}

// CheckVotes fails unless a member that was asked alone has joined, and serves as a voter.
func (a Answer) CheckVotes() error {
	if fault, found := a.Fault(); found {
		return errors.New("has not joined: " + fault.Cause)
	}
	if a.Status.IsLearner {
		return errors.New("is still a learner")
	}
	return nil
}

// HasPeerURL reports whether an entry of the member list is at one of its peer URLs.
func (s Endpoint) HasPeerURL(m *observed.Peer) bool {
	return slices.ContainsFunc(m.PeerURLs, func(url string) bool { return slices.Contains(s.PeerURLs, url) })
}

// Contact is how far the latest attempt to connect came.
type Contact struct {
	Connected bool
	DialErr   error
	// Certificate is the one served, even if CertErr says why it was not accepted.
	Certificate *x509.Certificate
	CertErr     error
}

// ClusterID is the cluster that its etcd runs in, or 0 if that gave no status.
func (a Answer) ClusterID() ID { return a.status().ClusterID }

// MemberID is the ID under which its etcd runs, or 0 if that gave no status.
func (a Answer) MemberID() ID { return a.status().MemberID }

// Alarms are the whole cluster's, as this member knows them.
func (a Answer) Alarms() []observed.Alarm { return a.status().Alarms }

func (a Answer) status() *observed.Status { return cmp.Or(a.Status, &observed.Status{}) }
