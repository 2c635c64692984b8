package agent

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
)

// nudge adds a log entry for an etcd that does not serve yet. etcd counts a snapshot as applied only with the next
// entry, and cannot finish its start while it seems 5,000 behind. On an idle cluster it would wait for good.
func nudge(ctx context.Context, self health.Answer) {
	if self.Status != nil || !exists(member.EtcdData) || exists(member.HoldFile) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	observer, _, err := newObserver()
	if err != nil {
		return
	}
	defer observer.Close()
	all := endpoints()
	for _, other := range all[:len(all)-1] {
		if client, err := observer.Client(other.Target); err == nil {
			asking, cancel := context.WithTimeout(ctx, notesTimeout)
			// Listing the alarms changes nothing, and works under either.
			_, err := pb.NewMaintenanceClient(client.ActiveConnection()).Alarm(asking, &pb.AlarmRequest{})
			if cancel(); err == nil {
				return
			}
		}
	}
}
