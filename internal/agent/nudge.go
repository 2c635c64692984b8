package agent

import (
	"context"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdgen/etcdgen/internal/health"
)

// applyGap is how many entries etcd may have left to apply before it refuses writes.
const applyGap = 5000

// nudge adds a log entry for a member that refuses writes. etcd counts a snapshot as
// applied only with the next entry, which never comes if no other member is written to.
func (a *agent) nudge(ctx context.Context, self health.Answer) {
	if !self.Quorate || self.Status.RaftIndex <= self.Status.RaftAppliedIndex+applyGap {
		return
	}
	// What fails is tried again in the next round.
	v, err := a.survey(ctx)
	if err != nil {
		return
	}
	defer v.close()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for _, m := range slices.DeleteFunc(v.Serving(), func(m health.Member) bool { return m.Name == self.Member }) {
		if client, err := v.observer.Client(m.Target); err == nil {
			// Listing the alarms changes nothing, and works under either.
			if _, err := pb.NewMaintenanceClient(client.ActiveConnection()).Alarm(ctx, &pb.AlarmRequest{}); err == nil {
				return
			}
		}
	}
}
