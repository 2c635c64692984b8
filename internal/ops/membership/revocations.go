package membership

import (
	"context"
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// shareRevocations gives the targets what was revoked while they were out of the cluster.
func shareRevocations(ctx context.Context, f *fleet.Fleet, targets ...*fleet.Machine) error {
	revoked := f.Revoked()
	list, err := f.Secrets.RevocationList(revoked)
	if err != nil {
		return err
	}
	return fleet.Each(targets, func(m *fleet.Machine) error {
		if !planner.LacksRevocations(m.State, revoked) {
			return nil
		}
		if err := m.Session.InstallRevocationList(ctx, list); err != nil {
			return fmt.Errorf("cannot install the revocation list: %w", err)
		}
		return nil
	})
}

// checkRevocations is for a target that was out of the cluster when the others began to check a list.
func checkRevocations(ctx context.Context, f *fleet.Fleet, report *health.Report, targets ...*fleet.Machine) error {
	refuses := func(m *fleet.Machine) bool { return m.State.Revocations.Checked && len(m.State.Revocations.Listed) > 0 }
	if !slices.ContainsFunc(f.Machines.Reached(), refuses) {
		return nil
	}
	return fleet.Each(targets, func(m *fleet.Machine) error {
		if err := m.Refresh(ctx); err != nil || refuses(m) {
			return err
		}
		return problem.New("serves, but accepts revoked certificates", "run "+report.Hint("apply"))
	})
}
