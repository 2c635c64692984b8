package maintenance

import (
	"context"
	"errors"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// Tidy follows an apply. It removes old images, and does an agent's work on the data
// that was set aside where no agent runs. What fails is only reported, and left for the next.
func Tidy(ctx context.Context, f *fleet.Fleet) {
	deletesData := f.Cluster.Agent == nil && mayDeleteData(ctx, f.Etcd)
	err := fleet.Each(f.Machines.Reached(), func(m *fleet.Machine) error {
		images, err := m.Session.RemoveOldImages(ctx)
		for _, image := range images {
			f.Progress.Logf("%s: removed the unused image %s", m.Name, image)
		}
		if !deletesData {
			return err
		}
		dirs, dataErr := m.Session.DeleteOldData(ctx)
		for _, dir := range dirs {
			f.Progress.Logf("%s: deleted %s, which was set aside over %d days ago", m.Name, dir, member.DaysToKeep)
		}
		return errors.Join(err, dataErr)
	})
	if err != nil {
		f.Progress.Logf("warning: cannot remove old files: %s", problem.OneLine(err))
	}
}

// mayDeleteData compares the hashes where status does.
func mayDeleteData(ctx context.Context, etcd *fleet.Etcd) bool {
	report := etcd.Observe(ctx)
	mayBePaused := func() bool {
		lock, err := etcd.ReadLock(ctx, report)
		return err != nil || lock.Pause != nil
	}
	differs := func() bool {
		if report.IsLarge() {
			return false
		}
		differing, _ := etcd.CompareHashes(ctx, report) // then no difference is known
		return len(differing) > 0
	}
	return health.MayDeleteOldData(mayBePaused, func() bool { return report.Healthy }, differs)
}

// ReadActions gives the logs of the agents whose machines were reached.
func ReadActions(ctx context.Context, f *fleet.Fleet) (logs []member.ActionLog) {
	for _, m := range f.Machines.Reached() {
		log, err := m.Session.ReadActions(ctx)
		if err != nil {
			f.Progress.Logf("warning: %v", m.Wrap(err))
		}
		logs = append(logs, log)
	}
	return logs
}
