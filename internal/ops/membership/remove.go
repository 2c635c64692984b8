// Package membership takes members out of a cluster, for good or to join again.
package membership

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// Find looks for a member of the cluster or of the file, by name or by ID.
func Find(report *health.Report, name string) (health.Member, error) {
	var names []string
	for _, m := range report.Members {
		if strings.EqualFold(m.Name, name) || m.ID != 0 && strings.EqualFold(m.ID.String(), name) {
			return m, nil
		}
		names = append(names, m.Name)
	}
	if !report.Quorum {
		return health.Member{}, report.NoQuorum()
	}
	return health.Member{}, problem.New(fmt.Sprintf("neither the cluster nor the file has a member %q", name), "there are "+strings.Join(names, ", "))
}

// CheckRemoval fails if the member may not be removed.
func CheckRemoval(report *health.Report, m health.Member) error {
	if err := report.CheckWhole(); err != nil {
		return err
	}
	return report.CheckRemoval(m.Name)
}

// Remove takes a member out of the cluster and, if its machine answers, disables etcd there.
func Remove(ctx context.Context, f *fleet.Fleet, member health.Member) error {
	machine := f.Machine(member.Name)
	if machine == nil {
		if machine = f.Visit(ctx, member); machine.Reached() {
			defer machine.Close()
		}
	}
	// A stray's old address may lead to a member that stays.
	isItsOwn := machine.Reached() && (member.InFile || machine.State.PeerURL() == member.PeerURL &&
		!slices.ContainsFunc(f.Reached(), func(m *fleet.Machine) bool { return m.State.PeerURL() == member.PeerURL }))

	// First, so that a run that is cut off leaves no machine that comes back by itself.
	if isItsOwn {
		if err := machine.Hold(ctx, remote.HeldAsRemoved); err != nil {
			f.Say("%s: %v", member.Name, err)
		}
	}
	if err := removeEntry(ctx, f, member); err != nil {
		if isItsOwn && machine.State.Hold == "" {
			err = errors.Join(err, machine.LiftHold(ctx))
		}
		return err
	}
	f.Say("%s: is out of the cluster", member.Name)
	if !isItsOwn {
		f.Say("%s: its machine was not reached, and is left as it is", member.Name)
	} else if err := machine.Disable(ctx); err != nil {
		return machine.Blame(err)
	} else {
		f.Say("%s: etcd is disabled on its machine; its data is kept", member.Name)
	}
	return f.DisarmOrphans(ctx)
}

func removeEntry(ctx context.Context, f *fleet.Fleet, member health.Member) error {
	// etcd refuses until the voters have been connected for five seconds.
	return f.AwaitWithin(ctx, 2*fleet.SettleTime, func() error {
		report := f.Observe(ctx)
		listed := report.Where(func(m health.Member) bool { return m.ID == member.ID && m.ID != 0 })
		if len(listed) == 0 && report.Quorum {
			return nil
		}
		if err := CheckRemoval(report, member); err != nil {
			return err
		}
		if err := f.HandOver(ctx, report, member.Name); err != nil {
			return err
		}
		err := f.Request(ctx, report, member.Name, func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.MemberRemove(ctx, uint64(member.ID))
			return err
		})
		if err != nil && !errors.Is(err, rpctypes.ErrMemberNotFound) {
			return fmt.Errorf("cannot remove %s: %w", member.Name, err)
		}
		return nil
	})
}
