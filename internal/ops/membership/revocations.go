package membership

import (
	"context"
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// shareRevocations gives the targets what was revoked while they were out of the cluster.
func (r *Reset) shareRevocations(ctx context.Context) error {
	f, revoked := r.fleet, r.fleet.Revoked()
	list, err := f.Secrets.RevocationList(revoked)
	if err != nil {
		return err
	}
	return fleet.Each(r.targets, func(m *fleet.Machine) error {
		if m.State.Revocations.Listed.HasAll(revoked) {
			return nil
		}
		if err := m.Session.InstallRevocationList(ctx, list); err != nil {
			return fmt.Errorf("cannot install the revocation list: %w", err)
		}
		return nil
	})
}

// checkRevocations is for a target that was out of the cluster when the others began to check a list.
func (r *Reset) checkRevocations(ctx context.Context) error {
	refuses := func(m *fleet.Machine) bool { return m.State.Revocations.Checked && len(m.State.Revocations.Listed) > 0 }
	if !slices.ContainsFunc(r.fleet.Machines.Reached(), refuses) {
		return nil
	}
	return fleet.Each(r.targets, func(m *fleet.Machine) error {
		if err := m.Refresh(ctx); err != nil || refuses(m) {
			return err
		}
		return problem.New("has joined, but accepts revoked certificates", "run "+r.report.Hint("apply"))
	})
}
