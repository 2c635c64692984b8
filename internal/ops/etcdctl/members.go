package etcdctl

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// anyMember is the address at which the proxy chooses a member, anew for each connection. gRPC
// takes all endpoints behind one proxy for the same, and would stay with one that is down.
const anyMember = "any-member.invalid:2379"

// endpoints are every member for the commands that take their endpoints one by one.
func (args Arguments) endpoints(c *spec.Cluster) string {
	if slices.Contains([]string{"endpoint", "defrag", "move-leader"}, args.command()) && !args.isOn("cluster") {
		return strings.Join(c.Endpoints(), ",")
	}
	return "https://" + anyMember
}

// bypassesProxy reports whether gRPC would dial an endpoint itself, whatever HTTPS_PROXY says.
func bypassesProxy(endpoint string) bool {
	if strings.HasPrefix(endpoint, "unix:") || strings.HasPrefix(endpoint, "unixs:") {
		return true
	}
	host, _ := member.HostPort("https://" + addressOf(endpoint))
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

func addressOf(endpoint string) string {
	if _, address, found := strings.Cut(endpoint, "://"); found {
		return address
	}
	return endpoint
}

// checkListed is for --cluster, with which etcdctl dials every URL that etcd lists. An adopted member may have any.
func checkListed(ctx context.Context, f *fleet.Fleet, args Arguments) error {
	if !args.isOn("cluster") && os.Getenv(variableOf("cluster")) == "" {
		return nil
	}
	for _, m := range listed(ctx, f, args) {
		if i := slices.IndexFunc(m.ClientURLs, bypassesProxy); i >= 0 {
			return problem.New(m.Name+" has the client URL "+m.ClientURLs[i]+", which would lead etcdctl to this machine",
				"name the members with --endpoints in place of --cluster, or take that URL out of its --advertise-client-urls")
		}
	}
	return nil
}

// listed asks where etcdctl will. If nobody answers there, etcdctl says so.
func listed(ctx context.Context, f *fleet.Fleet, args Arguments) []*observed.Peer {
	endpoints := args.values("endpoints")
	if len(endpoints) == 0 {
		endpoints = []string{anyMember}
	}
	for _, endpoint := range endpoints {
		if target, err := resolve(ctx, f, addressOf(endpoint)); err == nil {
			if members := f.Etcd.AskTarget(ctx, target).Members; members != nil {
				return members
			}
		}
	}
	return nil
}

// resolve gives the member that an address of etcdctl's stands for.
func resolve(ctx context.Context, f *fleet.Fleet, address string) (observed.Target, error) {
	if address == anyMember {
		return choose(ctx, f)
	}
	return targetAt(f.Cluster, address), nil
}

// targetAt is the member with that name or address, or else one that only the cluster lists.
func targetAt(c *spec.Cluster, address string) observed.Target {
	host, port := member.HostPort("https://" + address)
	for i, endpoint := range health.Endpoints(c) {
		if port == endpoint.Port && (host == endpoint.Host || host == c.Host(c.Members[i])) {
			return endpoint.Target
		}
	}
	return observed.Target{Host: host, Port: port}
}

// choose gives the first member to show that it serves, or else one that answers without a quorum. It never
// gives one of another cluster than the recorded one, such as a machine that a restore has left behind.
func choose(ctx context.Context, f *fleet.Fleet) (observed.Target, error) {
	recorded, err := f.Store.RecordedCluster()
	if err != nil {
		return observed.Target{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, f.Progress.Timeout/2)
	defer cancel()
	answers := make(chan health.Answer, len(f.Cluster.Members))
	for _, m := range f.Cluster.Members {
		go func() { answers <- f.Etcd.Ask(ctx, m.Name) }()
	}
	var running []observed.Target
	var errs []error
	for range f.Cluster.Members {
		switch a := <-answers; {
		case a.Status == nil:
			fault, _ := a.Fault()
			errs = append(errs, fmt.Errorf("%s: %s", a.Member, fault.Cause))
		case recorded.ID != 0 && a.Status.ClusterID != recorded.ID:
			errs = append(errs, fmt.Errorf("%s: runs in the cluster %s, and %s records %s; get the current lock file, or see `etcdgen status`",
				a.Member, a.Status.ClusterID, f.Store.LockPath(), recorded.ID))
		case a.Quorate:
			return a.Target, nil
		default:
			running = append(running, a.Target)
		}
	}
	if len(running) == 0 {
		return observed.Target{}, errors.Join(errs...)
	}
	return running[0], nil
}
