package membership

import (
	"context"
	"errors"
	"slices"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// Start undoes a [Stop], and waits until the member votes. It needs no quorum, since the member may be what that lacks.
func Start(ctx context.Context, f *fleet.Fleet, name string) (*fleet.Machine, error) {
	m, err := machineOf(f, name)
	if err != nil {
		return nil, err
	}
	report := f.Etcd.Observe(ctx)
	if err := checkStart(m, report); err != nil {
		return nil, err
	}
	isOut := m.State.Hold != "" || !m.State.Active
	if isOut {
		if err := shareRevocations(ctx, f, m); err != nil {
			return nil, err
		}
	}
	// First, so that no member which runs, or has failed to start, is on record as stopped.
	ForgetStops(ctx, f, report, m.Name)
	if isOut {
		if err := release(ctx, m); err != nil {
			return nil, m.Wrap(err)
		}
		f.Progress.Logf("%s: started; waiting for it to vote", m.Name)
	} else if err := m.Session.Enable(ctx); err != nil { // it may have been started by hand
		return nil, m.Wrap(err)
	}
	if err := f.Etcd.WaitUntilVoter(ctx, m); err != nil {
		return nil, problem.New(m.Name+" is no longer on hold, but does not serve: "+problem.OneLine(err), seeStatus(report))
	}
	// There may have been no quorum until now.
	ForgetStops(ctx, f, f.Etcd.Observe(ctx), m.Name)
	return m, checkRevocations(ctx, f, report, m)
}

// release does not restart a member that serves.
func release(ctx context.Context, m *fleet.Machine) error {
	if m.State.Active && m.Session.Listens(ctx, m.State) {
		return errors.Join(m.Session.LiftHold(ctx), m.Session.Enable(ctx))
	}
	return m.Session.Release(ctx)
}

func checkStart(m *fleet.Machine, report *health.Report) error {
	switch seen := report.Member(m.Name); {
	case m.State.Unmounted:
		return problem.New("the data disk of "+m.Name+" is not mounted", "see `journalctl -u etcd-disk` on it")
	case seen.Foreign, seen.Replaced, report.Quorum && m.State.HasData && seen.ID == 0:
		return problem.New(m.Name+" has data of a member that the cluster no longer has", seeStatus(report))
	}
	return checkOwnHold(m, report)
}

// MissedAnApply reports whether another machine has a generation or secrets that came while this one was off.
func MissedAnApply(f *fleet.Fleet, m *fleet.Machine) bool {
	return slices.ContainsFunc(f.Machines.Reached(), func(other *fleet.Machine) bool {
		theirs, its := other.State, m.State
		return theirs.Generations.Newest.Number > its.Generations.Newest.Number ||
			theirs.Record.Secrets != its.Record.Secrets && theirs.Record.AppliedAt.After(its.Record.AppliedAt)
	})
}
