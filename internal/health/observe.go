// Package health asks a cluster's members how they are, and judges the answers.
//
// An [Observer] only gathers; [Assess] is a pure function of what it gathered.
package health

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/access/ssh"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// An Endpoint is a member to ask.
type Endpoint struct {
	route.Target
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
			Target:   route.Target{Member: m.Name, Host: c.Host(m), Port: c.Etcd.ClientPort, SSHHost: ssh.HostOf(c, m)},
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

// Targets is where the endpoints are.
func Targets(endpoints []Endpoint) []route.Target {
	targets := make([]route.Target, len(endpoints))
	for i, s := range endpoints {
		targets[i] = s.Target
	}
	return targets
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
	Status *pb.StatusResponse
	Err    error
	// Members is the member's own list. A learner gives none.
	Members []*pb.Member
	// Quorate is true if a majority confirmed a read.
	Quorate bool
	// Peer is asked only of an unlisted member, during an adoption.
	Peer PeerContact
}

// Observe asks all endpoints at once, and any further member that they list. The
// endpoints' answers come first, in order. It ends when the context does, or before.
func (o *Observer) Observe(ctx context.Context, endpoints []Endpoint) []Answer {
	answers := make([]Answer, len(endpoints))
	var (
		wg       sync.WaitGroup
		mu       sync.Mutex
		unlisted []*Answer
	)
	adopting := slices.ContainsFunc(endpoints, func(s Endpoint) bool { return s.IsJoin })
	// During an adoption, an old member may have the name of one in the file.
	isListed := func(m *pb.Member) bool {
		return slices.ContainsFunc(endpoints, func(s Endpoint) bool { return s.hasPeerURL(m) || !adopting && m.Name == s.Member })
	}
	askUnlisted := func(members []*pb.Member) {
		mu.Lock()
		defer mu.Unlock()
		for _, m := range members {
			if len(m.ClientURLs) == 0 || isListed(m) ||
				slices.ContainsFunc(unlisted, func(a *Answer) bool { return a.hasPeerURL(m) }) {
				continue
			}
			host, port := member.HostPort(m.ClientURLs[0])
			target := route.Target{Member: m.Name, Host: host, Port: port}
			answer := &Answer{Unlisted: true, Endpoint: Endpoint{Target: target, PeerURLs: m.PeerURLs}}
			unlisted = append(unlisted, answer)
			wg.Go(func() { o.ask(ctx, answer, func([]*pb.Member) {}) })
			if adopting {
				wg.Go(func() { o.askPeerPort(ctx, answer) })
			}
		}
	}
	for i, endpoint := range endpoints {
		answer := &answers[i]
		answer.Endpoint = endpoint
		wg.Go(func() { o.ask(ctx, answer, askUnlisted) })
		if resolver, ok := o.dialer.(route.Resolver); ok && endpoint.Lookup != "" {
			wg.Go(func() {
				var err error
				answer.Addresses, err = resolver.Resolve(ctx, endpoint.Target, endpoint.Lookup)
				answer.LookedUp = err == nil
			})
		}
	}
	wg.Wait()
	for _, answer := range unlisted {
		answers = append(answers, *answer)
	}
	return answers
}

// Ask asks one member alone.
func (o *Observer) Ask(ctx context.Context, endpoint Endpoint) Answer {
	answer := Answer{Endpoint: endpoint}
	o.ask(ctx, &answer, func([]*pb.Member) {})
	return answer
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

func (s Endpoint) hasPeerURL(m *pb.Member) bool {
	return slices.ContainsFunc(m.PeerURLs, func(url string) bool { return slices.Contains(s.PeerURLs, url) })
}

// quorumTime bounds a read, which without a quorum would hang for 7 s and more.
const quorumTime = 5 * time.Second

// ask uses the bare gRPC clients, which fail at once where clientv3's would wait and retry.
func (o *Observer) ask(ctx context.Context, a *Answer, listed func([]*pb.Member)) {
	if a.Unknown {
		a.Err = errNoAddress
		return
	}
	link, err := o.link(a.Target)
	if err != nil {
		a.Err = err
		return
	}
	conn := link.client.ActiveConnection()
	a.Status, a.Err = pb.NewMaintenanceClient(conn).Status(ctx, &pb.StatusRequest{})
	a.Contact = link.contact()
	if a.Err != nil {
		o.Disconnect(a.Target)
		return
	}
	if a.Status.IsLearner {
		return
	}
	cluster := pb.NewClusterClient(conn)
	if list, err := cluster.MemberList(ctx, &pb.MemberListRequest{}); err == nil {
		a.Members = list.Members
		listed(a.Members)
	}
	if a.Status.Leader == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, quorumTime)
	defer cancel()
	// Not a key: that would take a role if etcd's own users are on, and fails under a CORRUPT alarm.
	if list, err := cluster.MemberList(ctx, &pb.MemberListRequest{Linearizable: true}); err == nil {
		a.Members, a.Quorate = list.Members, true
	}
}
