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
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// PlanDefrag lists the members to defragment, the leader last.
func PlanDefrag(report *health.Report) ([]string, error) {
	if err := report.CheckOneCluster(); err != nil {
		return nil, err
	}
	if err := report.CheckDefrag(report.Serving()...); err != nil {
		return nil, err
	}
	var names []string
	for _, m := range report.Serving() {
		if !m.Leader {
			names = append(names, m.Name)
		}
	}
	if report.Leader != "" {
		names = append(names, report.Leader)
	}
	return names, nil
}

// History is what a defragmentation does with the keys' old revisions.
type History int

// The choices.
const (
	// DropIfFull keeps them, unless the cluster would then have no room for writes.
	DropIfFull History = iota
	Keep
	Drop
)

// For is Keep in place of DropIfFull for a cluster that takes writes. The user
// is asked about the result, so that history goes only after a question that said so.
func (h History) For(report *health.Report) History {
	if h == DropIfFull && !report.Alarmed(health.NoSpace) && !slices.ContainsFunc(report.Members, health.Member.IsAtQuota) {
		return Keep
	}
	return h
}

// Defrag defragments the members in that order, and clears NOSPACE. It takes the history that [History.For] gives.
func Defrag(ctx context.Context, f *fleet.Fleet, report *health.Report, names []string, history History) error {
	if err := f.Etcd.AwaitLock(ctx, names...); err != nil {
		return err
	}
	report, err := round(ctx, f, report, names, history == Drop)
	if err != nil {
		return err
	}
	if history == DropIfFull && slices.ContainsFunc(report.Serving(), health.Member.LacksRoom) {
		f.Progress.Logf("that leaves no room below the quota, so the keys' history is dropped")
		if names, err = PlanDefrag(report); err != nil {
			return err
		}
		if report, err = round(ctx, f, report, names, true); err != nil {
			return err
		}
	}
	if i := slices.IndexFunc(report.Members, health.Member.IsAtQuota); i >= 0 {
		full := report.Members[i]
		hint := "delete keys, or raise etcd.options.quota-backend-bytes and run " + report.Hint("apply") + "; then run " +
			report.Hint("defrag") + " again"
		if history == Keep {
			hint = "drop the history with " + report.Hint("defrag", "--compact")
		}
		return problem.New(fmt.Sprintf("%s still holds %s, and its quota is %s",
			full.Name, health.Size(full.DBSize), health.Size(full.Quota)), hint)
	}
	if !report.Quorum {
		return report.NoQuorum()
	}
	isNoSpace := func(alarm observed.Alarm) bool { return alarm.Kind == health.NoSpace }
	if report.Alarmed(health.NoSpace) && len(report.AlarmsToClear(isNoSpace)) == 0 {
		return problem.New("the alarm NOSPACE stays raised, since CORRUPT was raised meanwhile, and must go with it",
			"run "+report.Hint("status")+" for the remedy")
	}
	return f.Etcd.Disarm(ctx, report, isNoSpace)
}

// round defragments each member once, and returns the cluster as it is then.
func round(
	ctx context.Context, f *fleet.Fleet, report *health.Report, names []string, compactFirst bool,
) (*health.Report, error) {
	if compactFirst {
		if err := compact(ctx, f, report); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		if err := defragment(ctx, f, name); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return f.Etcd.ObserveSettled(ctx), nil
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
		if err := report.CheckDefrag(before); err != nil {
			return err
		}
		return f.Etcd.TransferLeadership(ctx, report, name)
	})
	if err != nil {
		return err
	}
	return f.Etcd.SendTo(ctx, before, f.Progress.Timeout, func(ctx context.Context, client *clientv3.Client) error {
		// clientv3's own methods would dial the member anew.
		member := pb.NewMaintenanceClient(client.ActiveConnection())
		if _, err := member.Defragment(ctx, &pb.DefragmentRequest{}); err != nil {
			return fmt.Errorf("cannot defragment: %w", err)
		}
		after, err := member.Status(ctx, &pb.StatusRequest{})
		if err == nil {
			f.Progress.Logf("%s: %s -> %s", name, health.Size(before.DBSize), health.Size(after.DbSize))
		}
		return err
	})
}
