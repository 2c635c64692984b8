package executor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// revoke goes on past a member that cannot take the list, since the others and the passwords should not wait for it.
func (e *executor) revoke(ctx context.Context, step planner.Step) error {
	if step.Kind == planner.RevokeMembers {
		if err := e.awaitFreed(ctx, step); err != nil {
			return err
		}
	}
	e.miss(e.cluster.Do(ctx, step, e.report))
	return ctx.Err()
}

// awaitFreed sees that the earlier steps have freed the certificates.
func (e *executor) awaitFreed(ctx context.Context, step planner.Step) error {
	if err := e.waitForStarted(ctx); err != nil {
		return err
	}
	if err := e.refreshAll(ctx); err != nil {
		return err
	}
	return e.progress.WaitAtMost(ctx, fleet.SettleTime, func() error {
		if err := e.observeQuorum(ctx); err != nil {
			return err
		}
		for _, entry := range step.Revokes {
			if !planner.MayRevoke(entry, e.nodes, e.report) {
				return problem.New(entry.String()+" was not revoked, since a member still needs its certificates",
					"see `etcdgen status`, and apply again")
			}
		}
		return nil
	})
}

// endConnections restarts the members that have run since before the list, since etcd checks only a handshake against it.
func (e *executor) endConnections(ctx context.Context, step planner.Step) error {
	return e.inTurn(e.membersOf(step), "has no connection from before the revocation", func(n *planner.Node) error {
		if err := e.machine(n).Refresh(ctx); err != nil || !n.State.Revocations.OutdatedConnections {
			return err
		}
		if err := e.restartAsItIs(ctx, n); err != nil {
			return fmt.Errorf("the connections that revoked certificates have open on it are not ended: %w", err)
		}
		return nil
	})
}

// checkRevocationsHold asks the machines, and fails unless each refuses all that is revoked.
func (e *executor) checkRevocationsHold(ctx context.Context) error {
	refused := e.plan.Access.Refused
	if len(refused) == 0 {
		return nil
	}
	return each(e.nodes.Reached(), func(n *planner.Node) error {
		if err := e.machine(n).Refresh(ctx); err != nil {
			return err
		}
		list := n.State.Revocations
		if planner.LacksRevocations(n.State, refused) || n.State.HasData && n.State.Active && (!list.Checked || list.OutdatedConnections) {
			return problem.New("may still serve certificates that were revoked", "see `etcdgen status`, and apply again")
		}
		return nil
	})
}

func (e *executor) setRoles(ctx context.Context, step planner.Step) error {
	err := e.waitForStarted(ctx)
	if err == nil && step.Kind != planner.SetRights {
		err = e.checkRevocationsHold(ctx)
	}
	if err == nil {
		err = e.waitForQuorum(ctx)
	}
	if err == nil {
		// Each attempt plans from what etcd has, so a request whose reply was lost does no harm.
		err = e.progress.WaitAtMost(ctx, 2*fleet.SettleTime, func() error {
			if err := e.observeQuorum(ctx); err != nil {
				return err
			}
			return e.cluster.Do(ctx, step, e.report)
		})
	}
	if err != nil {
		return fmt.Errorf("the clients' roles and permissions are not as the file has them yet: %w", err)
	}
	e.restarted = nil
	if len(step.Withheld) > 0 {
		e.progress.Logf("etcd's users and roles are set, but for the new permissions of %s", strings.Join(step.Withheld, ", "))
	} else {
		e.progress.Logf("etcd's users and roles are as the file has them")
	}
	return nil
}

// endWatches restarts the members that have any, since etcd checks a watch only when it begins.
func (e *executor) endWatches(ctx context.Context, step planner.Step) error {
	return e.inTurn(e.membersOf(step), "has no watch from before", func(n *planner.Node) error {
		m := e.machine(n)
		err := m.Refresh(ctx)
		if err == nil && n.State.Active && n.State.HasData && !slices.Contains(e.restarted, n) && !m.Is(ctx, HasNoWatches) {
			err = e.restartAsItIs(ctx, n)
		}
		if err != nil {
			return fmt.Errorf("the new permissions hold, but not yet for the watches that are open on it: %w", err)
		}
		return e.progress.WaitAtMost(ctx, fleet.SettleTime, func() error {
			return e.cluster.Do(ctx, planner.Step{Kind: step.Kind, Members: []string{n.Name}}, e.report)
		})
	})
}
