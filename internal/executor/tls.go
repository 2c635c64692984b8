package executor

import (
	"context"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// trustCA restarts one member at a time with a wider bundle. The members' own view,
// over SSH, takes the place of the usual health check.
func (e *executor) trustCA(ctx context.Context, step planner.Step) error {
	err := e.inTurn(e.membersOf(step), "trusts the current CA", func(n *planner.Node) error { return e.widenTrust(ctx, n) })
	if err == nil {
		e.report = e.cluster.Observe(ctx)
	}
	return err
}

func (e *executor) widenTrust(ctx context.Context, n *planner.Node) error {
	m, u := e.machine(n), n.UpdateWith(n.WidenedBundle())
	served := m.Is(ctx, Serves)
	if served {
		if err := m.Await(ctx, IsSpare); err != nil {
			return err
		}
	}
	restart := func(changed member.ChangedFiles) error {
		e.progress.Logf("%s: restarting", n.Name)
		if err := m.Restart(ctx, changed); err != nil {
			return notRestarted{err}
		} else if !served {
			return nil
		}
		return m.Await(ctx, Serves)
	}
	u.Changed = append(u.Changed, n.Requirements(n.State.Pending)...)
	err := m.Install(ctx, u)
	if err == nil {
		err = restart(nil)
	}
	if err != nil {
		return e.rollBack(ctx, n, rollback{before: n.State, restart: true, restartBy: restart}, err)
	}
	// An earlier run's network is left to the member's update, since the peers have to be ready for it.
	return e.commit(ctx, n, !u.Files.Unfinished && !u.SwitchesNetwork())
}

func (e *executor) deliverCertificates(ctx context.Context, step planner.Step) error {
	members := e.membersOf(step)
	if err := e.atOnce(members, "has its new certificates", func(n *planner.Node) error { return e.installCertificates(ctx, n) }); err != nil {
		return err
	}
	for _, n := range members.Where(func(n *planner.Node) bool { return n.State.Active && !n.IsHeld() }) {
		e.waitLater(n)
	}
	// They may be all that the cluster lacked. If not, the next steps see no quorum.
	_ = e.waitForQuorum(ctx)
	return nil
}

// installCertificates rolls back if the member served before, and does not accept its new certificates.
func (e *executor) installCertificates(ctx context.Context, n *planner.Node) error {
	m, undo := e.machine(n), rollback{before: n.State}
	served := n.ServesUnseen && m.Is(ctx, Serves)
	err := m.Install(ctx, n.UpdateWith(n.LeafFiles()...))
	if err == nil && served {
		err = e.checkNewCertificates(ctx, n)
	}
	if err != nil {
		return e.rollBack(ctx, n, undo, err)
	}
	return e.commit(ctx, n, len(undo.before.Pending)+len(undo.before.PendingUnits) == 0)
}

// checkNewCertificates has the member's etcd judge its new peer certificate, by its
// own clock and the CAs that it has loaded. Open connections would hide a fault.
func (e *executor) checkNewCertificates(ctx context.Context, n *planner.Node) error {
	return e.progress.WaitAtMost(ctx, fleet.SettleTime, func() error {
		if e.machine(n).Is(ctx, Serves) {
			return nil
		}
		return problem.New("etcd does not serve with its new certificates",
			"compare its clock with this machine's, and see `etcdgen certs list`")
	})
}
