package membership

import (
	"context"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// CheckReset fails unless the other members are a cluster with a quorum, from
// which this one can get its data back. What the member itself says does not
// count: it may be in a cluster of its own.
func CheckReset(c *spec.Cluster, answers []health.Answer, name string) error {
	others := make([]health.Answer, len(answers))
	for i, answer := range answers {
		if others[i] = answer; answer.Member == name {
			others[i] = health.Answer{Subject: answer.Subject}
		}
	}
	if whole := health.Assess(c, answers); !whole.Split && whole.HasNoSpare() && whole.Member(name).Votes {
		return problem.New("the others have no quorum without "+name+", so it could not join again",
			"with two voters, run `etcdgen member remove` first; with one, only `etcdgen restore` replaces its data")
	}
	return health.Assess(c, others).CheckSpare(name)
}

// PrepareReset finds the member's machine, and fails if it may not be reset.
func PrepareReset(ctx context.Context, f *fleet.Fleet, name string) (*fleet.Machine, error) {
	member, err := f.Cluster.Member(name)
	if err != nil {
		return nil, err
	}
	m := f.Machine(member.Name)
	if !m.Reached() {
		return nil, m.Unreached()
	}
	if m.State.Hold == remote.HeldForRestore {
		return nil, m.Blame(problem.New("is held by a restore that has not finished", "run `etcdgen restore` again"))
	}
	return m, f.AwaitWithin(ctx, fleet.SettleTime/3, func() error { return CheckReset(f.Cluster, f.Answers(ctx), m.Name) })
}

// Reset sets a member's data aside, and waits until it has joined again.
func Reset(ctx context.Context, f *fleet.Fleet, m *fleet.Machine) error {
	err := f.AwaitWithin(ctx, fleet.SettleTime, func() error {
		answers := f.Answers(ctx)
		if err := CheckReset(f.Cluster, answers, m.Name); err != nil {
			return err
		}
		return f.HandOver(ctx, health.Assess(f.Cluster, answers), m.Name)
	})
	if err != nil {
		return err
	}
	f.HangUp(m)
	aside, err := m.Reset(ctx)
	if err != nil {
		return m.Blame(err)
	}
	if aside != "" {
		f.Say("%s: its data is now in %s", m.Name, aside)
	}
	f.Say("%s: waiting for it to join", m.Name)
	if err := f.AwaitVoter(ctx, m); err != nil {
		return m.Blame(err)
	}
	return f.DisarmOrphans(ctx)
}
