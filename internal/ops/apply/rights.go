package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/rights"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// planRights gives nil if the file has no limits and the cluster cannot be asked.
// With limits it then plans for a cluster with no users, such as the run may found.
func planRights(ctx context.Context, f *fleet.Fleet, report *health.Report) (*rights.Plan, error) {
	if !report.Quorum || report.Split {
		if !f.Cluster.HasLimits() {
			return nil, nil
		}
		return rights.NewPlan(f.Cluster, rights.Users(f.Cluster, f.Secrets), rights.State{})
	}
	var plan *rights.Plan
	err := f.Progress.WaitAtMost(ctx, fleet.SettleTime, func() (err error) {
		if plan, err = f.Etcd.PlanRights(ctx, report); isRefusal(err) {
			return fleet.Permanent(err)
		}
		return err
	})
	if err != nil && !isRefusal(err) && !f.Cluster.HasLimits() {
		return nil, nil
	}
	return plan, err
}

func isRefusal(err error) bool { return new(problem.List).Absorb(err) }

// addRights comes after the updates, so that every member can join under authentication before that is on.
func (p *Plan) addRights() {
	plan := p.options.rights
	switch {
	case plan == nil:
		return
	case !p.report.Quorum && len(p.Steps) == 0:
		p.Missed = append(p.Missed, fmt.Errorf("the clients' limits cannot be checked: %w", p.report.NoQuorum()))
		return
	case !plan.IsEmpty():
		p.Steps = append(p.Steps, Step{Kind: SetRights})
	}
	p.addForAll(EndWatches, func(n *Node) bool { return slices.Contains(plan.EndWatches, n.Name) })
	if plan.TurnsOn {
		p.note("with authentication on, a machine that boots from user-data of etcdgen's first release " +
			"cannot join until an apply reaches it; refresh the stored user-data")
		p.note("a certificate whose name is no client's loses its access to keys, and the JSON gateway " +
			"serves only clients with `auth: password`")
	}
	if plan.TurnsOn && slices.ContainsFunc(p.cluster.Clients, func(c spec.Client) bool { return c.MayWrite("/registry/") }) {
		p.note("a kube-apiserver with limits may not compact; give it the flags that render writes, and etcd compacts instead")
	}
}

// setsOrHasRights reports whether the clients have the file's rights once the plan is carried out.
func (p *Plan) setsOrHasRights() bool {
	return p.options.rights != nil && p.options.rights.IsEmpty() ||
		slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Kind == SetRights })
}

func (p *Plan) describeRights() string {
	return strings.Join(append([]string{"set etcd's users and roles"}, p.options.rights.Lines...), "\n     ")
}

func (e *executor) setRights(ctx context.Context) error {
	err := e.waitForStarted(ctx)
	if err == nil {
		err = e.waitForQuorum(ctx)
	}
	if err == nil {
		// Each attempt plans from what etcd has, so a request whose reply was lost does no harm.
		err = e.progress.WaitAtMost(ctx, 2*fleet.SettleTime, func() error {
			if err := e.observeQuorum(ctx); err != nil {
				return err
			}
			plan, err := e.etcd.PlanRights(ctx, e.report)
			if err != nil {
				return err
			}
			return e.etcd.SendTo(ctx, e.report.Serving()[0], e.progress.Timeout,
				func(ctx context.Context, client *clientv3.Client) error { return plan.Execute(ctx, client) })
		})
	}
	if err != nil {
		return fmt.Errorf("the clients' rights are not as the file has them yet: %w", err)
	}
	e.progress.Logf("etcd's users and roles are as the file has them")
	return nil
}

// endWatches restarts the members that have any, since etcd checks a watch only when it begins.
func (e *executor) endWatches(ctx context.Context, step Step) error {
	names := slices.Clone(step.Members)
	if i := slices.Index(names, e.report.Leader); i >= 0 {
		names = append(slices.Delete(names, i, i+1), e.report.Leader)
	}
	for _, name := range names {
		err := e.onEach(Step{Members: []string{name}}, "has no watch from before", func(n *Node, m *fleet.Machine) error {
			if err := e.restartIfWatched(ctx, n, m); err != nil {
				return fmt.Errorf("the new rights hold, but not yet for the watches that are open on it: %w", err)
			}
			return e.progress.WaitAtMost(ctx, fleet.SettleTime, func() error {
				return e.etcd.Send(ctx, e.report, name, func(ctx context.Context, client *clientv3.Client) error {
					return rights.MarkWatchesEnded(ctx, client, name)
				})
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *executor) restartIfWatched(ctx context.Context, n *Node, m *fleet.Machine) error {
	if err := n.refresh(ctx, m); err != nil || !n.State.Active || !n.State.HasData {
		return err
	}
	// A member that a majority has confirmed a read through has applied the new rights.
	if e.etcd.Ask(ctx, n.Name).Quorate && m.Session.HasNoWatches(ctx, n.State) {
		return nil
	}
	if err := e.prepareRestart(ctx, n, m, Update{Restart: Restart}); err != nil {
		return err
	}
	return e.restart(ctx, n, m, nil, "")
}
