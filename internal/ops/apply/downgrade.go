package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

func (l *live) sendDowngrade(ctx context.Context, report *health.Report, action clientv3.DowngradeAction, series string) error {
	return l.fleet.Etcd.Send(ctx, report, "", func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.Downgrade(ctx, action, series)
		if errors.Is(err, rpctypes.ErrPermissionDenied) {
			return fleet.Permanent(problem.New(err.Error(), health.GrantRoot(spec.Admin)))
		}
		return err
	})
}

// startDowngrade goes by what each member says of its data, since etcd accepts the request even while one is down.
func (l *live) startDowngrade(ctx context.Context) error {
	f, want := l.fleet, l.fleet.Cluster.Etcd.Version
	if err := f.Etcd.AwaitLock(ctx, l.nodes[0].Name); err != nil {
		return err
	}
	// Just after an upgrade or a cancellation, etcd refuses until the cluster's version has risen.
	err := f.Progress.WaitAtMost(ctx, 2*fleet.SettleTime, func() error {
		report := l.Observe(ctx)
		if down := report.VotersDown(); len(down) > 0 {
			return problem.New(down[0].Name+" does not serve", report.BringBack(down[0]))
		} else if report.DowngradesTo(want) {
			return nil
		}
		if err := l.sendDowngrade(ctx, report, clientv3.DowngradeValidate, want.Series()); err != nil {
			return err
		}
		return l.sendDowngrade(ctx, report, clientv3.DowngradeEnable, want.Series())
	})
	if err != nil {
		return fmt.Errorf("cannot enable the downgrade: %w", err)
	}
	f.Progress.Logf("the downgrade to %s is enabled; waiting for the members' data", want.Series())
	return f.Progress.Wait(ctx, func() error {
		report := l.Observe(ctx)
		if late := report.Where(func(m health.Member) bool { return m.ID != 0 && m.StorageSeries != want.Minor }); len(late) > 0 {
			return problem.New(fmt.Sprintf("the data of %s is not ready for etcd %s, so no member was restarted", late[0].Name, want.Series()),
				"see "+report.Hint("status")+"; the next apply finishes the downgrade, or cancels it")
		} else if !report.Quorum {
			return report.NoQuorum()
		}
		return nil
	})
}

// endDowngrade is the same request whether or not the members are on the older series. If all are, etcd
// would end it by itself, but only at its next check.
func (l *live) endDowngrade(ctx context.Context, isFinished bool) error {
	f := l.fleet
	err := f.Progress.WaitAtMost(ctx, 2*fleet.SettleTime, func() error {
		err := l.sendDowngrade(ctx, l.Observe(ctx), clientv3.DowngradeCancel, "")
		if err != nil && !errors.Is(err, rpctypes.ErrNoInflightDowngrade) {
			return err
		}
		// etcd answers with success even if the request has failed.
		if report := l.Observe(ctx); report.Downgrade != nil {
			return errors.New(report.Downgrade.String())
		}
		return nil
	})
	switch {
	case err != nil:
		return fmt.Errorf("cannot end the downgrade: %w", err)
	case isFinished:
		f.Progress.Logf("the cluster is downgraded to %s", f.Cluster.Etcd.Version)
	default:
		f.Progress.Logf("the downgrade is cancelled")
	}
	return nil
}

// recordDowngrade comes after the last step of one. Until then the generation vouches for the newer series, so that a
// later run may go on. From then on it must not, or this file would undo an upgrade that a boot server brings.
func (l *live) recordDowngrade(ctx context.Context) {
	f, series := l.fleet, l.fleet.Cluster.Etcd.Version
	vouches := func(m *fleet.Machine) bool { return m.State.Generations.Newest.Series > series.Minor }
	if !f.Cluster.Etcd.VersionNamed || !slices.ContainsFunc(f.Machines.Reached(), vouches) {
		return
	}
	mayBeNewer := func(m health.Member) bool {
		release, _ := etcdconfig.ParseVersion(m.Version)
		return m.ID != 0 && release.Minor != series.Minor
	}
	if report := l.Observe(ctx); !report.Quorum || slices.ContainsFunc(report.Members, mayBeNewer) {
		return
	}
	if err := f.LowerSeries(ctx, series.Minor); err != nil {
		f.Progress.Logf("warning: cannot record that the downgrade is over: %s", problem.OneLine(err))
	}
}

// awaitUpload only watches. The agents take the snapshot by themselves, also after a run that was cut off.
func (l *live) awaitUpload(ctx context.Context) error {
	f, series := l.fleet, l.fleet.Cluster.Etcd.Version.Series()
	return f.Progress.Wait(ctx, func() error {
		cause := "it is still being uploaded, or no agent runs"
		for _, m := range f.Machines.Reached() {
			upload := m.Session.UploadStatus(ctx, f.Cluster.Agent.MetricsPort)
			if upload.Uploading && upload.SnapshotSeries == series {
				f.Progress.Logf("%s has a snapshot of %s", f.Cluster.Backups.To, series)
				return nil
			}
			cause = cmp.Or(upload.SnapshotError, upload.Error, cause)
		}
		return problem.New(fmt.Sprintf("the cluster is downgraded, but the store has no snapshot yet that etcd %s can restore: %s", series, cause),
			"the agents go on trying; `etcdgen backup verify` passes once there is one")
	})
}
