package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// revoke records the entries as revoked, and gives each of the machines that lacks it the whole list.
// It returns apart what members could not record.
func (r *Records) revoke(
	ctx context.Context, f *fleet.Fleet, entries credentials.Record, machines []*fleet.Machine,
) (unrecorded, err error) {
	if err := r.Access.revoke(entries); err != nil {
		return nil, err
	}
	unrecorded = r.recordCredentials(ctx, f)
	list, err := f.Secrets.RevocationList(r.Access.Refused)
	if err != nil {
		return unrecorded, err
	}
	return unrecorded, fleet.Each(machines, func(m *fleet.Machine) error {
		if !lacksRevocations(m.State, r.Access.Refused) {
			return nil
		}
		if err := m.Session.InstallRevocationList(ctx, list); err != nil {
			return fmt.Errorf("cannot install the revocation list: %w", err)
		}
		return m.Refresh(ctx)
	})
}

// revoke goes on past a member that cannot take the list, since the others and the passwords should not wait for it.
func (e *executor) revoke(ctx context.Context, step Step) error {
	machines := slices.DeleteFunc(e.machines.WithUnlisted(), func(m *fleet.Machine) bool {
		return e.nodes.named(m.Name) == nil && step.Kind == RevokeMembers && !slices.Contains(step.Members, m.Name)
	})
	unrecorded, err := e.records.revoke(ctx, e.fleet, step.Revokes, machines)
	e.miss(unrecorded, err)
	for _, m := range machines {
		if n := e.nodes.named(m.Name); n != nil {
			n.State.Revocations = m.State.Revocations
		}
		switch list := m.State.Revocations; {
		case !slices.Contains(step.Members, m.Name), !list.Listed.HasAll(e.records.Access.Refused):
		case list.Checked && m.State.HasData:
			e.progress.Logf("%s: refuses new connections with the revoked certificates", m.Name)
		default:
			e.progress.Logf("%s: has the revocation list, and checks it from its next start", m.Name)
		}
	}
	return ctx.Err()
}

// revokeMembers first sees that the earlier steps have freed the certificates.
func (e *executor) revokeMembers(ctx context.Context, step Step) error {
	if err := e.waitForStarted(ctx); err != nil {
		return err
	}
	if err := e.nodes.refresh(ctx, e.machines); err != nil {
		return err
	}
	err := e.progress.WaitAtMost(ctx, fleet.SettleTime, func() error {
		if err := e.observeQuorum(ctx); err != nil {
			return err
		}
		for _, entry := range step.Revokes {
			if !mayRevoke(entry, e.nodes, e.report) {
				return problem.New(entry.String()+" was not revoked, since a member still needs its certificates",
					"see `etcdgen status`, and apply again")
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return e.revoke(ctx, step)
}

// inTurn does something that may restart a member to one at a time, the leader last.
func (e *executor) inTurn(step Step, outcome string, do func(*Node, *fleet.Machine) error) error {
	names := slices.Clone(step.Members)
	if i := slices.Index(names, e.report.Leader); i >= 0 {
		names = append(slices.Delete(names, i, i+1), e.report.Leader)
	}
	for _, name := range names {
		if err := e.onEach(Step{Members: []string{name}}, outcome, do); err != nil {
			return err
		}
	}
	return nil
}

// restartAsItIs is for what only a restart ends.
func (e *executor) restartAsItIs(ctx context.Context, n *Node, m *fleet.Machine) error {
	if !e.report.Quorum {
		if err := e.waitUntilSafeToRestart(ctx, n, m); err != nil {
			return err
		}
	}
	if err := e.prepareRestart(ctx, n, m, Update{Restart: Restart}); err != nil {
		return err
	}
	return e.restart(ctx, n, m, nil, "")
}

// endConnections restarts the members that have run since before the list, since etcd checks only a handshake against it.
func (e *executor) endConnections(ctx context.Context, step Step) error {
	return e.inTurn(step, "has no connection from before the revocation", func(n *Node, m *fleet.Machine) error {
		if err := n.refresh(ctx, m); err != nil || !n.State.Revocations.OutdatedConnections {
			return err
		}
		if err := e.restartAsItIs(ctx, n, m); err != nil {
			return fmt.Errorf("the connections that revoked certificates have open on it are not ended: %w", err)
		}
		return nil
	})
}

// checkRevocationsHold asks the machines, and fails unless each refuses all that is revoked.
func (e *executor) checkRevocationsHold(ctx context.Context, nodes Nodes) error {
	refused := e.records.Access.Refused
	if len(refused) == 0 {
		return nil
	}
	return fleet.Each(e.machines.Reached(), func(m *fleet.Machine) error {
		if nodes.named(m.Name) == nil {
			return nil
		}
		if err := m.Refresh(ctx); err != nil {
			return err
		}
		list := m.State.Revocations
		if lacksRevocations(m.State, refused) || m.State.HasData && m.State.Active && (!list.Checked || list.OutdatedConnections) {
			return problem.New("may still serve certificates that were revoked", "see `etcdgen status`, and apply again")
		}
		return nil
	})
}
