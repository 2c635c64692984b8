package apply

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/membership"
	"github.com/etcdgen/etcdgen/internal/ops/snapshot"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// snapshotDir is beside the cluster file.
const snapshotDir = "snapshots"

// Prepare plans a run on an open fleet.
func Prepare(ctx context.Context, f *fleet.Fleet, prune bool) (*Plan, error) {
	if len(f.Reached()) == 0 {
		var errs []error
		for _, m := range f.Machines {
			errs = append(errs, m.Unreached())
		}
		return nil, errors.Join(append(errs, problem.New("no member can be reached", "if every name or ip has changed, set one member's sshHost to where it is now"))...)
	}
	report := f.ObserveSettled(ctx)
	subjects, err := Survey(ctx, f, report)
	if err != nil {
		return nil, err
	}
	return NewPlan(f.Cluster, subjects, report, prune)
}

// Run carries out a plan, and stops at the first step that fails.
func Run(ctx context.Context, f *fleet.Fleet, plan *Plan) error {
	r := &run{Fleet: f, subjects: plan.subjects, report: plan.report}
	for _, step := range plan.Steps {
		if err := r.do(ctx, step); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(plan.Steps, func(step Step) bool { return step.Kind == Hosts }) {
		if err := r.finishHosts(ctx); err != nil {
			return err
		}
	}
	return r.awaitStarted(ctx)
}

type run struct {
	*fleet.Fleet
	subjects []*Subject
	// report is the latest.
	report *health.Report
	// started are the members that could not be waited for one by one.
	started []*fleet.Machine
	// New leaves (revived) or a restart (stirred) may yet bring a lost quorum back.
	revived, stirred bool
}

func (r *run) do(ctx context.Context, step Step) error {
	switch step.Kind {
	case Revive:
		return r.revive(ctx, step)
	case Pull:
		return r.each(step, func(s *Subject, m *fleet.Machine) error {
			ctx, cancel := context.WithTimeout(ctx, r.Timeout)
			defer cancel()
			return m.Pull(ctx, s.Cluster.Etcd.Image, s.Cluster.Etcd.Version)
		}, "has the image")
	case Snapshot:
		return r.saveSnapshot(ctx)
	case Hosts:
		return r.writeHosts(ctx, "")
	case Remove:
		// Those that are to take its place come first.
		if err := r.awaitStarted(ctx); err != nil {
			return err
		}
		return membership.Remove(ctx, r.Fleet, r.report.Member(step.Members[0]))
	}
	m := r.Machine(step.Members[0])
	return m.Blame(r.update(ctx, find(r.subjects, m.Name), m))
}

func (r *run) revive(ctx context.Context, step Step) error {
	r.revived = true
	for _, name := range step.Members {
		if m := r.Machine(name); m.State.Active && m.State.Hold == "" {
			r.awaitLater(m)
		}
	}
	return r.each(step, func(s *Subject, m *fleet.Machine) error {
		change := s.change(health.Member{})
		if err := m.Install(ctx, change.leaves(), nil); err != nil || len(change.Pending) > 0 {
			return err
		}
		// The old ones may have expired, and are nothing to go back to.
		return m.Commit(ctx)
	}, "has its new certificates")
}

func (r *run) awaitLater(m *fleet.Machine) {
	if !slices.Contains(r.started, m) {
		r.started = append(r.started, m)
	}
}

func (r *run) each(step Step, do func(*Subject, *fleet.Machine) error, done string) error {
	var machines []*fleet.Machine
	for _, name := range step.Members {
		machines = append(machines, r.Machine(name))
	}
	if err := fleet.Each(machines, func(m *fleet.Machine) error { return do(find(r.subjects, m.Name), m) }); err != nil {
		return err
	}
	for _, m := range machines {
		r.Say("%s: %s", m.Name, done)
	}
	return nil
}

func (r *run) saveSnapshot(ctx context.Context) error {
	if err := r.AwaitWithin(ctx, fleet.SettleTime, func() error { return r.observeQuorum(ctx) }); err != nil {
		return err
	}
	// A snapshot holds every secret that the cluster does.
	dir := r.Cluster.Path(snapshotDir)
	if err := os.Mkdir(dir, 0o700); err == nil {
		if err := os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o644); err != nil {
			return err
		}
	}
	info, err := snapshot.Take(ctx, r, r.report, filepath.Join(dir, snapshot.Name(r.Cluster.Name, time.Now())), r.Timeout)
	if err == nil {
		r.Say("saved %s: %s", info.Path, info)
	}
	return err
}

func (r *run) observeQuorum(ctx context.Context) error {
	report := r.Observe(ctx)
	if !report.Quorum {
		return report.NoQuorum()
	}
	r.report = report
	return nil
}

// awaitStarted waits for the members that were started with no cluster to come
// back to, if there can be one now.
func (r *run) awaitStarted(ctx context.Context) error {
	if len(r.started) == 0 {
		return nil
	}
	able := slices.DeleteFunc(reached(r.subjects), func(s *Subject) bool { return !s.State.Active || s.State.Hold != "" })
	founds := r.Cluster.Etcd.Bootstrap && len(able) == len(r.subjects) && !slices.ContainsFunc(able[1:], func(s *Subject) bool { return s.State.HasData })
	recovers := len(slices.DeleteFunc(able, func(s *Subject) bool { return !s.State.HasData })) >= health.Majority(len(r.subjects))
	started := r.started
	r.started = nil
	if !r.report.Quorum && !founds && !recovers && r.observeQuorum(ctx) != nil {
		r.Say("not waiting for the cluster, which cannot serve with these members alone; see `etcdgen status`")
		return nil
	}
	for _, m := range started {
		r.Say("%s: waiting for it to vote", m.Name)
		if err := r.AwaitVoter(ctx, m); err != nil {
			return fmt.Errorf("%s has its files, but does not serve: %w", m.Name, err)
		}
	}
	return nil
}

// Force brings machines on which etcd is held to the render, with no gate.
func Force(ctx context.Context, f *fleet.Fleet, subjects []*Subject, machines []*fleet.Machine) error {
	r := &run{Fleet: f, subjects: subjects, report: &health.Report{}}
	for _, m := range machines {
		s := find(subjects, m.Name)
		if err := s.look(ctx, m); err != nil {
			return m.Blame(err)
		}
		change := s.change(health.Member{})
		err := r.install(ctx, m, change)
		if err == nil && change.Network {
			err = r.switchNetwork(ctx, m)
		}
		if err == nil && s.Hosts != "" {
			err = m.WriteHosts(ctx, s.Hosts)
		} else if err == nil && s.dropsHosts() {
			err = m.WriteHosts(ctx, localHosts)
		}
		if err == nil {
			err = m.Commit(ctx)
		}
		if err != nil {
			return m.Blame(err)
		}
	}
	return nil
}
