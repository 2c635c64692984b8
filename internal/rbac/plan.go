package rbac

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Plan is the requests that bring etcd's users and roles to the file.
type Plan struct {
	// Lines describe it, and hold no password.
	Lines []string
	// TurnsOn is true if it enables authentication.
	TurnsOn bool
	// EndWatches are the members on which a watch may outlive the permission for it, once the plan is carried out.
	EndWatches []string
	// Requests are in the order in which to send them.
	Requests []Request

	takesAway bool
	have      State
}

// A Request is one call of etcd's API. It has only the arguments that its Op takes.
type Request struct {
	Op                   Op
	User, Role, Password string
	Permission           Permission
}

// An Op is named as in etcd's API.
type Op int

// The calls.
const (
	AuthEnable Op = iota
	AuthDisable
	UserAdd
	UserDelete
	UserChangePassword
	UserGrantRole
	UserRevokeRole
	RoleAdd
	RoleDelete
	RoleGrantPermission
	RoleRevokePermission
)

// IsEmpty reports whether the users and roles are as the file asks.
func (p *Plan) IsEmpty() bool { return len(p.Requests) == 0 }

// NewPlan is a pure function. It gives before it takes, so no permission that a client keeps is ever missing.
func NewPlan(c *spec.Cluster, users []User, have State) (*Plan, error) {
	// Authentication that someone else has turned on stays on, and the clients then still need their users.
	if !c.HasLimits() && (!have.Enabled || have.hasRole(EnabledRole) || len(have.Roles) == 0) {
		p := &Plan{have: have}
		p.turnOff(c)
		return p, nil
	}
	return NewPlanWithAuth(c, users, have)
}

// NewPlanWithAuth is [NewPlan] with authentication on, even if every client has full access.
func NewPlanWithAuth(c *spec.Cluster, users []User, have State) (*Plan, error) {
	p := &Plan{have: have}
	if _, exists := have.Users[ServerUser]; exists {
		return nil, problem.New("etcd has a user "+ServerUser+", as which any client of the JSON gateway can act",
			"delete it with `etcdctl user delete "+ServerUser+"`")
	}
	for _, user := range users {
		if err := p.addUser(user); err != nil {
			return nil, err
		}
	}
	for _, name := range have.named(userRole) {
		if !slices.ContainsFunc(users, func(u User) bool { return u.Name == name }) {
			p.describe("%s: delete its user", name)
			p.deleteUser(name)
			p.takesAway = true
		}
	}
	if !have.Enabled {
		p.describe("turn etcd's authentication on")
		p.addRole(EnabledRole)
		p.send(Request{Op: AuthEnable})
		p.TurnsOn, p.takesAway = true, true
	}
	p.markWatches(c)
	return p, nil
}

func (p *Plan) describe(format string, args ...any) {
	p.Lines = append(p.Lines, fmt.Sprintf(format, args...))
}

func (p *Plan) send(r Request) { p.Requests = append(p.Requests, r) }

func (p *Plan) addRole(name string) {
	if !p.have.hasRole(name) {
		p.send(Request{Op: RoleAdd, Role: name})
	}
}

func (p *Plan) deleteRole(name string) {
	if p.have.hasRole(name) {
		p.send(Request{Op: RoleDelete, Role: name})
	}
}

func (p *Plan) deletePasswordRoles(user, except string) {
	for _, digest := range p.have.named(passwordRole + user + ":") {
		if role := passwordRole + user + ":" + digest; role != except {
			p.deleteRole(role)
		}
	}
}

func (p *Plan) deleteUser(name string) {
	if _, exists := p.have.Users[name]; exists {
		p.send(Request{Op: UserDelete, User: name})
	}
	p.deletePasswordRoles(name, "")
	p.deleteRole(RoleOf(name))
}

func (p *Plan) turnOff(c *spec.Cluster) {
	if p.have.TurnsOff(c) {
		var names []string
		for _, client := range c.Clients {
			names = append(names, client.Name)
		}
		p.describe("turn etcd's authentication off, which gives every certificate full access: %s", strings.Join(names, ", "))
		p.send(Request{Op: AuthDisable})
	}
	p.deleteRole(EnabledRole)
	for _, member := range p.have.named(watchesRole) {
		p.deleteRole(watchesRole + member)
	}
	for _, name := range p.have.named(userRole) {
		p.deleteUser(name)
	}
	if !p.IsEmpty() {
		p.describe("delete the users and roles that etcdgen has created")
	}
}

// markWatches comes before any permission is taken, so that a run which is cut off leaves the restarts to the next.
func (p *Plan) markWatches(c *spec.Cluster) {
	changes := p.Requests
	p.Requests = nil
	for _, m := range c.Members {
		if p.takesAway {
			p.addRole(watchesRole + m.Name)
		}
		if p.takesAway || p.have.hasRole(watchesRole+m.Name) {
			p.EndWatches = append(p.EndWatches, m.Name)
		}
	}
	for _, name := range p.have.Unlisted {
		// An earlier machine may still have the name of one in the file.
		if _, err := c.Member(name); err != nil && p.takesAway {
			p.addRole(watchesRole + name)
		}
	}
	// The mark of a member that was removed does no harm, and is no reason for a run of its own.
	if p.Requests = append(p.Requests, changes...); len(changes) == 0 {
		return
	}
	for _, name := range p.have.named(watchesRole) {
		if _, err := c.Member(name); err != nil && !slices.Contains(p.have.Unlisted, name) {
			p.describe("forget %s, which has left the cluster", name)
			p.deleteRole(watchesRole + name)
		}
	}
}
