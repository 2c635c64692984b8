package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/access/etcdclient"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/rbac"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// wantedRights are etcd's users and roles, and what the file asks for.
type wantedRights struct {
	have  rbac.State
	users []rbac.User
}

// readRights gives nil if the file has no limits and the cluster cannot be asked.
// With limits it then assumes a cluster with no users, such as the run may found.
func readRights(ctx context.Context, f *fleet.Fleet, report *health.Report) (*wantedRights, error) {
	r := &wantedRights{users: rbac.Users(f.Cluster, f.Secrets)}
	if !report.Quorum || report.Split {
		if !f.Cluster.HasLimits() {
			return nil, nil
		}
		return r, nil
	}
	err := f.Progress.WaitAtMost(ctx, fleet.SettleTime, func() (err error) {
		if r.have, err = f.Etcd.ReadRights(ctx, report); isRefusal(err) {
			return fleet.Permanent(err)
		}
		return err
	})
	// Under a CORRUPT alarm, for one, etcd does not tell. The end of the run asks again.
	if err != nil && !isRefusal(err) && !f.Cluster.HasLimits() {
		return nil, nil
	}
	return r, err
}

// plan never turns authentication off. That waits for the revocations, in a step of its own.
func (r wantedRights) plan(c *spec.Cluster) (*rbac.Plan, error) {
	if r.have.TurnsOff(c) {
		return rbac.NewPlanWithAuth(c, r.users, r.have)
	}
	return rbac.NewPlan(c, r.users, r.have)
}

func isRefusal(err error) bool { return new(problem.List).Absorb(err) }

// planRights comes after the first revocations. Where authentication is on, it takes effect before any restart
// can fail. Turning it on waits for the updates, so that every member can join under it.
func (p *Plan) planRights() (err error) {
	wanted := p.options.rights
	if wanted == nil {
		return nil
	}
	// With nothing to revoke, the users that are about to be deleted need no care.
	_, undecided := p.options.access.Surplus()
	if wanted.have.TurnsOff(p.cluster) && len(p.refused())+len(undecided) == 0 {
		return nil
	}
	if p.rights, err = wanted.plan(p.cluster); err == nil && wanted.have.Enabled && !p.rights.IsEmpty() {
		p.Steps = append(p.Steps, Step{Kind: SetRights})
	}
	return err
}

// addRights is the rest of that, after the updates.
func (p *Plan) addRights() {
	plan := p.rights
	switch {
	case plan == nil:
		return
	case !p.report.Quorum && len(p.Steps) == 0 && !p.options.Wait:
		p.miss(fmt.Errorf("the clients' limits cannot be checked: %w", p.report.NoQuorum()))
		return
	case !plan.IsEmpty() && !p.options.rights.have.Enabled:
		p.Steps = append(p.Steps, Step{Kind: SetRights})
	}
	if plan.TurnsOn && !p.allBlank {
		p.note("with authentication on, a machine that boots from user-data of etcdgen's first release " +
			"cannot join until an apply reaches it; refresh the stored user-data")
		p.note("a certificate whose name is no client's loses its access to keys, and the JSON gateway " +
			"serves only clients with `auth: password`")
	}
	if plan.TurnsOn && slices.ContainsFunc(p.cluster.Clients, func(c spec.Client) bool { return c.MayWrite("/registry/") }) {
		p.note("a kube-apiserver with limits may not compact; give it the flags that render writes, and etcd compacts instead")
	}
}

// addEndOfRights comes after the connections have been ended. Until then authentication is all that keeps a revoked client out.
func (p *Plan) addEndOfRights() {
	if p.options.rights != nil && p.options.rights.have.TurnsOff(p.cluster) {
		obstacle := p.keepsAuthOn()
		if obstacle == "" {
			p.Steps = append(p.Steps, Step{Kind: DisableAuth})
			return
		}
		p.miss(problem.New("etcd's authentication stays on, since "+obstacle, "apply again once that is settled"))
	}
	if p.rights != nil && (p.report.Quorum || slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Kind == SetRights })) {
		p.addForAll(EndWatches, func(n *Node) bool { return n.postponed == nil && slices.Contains(p.rights.EndWatches, n.Name) })
	}
}

