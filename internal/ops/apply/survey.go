// Package apply brings running members to what render gives.
//
// [Survey] gathers what each member has and should have, [NewPlan] is a pure
// function from that to a list of steps, and [Run] carries them out. Whatever a
// run has begun is recorded on the member, so the next plan finishes it.
package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/render/butane"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Subject is one member of the file: what it has, and what it should have.
type Subject struct {
	spec.Member
	// Unreached says why all that follows is unknown, and Absent that nothing answered at all.
	Unreached error
	Absent    bool

	State remote.State
	Have  map[string]remote.Digest
	// Running is the etcd that has its data; zero if it has none, or nothing tells.
	Running spec.Version

	// Cluster is the file as far as it can apply to this machine.
	Cluster *spec.Cluster
	Want    []butane.File
	// Unwanted are paths that only other settings would give.
	Unwanted []string
	// Hosts is the rendered /etc/hosts, if there is one.
	Hosts string
	// TrustsIssuer is true if it has the CA that signs the leaves.
	TrustsIssuer bool
	// Reinstall lists what differs and cannot be applied.
	Reinstall []string
}

// Survey looks at every member's files.
func Survey(ctx context.Context, f *fleet.Fleet, report *health.Report) ([]*Subject, error) {
	subjects := make([]*Subject, len(f.Machines))
	for i, m := range f.Machines {
		subjects[i] = &Subject{Member: m.Member, State: m.State, Cluster: f.Cluster}
		if m.Reached() {
			subjects[i].Running = runningVersion(m.State, report.Member(m.Name))
		} else {
			subjects[i].Unreached, subjects[i].Absent = m.Unreached(), m.Absent()
			subjects[i].Running, _ = spec.ParseVersion(report.Member(m.Name).Version)
		}
	}
	for _, s := range reached(subjects) {
		if err := s.render(f.Secrets, subjects); err != nil {
			return nil, err
		}
	}
	return subjects, fleet.Each(f.Reached(), func(m *fleet.Machine) error { return find(subjects, m.Name).look(ctx, m) })
}

func reached(subjects []*Subject) []*Subject {
	return slices.DeleteFunc(slices.Clone(subjects), func(s *Subject) bool { return s.Unreached != nil })
}

func find(subjects []*Subject, name string) *Subject {
	if i := slices.IndexFunc(subjects, func(s *Subject) bool { return s.Name == name }); i >= 0 {
		return subjects[i]
	}
	return nil
}

// look reads the machine again.
func (s *Subject) look(ctx context.Context, m *fleet.Machine) (err error) {
	paths := slices.Clone(s.Unwanted)
	for _, file := range s.Want {
		paths = append(paths, file.Path)
	}
	if err = m.Refresh(ctx); err == nil {
		s.State = m.State
		s.Have, err = m.Digests(ctx, paths)
	}
	return err
}

func (s *Subject) render(keys *secrets.Secrets, all []*Subject) error {
	declared, err := render.New(s.Cluster, keys).Machine(s.Member)
	if err != nil {
		return err
	}
	s.Reinstall = reinstallNeeds(s.Cluster, s.Member, declared, s.State)
	if s.Cluster, err = keepVersion(s, all); err != nil {
		return err
	}
	s.Cluster = asInstalled(s.Cluster, s.State)
	machine, err := render.New(s.Cluster, keys).Machine(s.Member)
	if err != nil {
		return err
	}
	s.take(machine)
	s.Unwanted = slices.DeleteFunc(append(render.BackupPaths(s.Cluster.OS), networkPaths...), func(path string) bool { return s.wanted(path).Path != "" })
	issuer := secrets.Secrets{CAs: []*certs.CA{keys.Issuer()}}
	s.TrustsIssuer = fleet.SharesCA(s.State.CA, issuer.Bundle())
	return nil
}

func (s *Subject) take(machine render.Machine) {
	for _, file := range machine.Files {
		if file.Path == hostsPath {
			s.Hosts = file.Content
		} else {
			s.Want = append(s.Want, file)
		}
	}
	for _, unit := range machine.Units {
		s.Want = append(s.Want, butane.File{Path: butane.UnitDir + unit.Name, Mode: 0o644, Content: unit.Content})
	}
	s.Want = append(s.Want, machine.TLS...)
}

// wanted is the zero File for a path that render does not give.
func (s *Subject) wanted(path string) butane.File {
	if i := slices.IndexFunc(s.Want, func(f butane.File) bool { return f.Path == path }); i >= 0 {
		return s.Want[i]
	}
	return butane.File{}
}

// A Standing is how far the render has reached one member.
type Standing struct {
	Name string
	// Err says why the member could not be looked at.
	Err error
	// Files is true if apply has nothing left to do to its files, and TLS the same for its certificates and keys.
	Files, TLS bool
	// CA is true if its etcd cannot be running with another CA bundle than the current one.
	CA bool
}

// Landed tells each member's standing, in the file's order.
func Landed(ctx context.Context, f *fleet.Fleet) ([]Standing, error) {
	subjects, err := Survey(ctx, f, f.Observe(ctx))
	if err != nil {
		return nil, fmt.Errorf("cannot compare the members with the render: %w", err)
	}
	standings := make([]Standing, len(subjects))
	for i, s := range subjects {
		standings[i] = Standing{Name: s.Name, Err: s.Unreached}
		if s.Unreached == nil {
			change := s.change(health.Member{})
			standings[i].Files, standings[i].TLS, standings[i].CA = change.isEmpty(), !change.touches(isTLS), !change.touches(is(caPath))
		}
	}
	return standings, nil
}
