package maintenance

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/clusterlock"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// Pause keeps the agents from starting anything, and returns the lock as it is then.
func Pause(ctx context.Context, f *fleet.Fleet, report *health.Report) (clusterlock.State, error) {
	if err := report.CheckOneCluster(); err != nil {
		return clusterlock.State{}, err
	}
	if !f.Etcd.UsesLock() {
		return clusterlock.State{}, problem.New("no agent reboots or defragments the members of "+f.Cluster.Name,
			"a pause needs updates.strategy: lock, or maintenance.defrag: auto; to stop staggered reboots, "+
				"set updates.strategy to off")
	}
	err := f.Etcd.Send(ctx, report, "", func(ctx context.Context, client *clientv3.Client) error {
		return clusterlock.SetPause(ctx, client, fleet.Operator())
	})
	if err != nil {
		return clusterlock.State{}, err
	}
	return f.Etcd.ReadLock(ctx, report)
}

// AgentsHold is the hold that [Resume] frees, if there is one. A command's ends by itself.
func AgentsHold(lock clusterlock.State) *observed.LockHolder {
	if lock.Holder == nil || lock.Holder.Reason == observed.ForCommand {
		return nil
	}
	return lock.Holder
}

// MayBeAboutToStop reports whether freeing the hold could let a second member go down along with its holder.
func MayBeAboutToStop(holder observed.LockHolder, report *health.Report, now time.Time) bool {
	return report.Member(holder.Name).State == health.Voter && now.Sub(holder.Since) < 10*time.Minute
}

// Resume ends the pause, and frees the hold that the lock had when it was read.
func Resume(ctx context.Context, f *fleet.Fleet, report *health.Report, lock clusterlock.State) error {
	if err := report.CheckOneCluster(); err != nil {
		return err
	}
	return f.Etcd.Send(ctx, report, "", func(ctx context.Context, client *clientv3.Client) error {
		if AgentsHold(lock) != nil {
			if err := lock.Release(ctx, client); err != nil {
				return err
			}
		}
		return clusterlock.EndPause(ctx, client)
	})
}
