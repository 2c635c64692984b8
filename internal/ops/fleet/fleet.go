// Package fleet holds a whole cluster open for one command: a session on each
// member's machine, the lock, and a way to each member's etcd.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// Options are what every such command takes.
type Options struct {
	Via route.Via
	// Timeout bounds each wait for a member.
	Timeout time.Duration
	// Lock is the command's name, if it is to keep other commands out.
	Lock string
	// MayAsk lets ssh ask on the terminal.
	MayAsk bool
	// Progress gets a line for each thing that is done.
	Progress io.Writer
}

// A Fleet is an open cluster.
type Fleet struct {
	*project.Project
	Options
	// Machines are in the file's order.
	Machines []*Machine

	observer *health.Observer
}

// A Machine is the one that a member runs on.
type Machine struct {
	spec.Member
	// Session is nil if Err says why.
	*remote.Session
	State remote.State
	Err   error

	// tried are the other hosts at which it has been looked for.
	tried []string
}

// Reached reports whether there is a session.
func (m *Machine) Reached() bool { return m.Session != nil }

// Refresh reads the machine's state again.
func (m *Machine) Refresh(ctx context.Context) error {
	state, err := m.Inspect(ctx)
	if err == nil {
		m.State = state
	}
	return err
}

// Open logs in to every member that can be reached. A member that cannot be is
// no error, but one that turns out to be another machine is.
func Open(ctx context.Context, p *project.Project, options Options) (*Fleet, error) {
	f := &Fleet{Project: p, Options: options}
	for _, member := range p.Cluster.Members {
		f.Machines = append(f.Machines, &Machine{Member: member})
	}
	err := f.findMachines(ctx)
	if err == nil && f.Lock != "" {
		err = f.lockAll(ctx)
	}
	if err == nil {
		err = f.openRoute(ctx)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Fleet) openRoute(ctx context.Context) error {
	way, err := route.Open(ctx, f.Cluster, f.Via, health.Targets(f.subjects()))
	if err != nil {
		return err
	}
	f.Say("%s", way)
	if f.observer, err = health.NewObserver(way.Dialer, f.Secrets, answerTime); err != nil {
		return errors.Join(err, way.Close())
	}
	return nil
}

// Close ends every session and connection.
func (f *Fleet) Close() {
	if f.observer != nil {
		_ = f.observer.Close() // nothing is left to do about it
	}
	for _, m := range f.Reached() {
		_ = m.Close()
	}
}

// Say reports progress.
func (f *Fleet) Say(format string, args ...any) { fmt.Fprintf(f.Progress, format+"\n", args...) }

// Machine finds a member's machine; nil if the file has no such member.
func (f *Fleet) Machine(name string) *Machine {
	if i := slices.IndexFunc(f.Machines, func(m *Machine) bool { return m.Name == name }); i >= 0 {
		return f.Machines[i]
	}
	return nil
}

// Reached lists the machines that have a session.
func (f *Fleet) Reached() []*Machine {
	return slices.DeleteFunc(slices.Clone(f.Machines), func(m *Machine) bool { return !m.Reached() })
}

// Each runs do on all the machines at once, and names the machine in each error.
func Each(machines []*Machine, do func(*Machine) error) error {
	errs := make([]error, len(machines))
	var wg sync.WaitGroup
	for i, m := range machines {
		wg.Go(func() { errs[i] = m.Blame(do(m)) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

// Blame puts the member's name before an error.
func (m *Machine) Blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", m.Name, err)
}
