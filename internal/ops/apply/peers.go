package apply

import (
	"context"
	"slices"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// checkConnected fails while the member has no connection with a voter that serves.
func (m machine) checkConnected(ctx context.Context) error {
	report, active := m.fleet.Etcd.Observe(ctx), m.Session.ActivePeers(ctx, m.State)
	for _, peer := range report.Members {
		if peer.State == health.Voter && peer.ID != report.Member(m.Name).ID && !slices.Contains(active, uint64(peer.ID)) {
			return problem.New("has no connection with "+peer.Name+" at its new address",
				"check the routes, VLANs and firewalls between the two, and DNS on both")
		}
	}
	return nil
}
