package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/rbac"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// Rights are etcd's users and roles, and what the file asks for.
type Rights struct {
	Have  rbac.State
	Users []rbac.User

	// withheld are the clients that gain nothing at first. A run's first plan decides, since a later one does not set the rights again.
	withheld  []string
	isDecided bool
}

// Plan never turns authentication off. That waits for the revocations, in a step of its own.
// The withheld clients gain nothing. While authentication is off, they have everything already.
func (r Rights) Plan(c *spec.Cluster, withheld []string) (*rbac.Plan, error) {
	users := r.Users
	if r.Have.Enabled {
		users, _ = r.Have.Withhold(users, withheld)
	}
	if r.Have.TurnsOff(c) {
		return rbac.NewPlanWithAuth(c, users, r.Have)
	}
	return rbac.NewPlan(c, users, r.Have)
}

// planRights comes after the first revocations. Where authentication is on, it takes effect before any restart
// can fail. Turning it on waits for the updates, so that every member can join under it.
func (p *Plan) planRights() (err error) {
	wanted := p.Rights
	if wanted == nil {
		return nil
	}
	// With nothing to revoke, the users that are about to be deleted need no care.
	_, undecided := p.Access.Surplus()
	if wanted.Have.TurnsOff(p.Cluster) && len(p.refused())+len(undecided) == 0 {
		return nil
	}
	if !wanted.isDecided {
		wanted = &Rights{Have: wanted.Have, Users: wanted.Users, isDecided: true}
		// Without a quorum nothing shows that authentication is off, or what a client has.
		if p.Rights = wanted; (wanted.Have.Enabled || !p.Report.Quorum) && p.servesRevoked() != "" {
			_, wanted.withheld = wanted.Have.Withhold(wanted.Users, p.revokedClients())
		}
	}
	if p.rights, err = wanted.Plan(p.Cluster, wanted.withheld); err == nil && wanted.Have.Enabled && !p.rights.IsEmpty() {
		p.Steps = append(p.Steps, Step{Kind: SetRights, Withheld: wanted.withheld})
	}
	return err
}

// revokedClients share their names, and so their permissions, with certificates that are revoked.
func (p *Plan) revokedClients() (names []string) {
	refused := p.refused()
	for _, e := range p.Access.Record {
		if e.Client != "" && slices.ContainsFunc(credentials.Record{e}.Serials(), refused.Has) {
			names = append(names, e.Client)
		}
	}
	return names
}

// addWithheldRights comes once no revoked certificate has a connection that would gain them too.
func (p *Plan) addWithheldRights() {
	if p.rights == nil || len(p.Rights.withheld) == 0 || p.Rights.Have.TurnsOff(p.Cluster) {
		return
	}
	if obstacle := p.servesRevoked(); obstacle != "" {
		p.miss(problem.New(fmt.Sprintf("the new permissions of %s are not granted yet, since %s", strings.Join(p.Rights.withheld, ", "), obstacle),
			"apply again once that is settled"))
		return
	}
	p.Steps = append(p.Steps, Step{Kind: GrantRights})
}

// addRights is the rest of that, after the updates.
func (p *Plan) addRights() {
	plan := p.rights
	switch {
	case plan == nil:
		return
	case !p.Report.Quorum && len(p.Steps) == 0 && !p.Options.Wait:
		p.miss(fmt.Errorf("the clients' roles and permissions cannot be checked: %w", p.Report.NoQuorum()))
		return
	case !plan.IsEmpty() && !p.Rights.Have.Enabled:
		p.Steps = append(p.Steps, Step{Kind: SetRights, Withheld: p.Rights.withheld})
	}
	if plan.TurnsOn && !p.AllBlank {
		p.Note("with authentication on, a machine that boots from user-data of etcdgen's first release " +
			"cannot join until an apply reaches it; refresh the stored user-data")
		p.Note("a certificate whose name is no client's loses its access to keys, and the JSON gateway " +
			"serves only clients with `auth: password`")
	}
	if plan.TurnsOn && slices.ContainsFunc(p.Cluster.Clients, func(c spec.Client) bool { return c.MayWrite("/registry/") }) {
		p.Note("a kube-apiserver with restricted permissions may not compact; give it the flags that render writes, and etcd compacts instead")
	}
}

// addEndOfRights comes after the connections have been ended. Until then authentication is all that keeps a revoked client out.
func (p *Plan) addEndOfRights() {
	if p.Rights != nil && p.Rights.Have.TurnsOff(p.Cluster) {
		obstacle := p.keepsAuthOn()
		if obstacle == "" {
			p.Steps = append(p.Steps, Step{Kind: DisableAuth})
			return
		}
		p.miss(problem.New("etcd's authentication stays on, since "+obstacle, "apply again once that is settled"))
	}
	if p.rights != nil && (p.Report.Quorum || slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Kind == SetRights })) {
		p.addForAll(EndWatches, func(n *Node) bool { return n.postponed == nil && slices.Contains(p.rights.EndWatches, n.Name) })
	}
}

// keepsAuthOn says who would gain access without authentication, if anyone would.
func (p *Plan) keepsAuthOn() string {
	_, undecided := p.Access.Surplus()
	if clients := undecided.Where(func(e credentials.Entry) bool { return e.Client != "" }); len(clients) > 0 {
		return clients[0].String() + " is neither listed nor revoked"
	}
	return p.servesRevoked()
}

// servesRevoked says which member may still serve a revoked certificate after the steps so far, if one may.
func (p *Plan) servesRevoked() string {
	if len(p.refused()) == 0 {
		return ""
	}
	for _, n := range p.Nodes {
		if n.Unreachable != nil && !p.isNotUpYet(n) || n.Unreachable == nil && p.hasOutdatedConnections(n) {
			return n.Name + " may still serve a client that was revoked"
		}
	}
	for _, u := range p.Unlisted {
		if !p.removes(u.Name) {
			return u.Name + " may still serve a client that was revoked"
		}
	}
	return ""
}

// SetsOrHasRights reports whether the clients have the file's rights once the plan is carried out.
func (p *Plan) SetsOrHasRights() bool {
	return p.rights != nil && p.rights.IsEmpty() ||
		slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Kind == SetRights || s.Kind == DisableAuth })
}

func (p *Plan) describeRights(step Step) string {
	const afterRevocations = "once every member refuses all that is revoked"
	plan, title := p.rights, "set etcd's users and roles"
	if step.Kind == GrantRights {
		return afterRevocations + ", grant the new permissions of " + strings.Join(p.Rights.withheld, ", ")
	}
	if step.Kind == DisableAuth {
		plan, _ = rbac.NewPlan(p.Cluster, p.Rights.Users, p.Rights.Have) // turning it off cannot fail
		title = afterRevocations
	}
	return strings.Join(append([]string{title}, plan.Lines...), "\n     ")
}
