// Package membership takes members out of a cluster, for good, for a repair, or to join again.
package membership

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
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
	return health.Member{}, problem.New(fmt.Sprintf("neither the cluster nor the file has a member %q", name),
		"there are "+strings.Join(names, ", "))
}

// CheckRemoval fails if the member may not be removed.
func CheckRemoval(report *health.Report, m health.Member) error {
	if err := report.CheckOneCluster(); err != nil {
		return err
	}
	return report.CheckRemoval(m.Name)
}

// Remove takes a member out of the cluster and, if its machine answers, disables etcd there.
func Remove(ctx context.Context, f *fleet.Fleet, leaving health.Member) error {
	if err := f.Etcd.AwaitLockToEvict(ctx, leaving.Name); err != nil {
		return err
	}
	machine, err := f.Machines.Get(leaving.Name)
	// An old member's machine is not etcdgen's to log in to.
	if !leaving.InFile && !leaving.Old {
		machine, err = f.Machines.OpenUnlisted(ctx, leaving)
	}
	// An unlisted member's old address may lead to a member that stays.
	hasItsURL := func(m *fleet.Machine) bool { return m.State.PeerURL() == leaving.PeerURL }
	isItsOwn := err == nil && (leaving.InFile ||
		hasItsURL(machine) && !slices.ContainsFunc(f.Machines.Reached(), hasItsURL))

	// A member with data stays out once it is removed, so a run that is cut off needs no
	// hold. One without would join again by itself, and is stopped first.
	stopFirst := isItsOwn && !machine.State.HasData
	if stopFirst {
		if err := retire(ctx, f.Progress, machine, member.HeldAsRemoved); err != nil {
			return machine.Wrap(err)
		}
	}
	if err := RemoveEntry(ctx, f, leaving); err != nil {
		return err
	}
	f.Progress.Logf("%s: is out of the cluster", leaving.Name)
	if isItsOwn && !stopFirst {
		if err := retire(ctx, f.Progress, machine, member.HeldAsRemoved); err != nil {
			return machine.Wrap(err)
		}
	}
	if isItsOwn {
		f.Progress.Logf("%s: etcd is disabled on its machine; its data is kept", leaving.Name)
	} else if leaving.Old {
		f.Progress.Logf("%s: its machine is left as it is; stop its etcd for good", leaving.Name)
	} else {
		f.Progress.Logf("%s: its machine was not reached, and is left as it is; if it ever comes back, stop its etcd, "+
			"which does not hear of the removal once its certificates are revoked", leaving.Name)
	}
	return f.Etcd.DisarmOrphans(ctx)
}

// retire disables and holds etcd on a machine. On a full disk it is enough that etcd has stopped.
func retire(ctx context.Context, progress fleet.Progress, m *fleet.Machine, why member.Hold) error {
	holdErr := m.Session.Retire(ctx, why)
	if err := m.Refresh(ctx); err != nil || holdErr != nil && m.State.Active {
		return errors.Join(holdErr, err)
	}
	if holdErr != nil {
		progress.Logf("warning: %s is stopped, but not on hold: %v", m.Name, holdErr)
	}
	return nil
}

// RemoveEntry takes a member out of the cluster, and leaves its machine as it is.
func RemoveEntry(ctx context.Context, f *fleet.Fleet, leaving health.Member) error {
	// etcd refuses until the voters have been connected for five seconds.
	return f.Progress.WaitAtMost(ctx, 2*fleet.SettleTime, func() error {
		report := f.Etcd.Observe(ctx)
		listed := report.Where(func(m health.Member) bool { return m.ID == leaving.ID && m.ID != 0 })
		if len(listed) == 0 && report.Quorum {
			return nil
		}
		if err := CheckRemoval(report, leaving); err != nil {
			return err
		}
		if err := f.Etcd.TransferLeadership(ctx, report, leaving.Name); err != nil {
			return err
		}
		err := f.Etcd.Send(ctx, report, leaving.Name, func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.MemberRemove(ctx, uint64(leaving.ID))
			return err
		})
		if err != nil && !errors.Is(err, rpctypes.ErrMemberNotFound) {
			return fmt.Errorf("cannot remove %s: %w", leaving.Name, err)
		}
		return nil
	})
}
