package restore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/apply"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/snapshot"
)

// A Job is a plan, and the machines that it is for.
type Job struct {
	*Plan
	fleet    *fleet.Fleet
	subjects []*apply.Subject
	strays   []*fleet.Machine
	bump     int64
}

// Prepare plans a restore on an open fleet, and changes nothing. The caller closes the job.
func Prepare(ctx context.Context, f *fleet.Fleet, info snapshot.Info, abandon []string) (*Job, error) {
	report := f.Observe(ctx)
	subjects, err := apply.Survey(ctx, f, report)
	if err != nil {
		return nil, err
	}
	job := &Job{fleet: f, subjects: subjects, bump: bump(info, report, time.Now())}
	unreached := map[string]error{}
	for _, stray := range report.Where(func(m health.Member) bool { return !m.InFile }) {
		if m := f.Visit(ctx, stray); m.Reached() {
			job.strays = append(job.strays, m)
		} else {
			unreached[stray.Name] = m.Unreached()
		}
	}
	if job.Plan, err = NewPlan(info, subjects, report, unreached, abandon); err != nil {
		job.Close()
		return nil, err
	}
	return job, nil
}

// Close logs out of the strays.
func (j *Job) Close() {
	for _, m := range j.strays {
		_ = m.Close() // nothing is left to do about it
	}
}

// Run carries the plan out.
func (j *Job) Run(ctx context.Context) error {
	f := j.fleet
	var machines []*fleet.Machine
	for _, s := range j.Members {
		machines = append(machines, f.Machine(s.Name))
	}
	// All that can fail on account of the snapshot or the image, before anything stops.
	if err := j.unpack(ctx, machines); err != nil {
		return fmt.Errorf("%w\nthe cluster was not touched", err)
	}
	if err := j.replace(ctx, machines); err != nil {
		return fmt.Errorf("%w\nthe restore is not finished: mend the cause, and run it again", err)
	}
	for _, m := range machines[1:] {
		f.Say("%s: waiting for it to join", m.Name)
		if err := f.AwaitVoter(ctx, m); err != nil {
			return fmt.Errorf("%w\nthe data is restored and served, and the member goes on trying; see `etcdgen status`", m.Blame(err))
		}
	}
	// A snapshot holds the alarms of its time.
	return f.DisarmOrphans(ctx)
}

func (j *Job) unpack(ctx context.Context, machines []*fleet.Machine) error {
	err := fleet.Each(machines, func(m *fleet.Machine) error {
		ctx, cancel := context.WithTimeout(ctx, j.fleet.Timeout)
		defer cancel()
		etcd := j.Members[slices.Index(machines, m)].Cluster.Etcd
		return m.Pull(ctx, etcd.Image, etcd.Version)
	})
	if err != nil {
		return err
	}
	file, err := os.Open(j.Snapshot.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	first, c := machines[0], j.Members[0].Cluster
	j.fleet.Say("%s: unpacking the snapshot", first.Name)
	if err = first.Receive(ctx, file, j.Snapshot.Size, j.Snapshot.SHA256); err == nil {
		url := c.PeerURL(first.Member)
		err = first.Unpack(ctx, c.Etcd.Image, "--name="+first.Name, "--initial-advertise-peer-urls="+url, "--initial-cluster="+first.Name+"="+url,
			"--initial-cluster-token="+rand.Text(), "--bump-revision="+strconv.FormatInt(j.bump, 10), "--mark-compacted")
	}
	if err != nil {
		_ = first.DiscardUnpacked(ctx) // the next restore starts by doing so
	}
	return first.Blame(err)
}

func (j *Job) replace(ctx context.Context, machines []*fleet.Machine) error {
	f, first := j.fleet, machines[0]
	// All are held before any loses its data: with none left, the first would found an empty cluster.
	err := errors.Join(
		fleet.Each(machines, func(m *fleet.Machine) error { return m.Hold(ctx, remote.HeldForRestore) }),
		fleet.Each(j.strays, func(m *fleet.Machine) error { return m.Hold(ctx, remote.HeldAsRemoved) }))
	if err != nil {
		return err
	}
	for _, m := range machines {
		f.HangUp(m)
	}
	err = errors.Join(
		fleet.Each(machines, func(m *fleet.Machine) error { return m.Stop(ctx) }),
		fleet.Each(j.strays, func(m *fleet.Machine) error { return m.Disable(ctx) }))
	if err != nil {
		return err
	}
	for _, m := range slices.Concat(machines, j.strays) {
		aside, err := m.SetAside(ctx)
		if err != nil {
			return m.Blame(err)
		}
		if aside != "" {
			f.Say("%s: stopped; its data is now in %s", m.Name, aside)
		}
	}
	if err := apply.Force(ctx, f, j.subjects, machines); err != nil {
		return err
	}

	if err = first.AdoptUnpacked(ctx); err == nil {
		err = first.Release(ctx)
	}
	if err == nil {
		err = f.AwaitServing(ctx, first)
	}
	if err != nil {
		return first.Blame(err)
	}
	f.Say("%s: serves the snapshot", first.Name)
	return fleet.Each(machines[1:], func(m *fleet.Machine) error { return m.Release(ctx) })
}
