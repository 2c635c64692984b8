package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// crashLoopRestarts is how often etcd may exit before it counts as unable to start.
const crashLoopRestarts = 2

// WaitForMember waits until check passes for a member that has just been started.
// It gives up early on an etcd that is crash-looping.
func WaitForMember(ctx context.Context, progress Progress, m *Machine, check func() error) error {
	if err := m.Refresh(ctx); err != nil {
		return err
	}
	restartsBefore, nextReport := m.State.Restarts, time.Now().Add(20*time.Second)
	err := progress.Wait(ctx, func() error {
		if err := m.Refresh(ctx); err != nil {
			return Permanent(err)
		}
		err := check()
		switch {
		case err == nil:
		case !m.State.Active:
			return Permanent(errors.New("etcd has stopped"))
		case m.State.Restarts >= restartsBefore+crashLoopRestarts:
			return Permanent(errors.New("etcd is crash-looping"))
		case time.Now().After(nextReport):
			nextReport = time.Now().Add(time.Minute)
			progress.Logf("%s: still waiting: %s", m.Name, problem.OneLine(err))
		}
		return err
	})
	if err == nil {
		return nil
	}
	diagnosis := m.Session.Diagnose(ctx)
	if logged := cmp.Or(diagnosis.Cause, diagnosis.Complaint); logged != "" {
		return fmt.Errorf("%w; its journal says: %s", err, logged)
	}
	return err
}

// WaitUntilServing waits until a member serves with a quorum, or follows as a learner.
func (e *Etcd) WaitUntilServing(ctx context.Context, m *Machine) error {
	return WaitForMember(ctx, e.progress, m, func() error {
		if fault, found := e.Ask(ctx, m.Name).Fault(); found {
			return errors.New(fault.Cause)
		}
		return nil
	})
}

// WaitUntilVoter waits until a member has joined and votes.
func (e *Etcd) WaitUntilVoter(ctx context.Context, m *Machine) error {
	return WaitForMember(ctx, e.progress, m, func() error {
		// Through a tunnel, each attempt to ask is a login of its own.
		if !m.State.HasData {
			return errors.New("has not joined")
		}
		return e.Ask(ctx, m.Name).CheckVotes()
	})
}