// keepsAuthOn says who would gain access without authentication, if anyone would.
func (p *Plan) keepsAuthOn() string {
	_, undecided := p.options.access.Surplus()
	if clients := undecided.Where(func(e credentials.Entry) bool { return e.Client != "" }); len(clients) > 0 {
		return clients[0].String() + " is neither listed nor revoked"
	}
	if len(p.refused()) == 0 {
		return ""
	}
	for _, n := range p.nodes {
		if n.Unreachable != nil && !p.isNotUpYet(n) || n.Unreachable == nil && p.hasOutdatedConnections(n) {
			return n.Name + " may still serve a client that was revoked"
		}
	}
	for _, u := range p.options.unlisted {
		if !p.removes(u.Name) {
			return u.Name + " may still serve a client that was revoked"
		}
	}
	return ""
}

// setsOrHasRights reports whether the clients have the file's rights once the plan is carried out.
func (p *Plan) setsOrHasRights() bool {
	return p.rights != nil && p.rights.IsEmpty() ||
		slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Kind == SetRights || s.Kind == DisableAuth })
}

func (p *Plan) describeRights(step Step) string {
	plan, title := p.rights, "set etcd's users and roles"
	if step.Kind == DisableAuth {
		plan, _ = rbac.NewPlan(p.cluster, p.options.rights.users, p.options.rights.have) // turning it off cannot fail
		title = "once every member refuses all that is revoked"
	}
	return strings.Join(append([]string{title}, plan.Lines...), "\n     ")
}

func (e *executor) setRights(ctx context.Context, step Step) error {
	err := e.waitForStarted(ctx)
	if err == nil && step.Kind == DisableAuth {
		err = e.checkRevocationsHold(ctx, e.nodes)
	}
	if err == nil {
		err = e.waitForQuorum(ctx)
	}
	if err == nil {
		// Each attempt plans from what etcd has, so a request whose reply was lost does no harm.
		err = e.progress.WaitAtMost(ctx, 2*fleet.SettleTime, func() error {
			if err := e.observeQuorum(ctx); err != nil {
				return err
			}
			plan, err := e.planRights(ctx, step.Kind == DisableAuth)
			if err != nil {
				return err
			}
			return e.etcd.SendTo(ctx, e.report.Serving()[0], e.progress.Timeout,
				func(ctx context.Context, client *clientv3.Client) error {
					return etcdclient.ExecuteRBAC(ctx, client, plan)
				})
		})
	}
	if err != nil {
		return fmt.Errorf("the clients' rights are not as the file has them yet: %w", err)
	}
	for _, n := range e.nodes {
		n.restartedSinceRights = false
	}
	e.progress.Logf("etcd's users and roles are as the file has them")
	return nil
}

func (e *executor) planRights(ctx context.Context, mayTurnOff bool) (*rbac.Plan, error) {
	have, err := e.etcd.ReadRights(ctx, e.report)
	if err != nil {
		return nil, err
	}
	wanted := wantedRights{have, rbac.Users(e.cluster, e.fleet.Secrets)}
	if mayTurnOff {
		return rbac.NewPlan(e.cluster, wanted.users, have)
	}
	return wanted.plan(e.cluster)
}

// checkRightsHold is for a cluster that could not be asked when the plan was made.
func (e *executor) checkRightsHold(ctx context.Context) error {
	// Only etcdgen's own roles count here, and they cannot be changed while etcd does not tell of them.
	if e.observeQuorum(ctx) != nil {
		return nil
	}
	if plan, err := e.planRights(ctx, true); err == nil && !plan.IsEmpty() {
		return problem.New("etcd has users or limits from etcdgen that the file does not ask for",
			"run `etcdgen apply` again, now that the cluster can be asked")
	}
	return nil
}

// endWatches restarts the members that have any, since etcd checks a watch only when it begins.
func (e *executor) endWatches(ctx context.Context, step Step) error {
	return e.inTurn(step, "has no watch from before", func(n *Node, m *fleet.Machine) error {
		if err := e.restartIfWatched(ctx, n, m); err != nil {
			return fmt.Errorf("the new rights hold, but not yet for the watches that are open on it: %w", err)
		}
		return e.progress.WaitAtMost(ctx, fleet.SettleTime, func() error {
			return e.etcd.Send(ctx, e.report, n.Name, func(ctx context.Context, client *clientv3.Client) error {
				return etcdclient.MarkWatchesEnded(ctx, client, n.Name)
			})
		})
	})
}

func (e *executor) restartIfWatched(ctx context.Context, n *Node, m *fleet.Machine) error {
	if err := n.refresh(ctx, m); err != nil || !n.State.Active || !n.State.HasData || n.restartedSinceRights {
		return err
	}
	// A member that a majority has confirmed a read through has applied the new rights.
	if e.etcd.Ask(ctx, n.Name).Quorate && m.Session.HasNoWatches(ctx, n.State) {
		return nil
	}
	return e.restartAsItIs(ctx, n, m)
}
