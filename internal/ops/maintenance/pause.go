package maintenance

import (
	"context"
	"slices"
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
	if !f.Etcd.HasMaintenance() {
		return clusterlock.State{}, problem.New("no agent reboots, defragments or repairs the members of "+f.Cluster.Name,
			"a pause needs updates.strategy: lock, or maintenance.defrag or repair: auto; to stop staggered reboots, "+
				"set updates.strategy to off")
	}
	err := f.Etcd.Send(ctx, report, "", func(ctx context.Context, client *clientv3.Client) error {
		return clusterlock.SetPause(ctx, client, fleet.Operator())
	})
	isAlarmed := len(report.Alarms) > 0
	if err != nil && !isAlarmed {
		return clusterlock.State{}, err
	}
	lock, readErr := f.Etcd.ReadLock(ctx, report)
	stored := observed.StoredPause{
		Pause:  observed.Pause{By: fleet.Operator(), Since: time.Now().UTC().Truncate(time.Second)},
		InEtcd: err == nil, Cluster: report.ClusterID,
	}
	if lock.Pause != nil {
		stored.Pause = *lock.Pause
	}
	// Each agent asks the others before it acts under an alarm, so one disk is enough.
	isStored := stored.InEtcd
	for _, m := range f.Machines.Reached() {
		if err := m.Session.WritePause(ctx, stored); err != nil {
			f.Progress.Logf("warning: %v", m.Wrap(err))
		} else if m.State.Agent.Running {
			isStored = true
		}
	}
	switch {
	case !isStored:
		return lock, problem.New("nothing was paused: etcd takes no writes under an alarm, and no machine with an agent has stored it",
			"see that ssh reaches a member")
	case isAlarmed:
		return lock, nil
	}
	return lock, readErr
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
	paused := slices.DeleteFunc(f.Machines.Reached(), func(m *fleet.Machine) bool { return m.State.Pause == nil })
	isInEtcd := func(m *fleet.Machine) bool { return m.State.Pause.InEtcd }
	if report.Alarmed(health.Corrupt) && (len(paused) == 0 || slices.ContainsFunc(paused, isInEtcd) || AgentsHold(lock) != nil) {
		return problem.New("etcd deletes no key while the alarm CORRUPT is raised, so nothing was changed",
			"run "+report.Hint("status")+" for the remedy, and resume after that")
	}
	// The disks first, or an agent would write the key again.
	err := fleet.Each(paused, func(m *fleet.Machine) error { return m.Session.RemovePause(ctx) })
	if err != nil || report.Alarmed(health.Corrupt) {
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
