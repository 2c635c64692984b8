package etcdclient

import (
	"context"
	"slices"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// Observe asks all endpoints at once, and any further member that they list. The
// endpoints' answers come first, in order. It ends when the context does, or before.
func (o *Observer) Observe(ctx context.Context, endpoints []health.Endpoint) []health.Answer {
	answers := make([]health.Answer, len(endpoints))
	var (
		wg       sync.WaitGroup
		mu       sync.Mutex
		unlisted []*health.Answer
	)
	adopting := slices.ContainsFunc(endpoints, func(s health.Endpoint) bool { return s.IsJoin })
	// During an adoption, an old member may have the name of one in the file.
	isListed := func(m *observed.Peer) bool {
		return slices.ContainsFunc(endpoints, func(s health.Endpoint) bool { return s.HasPeerURL(m) || !adopting && m.Name == s.Member })
	}
	askUnlisted := func(members []*observed.Peer) {
		mu.Lock()
		defer mu.Unlock()
		for _, m := range members {
			if len(m.ClientURLs) == 0 || isListed(m) ||
				slices.ContainsFunc(unlisted, func(a *health.Answer) bool { return a.HasPeerURL(m) }) {
				continue
			}
			host, port := member.HostPort(m.ClientURLs[0])
			target := observed.Target{Member: m.Name, Host: host, Port: port}
			answer := &health.Answer{Unlisted: true, Endpoint: health.Endpoint{Target: target, PeerURLs: m.PeerURLs}}
			unlisted = append(unlisted, answer)
			wg.Go(func() { o.ask(ctx, answer, func([]*observed.Peer) {}) })
			if adopting {
				wg.Go(func() { o.askPeerPort(ctx, answer) })
			}
		}
	}
	for i, endpoint := range endpoints {
		answer := &answers[i]
		answer.Endpoint = endpoint
		wg.Go(func() {
			o.ask(ctx, answer, askUnlisted)
			o.askStops(ctx, answer)
		})
		if resolver, ok := o.dialer.(Resolver); ok && endpoint.Lookup != "" {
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
func (o *Observer) Ask(ctx context.Context, endpoint health.Endpoint) health.Answer {
	answer := health.Answer{Endpoint: endpoint}
	o.ask(ctx, &answer, func([]*observed.Peer) {})
	return answer
}

// quorumTime bounds a read, which without a quorum would hang for 7 s and more.
const quorumTime = 5 * time.Second

// ask uses the bare gRPC clients, which fail at once where clientv3's would wait and retry.
func (o *Observer) ask(ctx context.Context, a *health.Answer, listed func([]*observed.Peer)) {
	if a.Unknown {
		a.Err = health.ErrNoAddress
		return
	}
	link, err := o.link(a.Target)
	if err != nil {
		a.Err = err
		return
	}
	conn := link.client.ActiveConnection()
	reply, err := pb.NewMaintenanceClient(conn).Status(ctx, &pb.StatusRequest{})
	a.Status, a.Err, a.Contact = statusOf(reply), plainError(err), *link.latest.Load()
	if a.Err != nil {
		o.Disconnect(a.Target)
		return
	}
	if a.Status.IsLearner {
		return
	}
	cluster := pb.NewClusterClient(conn)
	if list, err := cluster.MemberList(ctx, &pb.MemberListRequest{}); err == nil {
		a.Members = peersOf(list)
		listed(a.Members)
	}
	if a.Status.Leader == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, quorumTime)
	defer cancel()
	// Not a key: that would take a role if etcd's own users are on, and fails under a CORRUPT alarm.
	if list, err := cluster.MemberList(ctx, &pb.MemberListRequest{Linearizable: true}); err == nil {
		a.Members, a.Quorate = peersOf(list), true
	}
}

// AskAgain brings an answer up to date, and keeps what DNS and the peer port have shown.
func (o *Observer) AskAgain(ctx context.Context, answer *health.Answer) {
	o.ask(ctx, answer, func([]*observed.Peer) {})
}
