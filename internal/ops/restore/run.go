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

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/apply"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/snapshot"
)

// A Job is a plan, and the machines that it is for.
type Job struct {
	*Plan
	fleet    *fleet.Fleet
	nodes    apply.Nodes
	unlisted []*fleet.Machine
	bump     int64
}

// Prepare plans a restore on an open fleet, and changes nothing. The caller closes the job.
func Prepare(ctx context.Context, f *fleet.Fleet, info snapshot.Info, abandon []string) (*Job, error) {
	report := f.Etcd.Observe(ctx)
	nodes, err := apply.Inspect(ctx, f, report)
	if err != nil {
		return nil, err
	}
	job := &Job{fleet: f, nodes: nodes, bump: bump(info, report, time.Now())}
	unreached := map[string]error{}
	for _, seen := range report.Where(func(m health.Member) bool { return !m.InFile }) {
		if m, err := f.Machines.OpenUnlisted(ctx, seen); err == nil {
			job.unlisted = append(job.unlisted, m)
		} else {
			unreached[seen.Name] = err
		}
	}
	if job.Plan, err = NewPlan(info, nodes, report, unreached, abandon); err != nil {
		job.Close()
		return nil, err
	}
	return job, nil
}

// Close logs out of the unlisted members.
func (j *Job) Close() {
	for _, m := range j.unlisted {
		_ = m.Session.Close() // nothing is left to do about it
	}
}

// Run carries the plan out.
func (j *Job) Run(ctx context.Context) error {
	f := j.fleet
	var machines []*fleet.Machine
	for _, s := range j.Members {
		m, err := f.Machines.Get(s.Name)
		if err != nil {
			return err
		}
		machines = append(machines, m)
	}
	// All that can fail on account of the snapshot or the image, before anything stops.
	if err := j.unpack(ctx, machines); err != nil {
		return fmt.Errorf("%w\nthe cluster was not touched", err)
	}
	if err := j.replace(ctx, machines); err != nil {
		return fmt.Errorf("%w\nthe restore is not finished: fix the cause, and run it again", err)
	}
	for _, m := range machines[1:] {
		f.Progress.Logf("%s: waiting for it to join", m.Name)
		if err := f.Etcd.WaitUntilVoter(ctx, m); err != nil {
			return fmt.Errorf("%w\nthe data is restored and served, and the member goes on trying; see `etcdgen status`", m.Wrap(err))
		}
	}
	// A snapshot holds the alarms of its time.
	return f.Etcd.DisarmOrphans(ctx)
}

func (j *Job) unpack(ctx context.Context, machines []*fleet.Machine) error {
	err := fleet.Each(machines, func(m *fleet.Machine) error {
		ctx, cancel := context.WithTimeout(ctx, j.fleet.Progress.Timeout)
		defer cancel()
		etcd := j.Members[slices.Index(machines, m)].Cluster.Etcd
		return m.Session.Pull(ctx, etcd.Image, etcd.Version)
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
	j.fleet.Progress.Logf("%s: unpacking the snapshot", first.Name)
	if err = first.Session.Receive(ctx, file, j.Snapshot.Size, j.Snapshot.SHA256); err == nil {
		url := c.PeerURL(first.Member)
		err = first.Session.Unpack(ctx, c.Etcd.Image, "--name="+first.Name, "--initial-advertise-peer-urls="+url, "--initial-cluster="+first.Name+"="+url,
			"--initial-cluster-token="+rand.Text(), "--bump-revision="+strconv.FormatInt(j.bump, 10), "--mark-compacted")
	}
	if err != nil {
		_ = first.Session.DiscardUnpacked(ctx) // the next restore starts by doing so
	}
	return first.Wrap(err)
}

func (j *Job) replace(ctx context.Context, machines []*fleet.Machine) error {
	f, first := j.fleet, machines[0]
	// All are held before any loses its data: with none left, the first would found an empty cluster.
	err := errors.Join(
		fleet.Each(machines, func(m *fleet.Machine) error { return m.Session.Hold(ctx, member.HeldForRestore) }),
		fleet.Each(j.unlisted, func(m *fleet.Machine) error { return m.Session.Hold(ctx, member.HeldAsRemoved) }))
	if err != nil {
		return err
	}
	for _, m := range machines {
		f.Etcd.Disconnect(m.Name)
	}
	err = errors.Join(
		fleet.Each(machines, func(m *fleet.Machine) error { return m.Session.Stop(ctx) }),
		fleet.Each(j.unlisted, func(m *fleet.Machine) error { return m.Session.Disable(ctx) }))
	if err != nil {
		return err
	}
	for _, m := range slices.Concat(machines, j.unlisted) {
		aside, err := m.Session.SetAside(ctx)
		if err != nil {
			return m.Wrap(err)
		}
		if aside != "" {
			f.Progress.Logf("%s: stopped; its data is now in %s", m.Name, aside)
		}
	}
	if err := apply.UpdateHeld(ctx, f, j.nodes, machines); err != nil {
		return err
	}

	if err = first.Session.AdoptUnpacked(ctx); err == nil {
		err = first.Session.Release(ctx)
	}
	if err == nil {
		err = f.Etcd.WaitUntilServing(ctx, first)
	}
	if err != nil {
		return first.Wrap(err)
	}
	f.Progress.Logf("%s: serves the snapshot", first.Name)
	return fleet.Each(machines[1:], func(m *fleet.Machine) error { return m.Session.Release(ctx) })
}
