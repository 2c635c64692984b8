package fleet

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Machine is a member's machine that etcdgen has logged in to. There is no
// Machine for one that it could not reach, only an [UnreachableError].
type Machine struct {
	spec.Member
	// Session is never nil. If it ends, its requests fail.
	Session *remote.Session
	State   observed.State
	// earlierHosts are where it was before each switch of its network, and where a rollback may bring it back to.
	earlierHosts []string
}

// Refresh reads the machine's state again.
func (m *Machine) Refresh(ctx context.Context) error {
	state, err := m.Session.Inspect(ctx)
	if err == nil {
		m.State = state
	}
	return err
}

// Refresh reads the state of all the machines again.
func Refresh(ctx context.Context, machines []*Machine) error {
	return Each(machines, func(m *Machine) error { return m.Refresh(ctx) })
}

// Wrap puts the member's name before an error.
func (m *Machine) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", m.Name, err)
}

// Each runs do on all the machines at once, and names the machine in each error.
func Each(machines []*Machine, do func(*Machine) error) error {
	errs := make([]error, len(machines))
	atOnce(machines, func(i int, m *Machine) { errs[i] = m.Wrap(do(m)) })
	return errors.Join(errs...)
}

// atOnce runs do on all the items in parallel, and waits for them.
func atOnce[T any](items []T, do func(int, T)) {
	var wg sync.WaitGroup
	for i, item := range items {
		wg.Go(func() { do(i, item) })
	}
	wg.Wait()
}

// An UnreachableError says why there is no login on a member's machine.
type UnreachableError struct {
	Member string
	Err    error
}

func (e *UnreachableError) Error() string {
	if sshErr, ok := errors.AsType[*observed.SSHError](e.Err); ok {
		return e.Member + ": " + problem.New(sshErr.Error(), sshErr.Remedy()).Error()
	}
	return e.Member + ": " + e.Err.Error()
}

func (e *UnreachableError) Unwrap() error { return e.Err }
