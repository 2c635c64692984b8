package restore

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// retryTime is how long the same command counts as a retry of a restore whose members have
// all joined without it. Later it is a wish to go back to the snapshot.
const retryTime = 24 * time.Hour

// findUnfinished sets the job to finish an earlier restore of the same data, if that has
// moved any data. One that has not is simply done again.
func (j *Job) findUnfinished(ctx context.Context) (resumes bool, err error) {
	ps, source := j.participants, j.request.source()
	n := observed.LatestNote(ps.states())
	if n == nil || source != "" && !j.request.repeats(*n) {
		return false, j.checkHasSource()
	}
	if j.note = *n; j.report.Recorded.ID == n.Cluster.ID {
		j.note.Cluster = j.report.Recorded
	}
	first := ps.named(n.First)
	// The record is written after the old data has moved, and before the new data takes its place.
	adopted := first != nil && first.State.Restore.Unpacked != n.Cluster.ID && first.State.HasData &&
		first.State.Record.Cluster.ID == n.Cluster.ID && j.report.Recorded.ID == n.Cluster.ID
	if adopted && first.State.Active && !j.report.Quorum {
		_ = j.fleet.Progress.WaitAtMost(ctx, fleet.SettleTime, func() error { // the last report stands
			if j.report = j.fleet.Etcd.Observe(ctx); !j.report.Quorum {
				return errors.New("no quorum")
			}
			return nil
		})
	}
	j.start = resumeAt(j.report, *n, ps, adopted, source == "")
	if j.start == unpackSnapshot {
		return false, j.checkHasSource()
	}
	return true, nil
}

// resumeAt is the first step that a restore has left to do; unpackSnapshot if it has to start over.
func resumeAt(report *health.Report, n member.RestoreNote, ps participants, adopted, asked bool) step {
	first, held := ps.named(n.First), len(ps.where(observed.State.HeldByRestore)) > 0
	switch {
	case report.Quorum && report.ClusterID == n.Cluster.ID && (held || asked || time.Since(n.Began) < retryTime):
		return joinOthers
	case report.Quorum:
		return unpackSnapshot
	// A first member that runs and does not serve is no reason to refuse a new start.
	case adopted && held && (asked || !first.State.Active):
		return startFirst
	case first != nil && first.State.Restore.Unpacked == n.Cluster.ID && len(ps.where(observed.State.MovedByRestore)) > 0 &&
		(report.Recorded.ID == n.Cluster.ID || !n.Predates(report.Recorded)):
		return stopMembers
	}
	return unpackSnapshot
}

func (j *Job) checkHasSource() error {
	held := j.participants.where(observed.State.HeldByRestore)
	switch {
	case j.request.source() != "":
		return nil
	case len(held) == 0:
		return problem.New("there is no unfinished restore to resume", "see `etcdgen status`")
	case len(held.where(observed.State.MovedByRestore)) == 0:
		return problem.New("the unfinished restore has moved no data", "run it again, or undo it with --cancel")
	case j.report.Quorum:
		return problem.New("the cluster that serves is not that of the unfinished restore",
			"run `etcdgen member reset` for "+held.names())
	}
	return problem.New("the data that the unfinished restore had unpacked is gone or cannot be reached",
		"start over with --from; the members' earlier data is in "+member.StateDir)
}

// Cancel undoes a restore that has moved no data, and tells what it did. It loses no write.
// With dryRun, it only tells.
func Cancel(ctx context.Context, f *fleet.Fleet, dryRun bool) (string, error) {
	report := f.Etcd.Observe(ctx)
	ps, unreached, err := gather(ctx, f, report)
	if err != nil {
		return "", err
	}
	if err := checkCancel(report, ps); err != nil {
		return "", err
	}
	for _, declared := range f.Cluster.Members {
		_, unreached[declared.Name] = f.Machines.Get(declared.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(unreached)) {
		if unreached[name] != nil {
			f.Progress.Logf("warning: %s cannot be reached; if the restore holds it, cancel again once it is back", name)
		}
	}
	held := ps.where(func(s observed.State) bool { return s.HeldByRestore() && !isReplaced(s, report.Recorded) })
	for _, p := range ps.where(func(s observed.State) bool { return isReplaced(s, report.Recorded) }) {
		f.Progress.Logf("warning: %s stays on hold, since its data is of a replaced cluster; run %s",
			p.Name, report.Hint("member reset", p.Name))
	}
	switch {
	case dryRun && len(held) > 0:
		return "cancelling would put back " + held.names(), nil
	case !dryRun:
		err = putBack(ctx, f, report, ps)
	}
	if len(held) == 0 {
		return "no member is held by a restore", err
	}
	return "cancelled the restore, and put back " + held.names(), err
}

func checkCancel(report *health.Report, ps participants) error {
	held := ps.where(observed.State.HeldByRestore)
	hint := "finish it with `etcdgen restore --resume`; the earlier data is in " + member.StateDir
	if report.Quorum {
		hint = "the cluster serves; run `etcdgen member reset` for " + held.names()
	}
	if cause := report.WhyNotCancel(ps.states()); cause != "" {
		return problem.New("the restore cannot be cancelled, since "+cause, hint)
	}
	return nil
}

// putBack returns the members, none of whose data has moved, to what they were before the restore.
func putBack(ctx context.Context, f *fleet.Fleet, report *health.Report, ps participants) error {
	err := fleet.Each(ps, func(p *fleet.Machine) (err error) {
		if err := p.Refresh(ctx); err != nil {
			return err
		}
		before := member.RestoreNote{}
		if p.State.Restore.Note != nil {
			before = *p.State.Restore.Note
		}
		switch {
		case !p.State.HeldByRestore():
			// A cut may have come between the stop and the hold.
			if p.State.Restore.Note != nil && p.State.Hold == "" && !p.State.Active && !before.WasStopped {
				err = p.Session.Restart(ctx)
			}
		case isReplaced(p.State, report.Recorded):
			err = p.Session.Hold(ctx, member.HeldAsForeign)
		case before.EarlierHold != "":
			err = p.Session.Hold(ctx, before.EarlierHold)
		case before.WasStopped:
			err = p.Session.LiftHold(ctx)
		default:
			err = p.Session.Release(ctx)
		}
		if err != nil {
			return err
		}
		return p.Session.ForgetRestore(ctx)
	})
	if len(ps.where(observed.State.HeldByRestore)) > 0 {
		// So that the next command finds the cluster as it was. It may have had no quorum before.
		_ = f.Progress.WaitAtMost(ctx, fleet.SettleTime, func() error {
			if report := f.Etcd.Observe(ctx); !report.Quorum || len(report.VotersDown()) > 0 {
				return errors.New("a member does not serve")
			}
			return nil
		})
	}
	return err
}
