package restore

import (
	"context"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
)

// addMachinesMembers adds to a report without a quorum the members that only the machines list. The file may
// be older or shorter than the cluster, and those members may be a quorum that goes on serving the old data.
func addMachinesMembers(ctx context.Context, f *fleet.Fleet, report *health.Report, record credentials.Record) {
	if report.Quorum {
		return
	}
	machines := f.Machines.Reached()
	add := func(name, url string) {
		isKnown := slices.ContainsFunc(report.Members, func(m health.Member) bool { return m.Name == name || m.PeerURL == url })
		isRenamed := slices.ContainsFunc(machines, func(m *fleet.Machine) bool { return m.State.Name() == name })
		// A member is revoked only once it is out of the cluster.
		own := record.Where(func(e credentials.Entry) bool { return e.Member == name })
		isOut := len(own) > 0 && !slices.ContainsFunc(own, func(e credentials.Entry) bool { return e.State != credentials.Revoked })
		if name != "" && !isKnown && !isRenamed && !isOut {
			report.Members = append(report.Members, health.Member{Name: name, PeerURL: url})
		}
	}
	for _, m := range machines {
		for entry := range strings.SplitSeq(m.State.Cluster[member.MembersVar], ",") {
			name, url, _ := strings.Cut(entry, "=")
			add(name, url)
		}
		if m.State.HasData && m.State.Active && !report.Member(m.Name).Answered {
			for _, peer := range m.Session.Peers(ctx, m.State) {
				add(peer.Name, strings.Join(peer.PeerURLs, ","))
			}
		}
	}
}
