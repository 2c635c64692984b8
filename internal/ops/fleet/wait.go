package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/etcdgen/etcdgen/internal/problem"
)

const pollPause = 200 * time.Millisecond

type final struct{ error }

func (f final) Unwrap() error { return f.error }

// Final marks an error that waiting cannot mend.
func Final(err error) error {
	if err == nil {
		return nil
	}
	return final{err}
}

// Await repeats check until it passes. After the time-out it gives check's last error.
func (f *Fleet) Await(ctx context.Context, check func() error) error {
	return f.AwaitWithin(ctx, f.Timeout, check)
}

// AwaitWithin is [Fleet.Await] for what takes less than the time-out.
func (f *Fleet) AwaitWithin(ctx context.Context, limit time.Duration, check func() error) error {
	return poll(ctx, min(limit, f.Timeout), check)
}

func poll(ctx context.Context, limit time.Duration, check func() error) error {
	deadline := time.Now().Add(limit)
	for {
		err := check()
		if _, isFinal := errors.AsType[final](err); err == nil || isFinal || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollPause):
		}
	}
}

// crashes is how often etcd may end before it counts as unable to start.
const crashes = 2

// AwaitMember waits until check passes for a member that has just been started.
// It gives up early on an etcd that keeps ending.
func (f *Fleet) AwaitMember(ctx context.Context, m *Machine, check func() error) error {
	if err := m.Refresh(ctx); err != nil {
		return err
	}
	before, nextWord := m.State.Restarts, time.Now().Add(20*time.Second)
	err := f.Await(ctx, func() error {
		if err := m.Refresh(ctx); err != nil {
			return Final(err)
		}
		err := check()
		switch {
		case err == nil:
		case !m.State.Active:
			return Final(errors.New("etcd has stopped"))
		case m.State.Restarts >= before+crashes:
			return Final(errors.New("etcd keeps ending"))
		case time.Now().After(nextWord):
			nextWord = time.Now().Add(time.Minute)
			f.Say("%s: still waiting: %s", m.Name, problem.OneLine(err))
		}
		return err
	})
	if err == nil {
		return nil
	}
	if words := m.LastWords(ctx); words != "" {
		return fmt.Errorf("%w; its journal says: %s", err, words)
	}
	return err
}

// AwaitServing waits until a member serves with a quorum, or follows as a learner.
func (f *Fleet) AwaitServing(ctx context.Context, m *Machine) error {
	return f.AwaitMember(ctx, m, func() error {
		if fault, found := f.Ask(ctx, m).Fault(); found {
			return errors.New(fault.Cause)
		}
		return nil
	})
}

// AwaitVoter waits until a member has joined and votes.
func (f *Fleet) AwaitVoter(ctx context.Context, m *Machine) error {
	return f.AwaitMember(ctx, m, func() error {
		answer := f.Ask(ctx, m)
		if fault, found := answer.Fault(); found {
			return errors.New("has not joined: " + fault.Cause)
		}
		if answer.Status.IsLearner {
			return errors.New("is still a learner")
		}
		return nil
	})
}
