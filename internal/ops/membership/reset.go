package membership

import (
	"context"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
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
			others[i] = health.Answer{Endpoint: answer.Endpoint}
		}
	}
	if whole := health.Assess(c, answers, health.Evidence{}); !whole.Split && whole.HasNoFaultTolerance() && whole.Member(name).Votes {
		return problem.New("the others have no quorum without "+name+", so it could not join again",
			"with two voters, run `etcdgen member remove` first; with one, only `etcdgen restore` replaces its data")
	}
	return health.Assess(c, others, health.Evidence{}).CheckStop(name)
}

// PrepareReset finds the member's machine, and fails if it may not be reset.
func PrepareReset(ctx context.Context, f *fleet.Fleet, name string) (*fleet.Machine, error) {
	declared, err := f.Cluster.Member(name)
	if err != nil {
		return nil, err
	}
	m, err := f.Machines.Get(declared.Name)
	if err != nil {
		return nil, err
	}
	if m.State.Hold == member.HeldForRestore {
		return nil, m.Wrap(problem.New("is held by a restore that has not finished", "run `etcdgen restore` again"))
	}
	return m, f.Progress.WaitAtMost(ctx, fleet.SettleTime/3, func() error { return CheckReset(f.Cluster, f.Etcd.AskAll(ctx), m.Name) })
}

// Reset sets a member's data aside, and waits until it has joined again.
func Reset(ctx context.Context, f *fleet.Fleet, m *fleet.Machine) error {
	err := f.Progress.WaitAtMost(ctx, fleet.SettleTime, func() error {
		answers := f.Etcd.AskAll(ctx)
		if err := CheckReset(f.Cluster, answers, m.Name); err != nil {
			return err
		}
		return f.Etcd.TransferLeadership(ctx, health.Assess(f.Cluster, answers, health.Evidence{}), m.Name)
	})
	if err != nil {
		return err
	}
	f.Etcd.Disconnect(m.Name)
	aside, err := m.Session.Reset(ctx)
	if err != nil {
		return m.Wrap(err)
	}
	if aside != "" {
		f.Progress.Logf("%s: its data is now in %s", m.Name, aside)
	}
	f.Progress.Logf("%s: waiting for it to join", m.Name)
	if err := f.Etcd.WaitUntilVoter(ctx, m); err != nil {
		return m.Wrap(err)
	}
	return f.Etcd.DisarmOrphans(ctx)
}
