package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// A rollback is what it takes to undo an update.
type rollback struct {
	before observed.State
	// restart is true if etcd may be running on the new files.
	restart bool
	// served is true if etcd answered before a change to the user's Butane, whose units may have stopped it.
	served bool
}

// rollBack restores the member's earlier files after a failure, and says how that went.
func (e *executor) rollBack(ctx context.Context, n *Node, m *fleet.Machine, undo rollback, cause error) error {
	if series, upgraded := e.hasOutgrown(ctx, n, undo.before); upgraded {
		return fmt.Errorf("%w\n%w", cause, problem.New(
			"was not rolled back, because the data is of etcd "+series.Series()+" and its earlier etcd cannot read that",
			"see `etcdgen status`, fix the cause, and apply again"))
	}
	if err := e.undo(ctx, n, m, undo); err != nil {
		return fmt.Errorf("%w\nrolling back failed too: %w", cause,
			problem.New(err.Error(), "see `etcdgen status`, fix the cause, and apply again"))
	}
	return fmt.Errorf("%w\nit has its earlier files again, and the run stopped there", cause)
}

// hasOutgrown reports whether the cluster's data is of a newer series than the member's earlier image.
func (e *executor) hasOutgrown(ctx context.Context, n *Node, before observed.State) (etcdconfig.Version, bool) {
	earlier := cmp.Or(taggedVersion(before.Earlier[member.ImageVar]), n.Running) // an image may have only a digest
	if earlier.Minor == 0 || !before.HasData || earlier.Minor == n.Cluster.Etcd.Version.Minor {
		return etcdconfig.Version{}, false
	}
	for _, m := range e.machines.Reached() {
		// A machine that cannot tell is no reason to keep files that failed.
		if series, _ := m.Session.DataSeries(ctx); series.Minor > earlier.Minor {
			return series, true
		}
	}
	return etcdconfig.Version{}, false
}

func (e *executor) undo(ctx context.Context, n *Node, m *fleet.Machine, undo rollback) error {
	if err := n.refresh(ctx, m); err != nil {
		return err
	}
	changed := n.requirements(n.State.Pending)
	pending := len(changed)+len(n.State.PendingUnits) > 0
	if pending {
		e.progress.Logf("%s: rolling back to its earlier files", n.Name)
		if err := errors.Join(m.Session.RollBack(ctx), m.Session.Activate(ctx, changed), m.Refresh(ctx)); err != nil {
			return err
		}
		undo.restart = undo.restart || undo.served && !m.Session.Serves(ctx, m.State)
	}
	if err := e.undoHosts(ctx, n, undo.before.Address()); err != nil {
		return err
	}
	var peerURL string
	if n.changesPeerURL() {
		peerURL = undo.before.EarlierPeerURL()
	}
	if peerURL != "" && e.report.Quorum && e.observeQuorum(ctx) == nil {
		if err := e.updatePeerURL(ctx, n.Name, peerURL); err != nil {
			return err
		}
	}
	if !undo.restart || !pending {
		return m.Session.Commit(ctx)
	}
	// It may serve on the files in doubt, and then the others must be able to do without it.
	if _, down := e.etcd.Ask(ctx, n.Name).Fault(); !down {
		if err := e.waitUntilSafeToRestart(ctx, n, m); err != nil {
			return err
		}
	}
	// The earlier files are in place, whether or not etcd comes back on them.
	return errors.Join(e.restart(ctx, n, m, changed, peerURL), m.Session.Commit(ctx))
}
