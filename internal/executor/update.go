package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// update carries out one member's update, or rolls it back. It goes by the member as it was
// last read, which differs from the step that was shown at most in what others have appended to its files.
func (e *executor) update(ctx context.Context, n *planner.Node) error {
	m, u := e.machine(n), n.Update(e.report)
	// An earlier run may have restarted it on the files that are now in doubt.
	undo := rollback{before: n.State, isUpdate: true, restart: u.Files.Unfinished || u.Restart == planner.Restart && len(u.Resumed) > 0}
	undo.served = u.ChangesUsersFiles() && e.report.Quorum && e.report.Member(n.Name).Answered
	// A restart puts certificates to the test by itself.
	testsCertificates := u.Restart != planner.Restart && u.ChangesCertificates() && n.State.HasData &&
		n.State.Active && m.Is(ctx, Serves)

	err := m.Install(ctx, u)
	if err == nil {
		err = m.Refresh(ctx)
	}
	if err == nil && undo.served && u.Restart != planner.Restart {
		if err = m.Await(ctx, Answers); err != nil {
			err = fmt.Errorf("no longer serves with the new Butane: %w", err)
		}
	}
	if err == nil && testsCertificates {
		err = e.checkNewCertificates(ctx, n)
	}
	restarts := u.Restart == planner.Restart || u.SwitchesNetwork() || u.Restart == planner.RestartIfAddressChanges && n.HasNewListenAddresses()
	if err == nil && restarts {
		if err = e.prepareRestart(ctx, n, u); err == nil {
			undo.restart = true
			err = e.restartUpdated(ctx, n, u)
		}
	}
	if err != nil {
		return errors.Join(e.rollBack(ctx, n, undo, err), e.unfinishedDowngrade())
	}
	return e.commit(ctx, n, !u.Files.Unfinished)
}

func (e *executor) unfinishedDowngrade() error {
	if e.report.Downgrade == nil {
		return nil
	}
	return problem.New(e.report.Downgrade.String(), "apply again to finish it, or with the earlier etcd.version to cancel it")
}

// commit ends an update that has been seen to work, if it leaves nothing of an earlier run unfinished.
func (e *executor) commit(ctx context.Context, n *planner.Node, isFinished bool) error {
	if isFinished {
		if err := e.machine(n).Commit(ctx); err != nil {
			return err
		}
	}
	return e.machine(n).Refresh(ctx)
}

// writeAlone puts in place files that need no restart, outside the member's update. It goes by the
// member as it was last read, and leaves it to a caller with more to do to read it again.
func (e *executor) writeAlone(ctx context.Context, n *planner.Node, files ...butane.File) error {
	isFinished := !hasPending(n)
	switch err := e.machine(n).Install(ctx, n.UpdateWith(files...)); {
	case !isFinished:
		return err
	case err != nil:
		return e.rollBack(ctx, n, rollback{before: n.State}, err)
	}
	return e.machine(n).Commit(ctx)
}

// A rollback is what it takes to undo an update.
type rollback struct {
	before observed.State
	// restart is true if etcd may be running on the new files.
	restart bool
	// restartBy takes the place of the usual restart, where the cluster cannot be asked.
	restartBy func(member.ChangedFiles) error
	// served is true if etcd answered before a change to the user's Butane, whose units may have stopped it.
	served bool
	// isUpdate is true in a member's own step, where etcd restarts if something else has started it on the new files.
	isUpdate bool
}

// rollBack restores the member's earlier files after a failure, and says how that went.
func (e *executor) rollBack(ctx context.Context, n *planner.Node, undo rollback, cause error) error {
	if series, upgraded := e.hasOutgrown(ctx, n, undo.before); upgraded {
		return fmt.Errorf("%w\n%w", cause, problem.New(
			"was not rolled back, because the data is of etcd "+series.Series()+" and its earlier etcd cannot read that",
			"see `etcdgen status`, fix the cause, and apply again"))
	}
	if err := e.undo(ctx, n, undo); err != nil {
		return fmt.Errorf("%w\nrolling back failed too: %w", cause,
			problem.New(err.Error(), "see `etcdgen status`, fix the cause, and apply again"))
	}
	return fmt.Errorf("%w\nit has its earlier files again, and the run stopped there", cause)
}

// hasOutgrown reports whether the cluster's data is of a newer series than the member's earlier image.
func (e *executor) hasOutgrown(ctx context.Context, n *planner.Node, before observed.State) (etcdconfig.Version, bool) {
	earlier := cmp.Or(planner.TaggedVersion(before.Earlier[member.ImageVar]), n.Running) // an image may have only a digest
	if earlier.Minor == 0 || !before.HasData || earlier.Minor == n.Cluster.Etcd.Version.Minor {
		return etcdconfig.Version{}, false
	}
	for _, other := range e.nodes.Reached() {
		// A machine that cannot tell is no reason to keep files that failed.
		if series := e.machine(other).DataSeries(ctx); series.Minor > earlier.Minor {
			return series, true
		}
	}
	return etcdconfig.Version{}, false
}

