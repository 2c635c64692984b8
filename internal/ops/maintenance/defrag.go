// Package maintenance gives a cluster's unused space back, clears its alarms, and pauses its agents.
package maintenance

import (
	"context"
	"errors"
	"fmt"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// PlanDefrag lists the members to defragment, the leader last.
func PlanDefrag(report *health.Report) ([]string, error) {
	if err := report.CheckOneCluster(); err != nil {
		return nil, err
	}
	if !report.Quorum {
		return nil, report.NoQuorum()
	}
	if report.Alarmed(health.Corrupt) {
		return nil, problem.New("etcd compacts nothing while the alarm CORRUPT is raised",
			"run "+report.Hint("status")+" for the remedy")
	}
	var names []string
	for _, m := range report.Serving() {
		if err := mayBlock(report, m.Name); err != nil {
			return nil, err
		}
		if !m.Leader {
			names = append(names, m.Name)
		}
	}
	if report.Leader != "" {
		names = append(names, report.Leader)
	}
	return names, nil
}

// mayBlock is the safety check: a member serves nothing while it is defragmented. Under
// NOSPACE there are no writes to hold up, and this is what brings them back.
func mayBlock(report *health.Report, name string) error {
	if report.Quorum && report.Alarmed(health.NoSpace) {
		return nil
	}
	return report.CheckBriefStop(name)
}

// Defrag defragments the members in that order, and clears NOSPACE. Unless it is to
// keep the history, it compacts first.
func Defrag(ctx context.Context, f *fleet.Fleet, report *health.Report, names []string, keepHistory bool) error {
	if err := f.Etcd.AwaitLock(ctx, names...); err != nil {
		return err
	}
	if !keepHistory {
		if err := compact(ctx, f, report); err != nil {
			return err
		}
	}
	for _, name := range names {
		if err := defragment(ctx, f, name); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	report = f.Etcd.ObserveSettled(ctx)
	if i := slices.IndexFunc(report.Members, health.Member.IsAtQuota); i >= 0 {
		full := report.Members[i]
		hint := "delete keys, or raise etcd.options.quota-backend-bytes and run " + report.Hint("apply") + "; then run " +
			report.Hint("defrag") + " again"
		if keepHistory {
			hint = "drop the history with " + report.Hint("defrag")
		}
		return problem.New(fmt.Sprintf("%s still holds %s, and its quota is %s",
			full.Name, health.Size(full.DBSize), health.Size(full.Quota)), hint)
	}
	if !report.Quorum {
		return report.NoQuorum()
	}
	return f.Etcd.Disarm(ctx, report, func(alarm health.Alarm) bool { return alarm.Kind == health.NoSpace })
}

// compact asks every member, since each replies only when its own old revisions are gone.
func compact(ctx context.Context, f *fleet.Fleet, report *health.Report) error {
	revision := report.Serving()[0].Revision
	for _, m := range report.Serving() {
		err := f.Etcd.SendTo(ctx, m, f.Progress.Timeout, func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.Compact(ctx, revision, clientv3.WithCompactPhysical())
			return err
		})
		if err != nil && !errors.Is(err, rpctypes.ErrCompacted) {
			return fmt.Errorf("%s: cannot compact: %w", m.Name, err)
		}
	}
	f.Progress.Logf("compacted to revision %d", revision)
	return nil
}

func defragment(ctx context.Context, f *fleet.Fleet, name string) error {
	var before health.Member
	err := f.Progress.WaitAtMost(ctx, fleet.SettleTime, func() error {
		report := f.Etcd.Observe(ctx)
		if before = report.Member(name); before.State != health.Voter {
			return errors.New("no longer serves: " + report.FaultOf(name).Cause)
		}
		if err := mayBlock(report, name); err != nil {
			return err
		}
		return f.Etcd.TransferLeadership(ctx, report, name)
	})
	if err != nil {
		return err
	}
	return f.Etcd.SendTo(ctx, before, f.Progress.Timeout, func(ctx context.Context, client *clientv3.Client) error {
		after, err := defragmentAndMeasure(ctx, client)
		if err == nil {
			f.Progress.Logf("%s: %s -> %s", name, health.Size(before.DBSize), health.Size(after))
		}
		return err
	})
}

// defragmentAndMeasure does without clientv3's methods, which would dial the member anew.
func defragmentAndMeasure(ctx context.Context, client *clientv3.Client) (size int64, err error) {
	member := pb.NewMaintenanceClient(client.ActiveConnection())
	if _, err := member.Defragment(ctx, &pb.DefragmentRequest{}); err != nil {
		return 0, fmt.Errorf("cannot defragment: %w", err)
	}
	status, err := member.Status(ctx, &pb.StatusRequest{})
	return status.GetDbSize(), err
}