// undo goes on after a file or a unit that does not come back, and then tries again, since that may need etcd or the earlier network.
func (e *executor) undo(ctx context.Context, n *planner.Node, undo rollback) (err error) {
	m := e.machine(n)
	if err := m.Refresh(ctx); err != nil {
		return err
	}
	changed := n.Requirements(n.State.Pending)
	if !hasPending(n) {
		return e.commitUndo(ctx, n, undo, e.putInForce(ctx, n, undo))
	}
	e.progress.Logf("%s: rolling back to its earlier files", n.Name)
	// It ends by the third try: only the first, and one that brings back what etcd lacked, may fail and be followed by another.
	for isFirst, lacked := true, false; ; isFirst = false {
		failure := m.RollBack(ctx, changed)
		if unread := m.Refresh(ctx); unread != nil {
			return errors.Join(err, failure, unread)
		}
		lacks := failure != nil && lacksEarlierFiles(n, changed)
		if isFirst || lacked && !lacks {
			hasRestarted := undo.isUpdate && n.State.Active && n.State.Invocation != undo.before.Invocation
			undo.restart = undo.restart || hasRestarted && slices.ContainsFunc(changed, isReadAtStart) || undo.served && !m.Is(ctx, Serves)
			err, lacked = e.putInForce(ctx, n, undo), lacks
		} else if failure != nil {
			return errors.Join(err, failure)
		}
		if failure == nil {
			return e.commitUndo(ctx, n, undo, err)
		}
	}
}

func hasPending(n *planner.Node) bool { return len(n.State.Pending)+len(n.State.PendingUnits) > 0 }

func isReadAtStart(file member.ChangedFile) bool {
	return file.Restart == member.RestartAlways || file.Address != ""
}

// lacksEarlierFiles reports whether a file that decides how etcd runs is not as it was at the last commit.
func lacksEarlierFiles(n *planner.Node, changed member.ChangedFiles) bool {
	return slices.ContainsFunc(changed, func(file member.ChangedFile) bool {
		now, was := n.Files.Current(file.Path), n.Files.Found[file.Path]
		return isReadAtStart(file) && (now.SHA256 != was.SHA256 || now.Attributes != was.Attributes)
	})
}

// commitUndo commits the earlier files if they are in force, whether or not etcd has come back on them.
func (e *executor) commitUndo(ctx context.Context, n *planner.Node, undo rollback, outcome error) error {
	// An earlier run may have restarted etcd on its files, and only what is pending tells the next run so.
	owesRestart := !undo.restart && slices.ContainsFunc(n.Requirements(undo.before.Pending), isReadAtStart)
	if _, failed := errors.AsType[notRestarted](outcome); failed || owesRestart {
		return outcome
	}
	return errors.Join(outcome, e.machine(n).Commit(ctx))
}

// putInForce brings the names, the cluster and etcd in line with the earlier files.
func (e *executor) putInForce(ctx context.Context, n *planner.Node, undo rollback) error {
	address := undo.before.Address()
	// An earlier run may have moved it already, so its files tell where it will restart.
	if declared, err := netip.ParseAddr(n.State.Metadata[member.DeclaredIPVar]); err == nil && undo.restart {
		address = declared
	}
	// A peer that cannot follow is no reason to leave the member down.
	return errors.Join(e.undoHosts(ctx, n, address), e.checkEarlierName(ctx, n, undo.before, address), e.restartEarlier(ctx, n, undo))
}

// restartEarlier gives the cluster the earlier peer URL, and restarts etcd if it has to.
func (e *executor) restartEarlier(ctx context.Context, n *planner.Node, undo rollback) error {
	var peerURL string
	// An earlier run may have given the cluster another one, which the file no longer has.
	if earlier := undo.before.EarlierPeerURL(); n.ChangesPeerURL() || undo.restart && n.State.HasData && e.report.Member(n.Name).PeerURL != earlier {
		peerURL = earlier
	}
	var refusal error // the usual restart tries the peer URL again
	if peerURL != "" && e.report.Quorum && e.observeQuorum(ctx) == nil {
		refusal = e.updatePeerURL(ctx, n.Name, peerURL)
	}
	changed := n.Requirements(n.State.Pending)
	switch restarts := undo.restart && hasPending(n); {
	case !restarts && refusal != nil:
		return notRestarted{refusal}
	case !restarts:
		return nil
	case undo.restartBy != nil:
		return errors.Join(refusal, undo.restartBy(changed))
	// It may serve on the files in doubt, and then the others must be able to do without it.
	case e.machine(n).Is(ctx, Answers):
		if err := e.waitUntilSafeToRestart(ctx, n); err != nil {
			return notRestarted{err}
		}
	}
	return e.restart(ctx, n, changed, peerURL)
}
