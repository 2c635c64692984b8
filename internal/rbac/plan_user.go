package rbac

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/problem"
)

func (p *Plan) addUser(user User) error {
	role := RoleOf(user.Name)
	roles, exists := p.have.Users[user.Name]
	if exists && !p.have.hasRole(role) {
		return checkOthersUser(user, roles)
	}
	before := len(p.Requests)
	p.addRole(role)
	granted := p.setPassword(user, exists)
	have := p.have.Roles[role]
	for _, want := range user.Permissions {
		if !slices.Contains(have, want) {
			p.send(Request{Op: RoleGrantPermission, Role: role, Permission: want})
		}
	}
	for _, name := range user.Roles() {
		if !slices.Contains(granted, name) {
			p.send(Request{Op: UserGrantRole, User: user.Name, Role: name})
		}
	}

	var lost []string
	for _, name := range granted {
		if !slices.Contains(user.Roles(), name) {
			lost, p.takesAway = append(lost, "have the role "+name), p.takesAway || !user.IsRoot()
			p.send(Request{Op: UserRevokeRole, User: user.Name, Role: name})
		}
	}
	for _, old := range have {
		if slices.ContainsFunc(user.Permissions, old.hasRangeOf) {
			continue
		}
		if !user.IsRoot() && !slices.ContainsFunc(user.Permissions, func(kept Permission) bool { return kept.includes(old) }) {
			lost, p.takesAway = append(lost, old.String()), true
		}
		p.send(Request{Op: RoleRevokePermission, Role: role, Permission: old})
	}
	// A user that is made anew has had all its roles taken. If a run was cut off in the middle
	// of that, only its own role still tells of full access, by having no permissions.
	if !user.IsRoot() && (slices.Contains(roles, Root) || p.have.hasRole(role) && len(have) == 0) {
		p.takesAway = true
	}
	if len(p.Requests) > before {
		p.describeUser(user, lost)
	}
	return nil
}

// checkOthersUser leaves a user that etcdgen did not create as it is, if it will do.
func checkOthersUser(user User, roles []string) error {
	if user.IsRoot() && user.Password == "" && slices.Contains(roles, Root) {
		return nil
	}
	return problem.New(fmt.Sprintf("etcd has a user %s that etcdgen did not create, and so does not change", user.Name),
		"delete it with "+problem.Command([]string{"etcdctl", "user", "delete", user.Name})+", and apply again")
}

// setPassword also creates the user, and gives the roles that it has after that.
//
// Wherever a run is cut off, the password roles tell the truth about a user that exists:
// none means that it has no password, one names its password, and more mean that it is not known.
func (p *Plan) setPassword(user User, exists bool) (roles []string) {
	recorded, hasPassword := len(p.have.named(passwordRole+user.Name+":")), user.Password != ""
	// Whether a user can have a password is fixed when it is created.
	if exists && hasPassword != (recorded > 0) {
		p.send(Request{Op: UserDelete, User: user.Name})
		exists = false
	}
	if hasPassword {
		p.addRole(user.PasswordRole())
	}
	if exists && hasPassword && (recorded > 1 || !p.have.hasRole(user.PasswordRole())) {
		p.describe("%s: change its password, after which it needs its new files", user.Name)
		p.send(Request{Op: UserChangePassword, User: user.Name, Password: user.Password})
	}
	p.deletePasswordRoles(user.Name, user.PasswordRole())
	if exists {
		return p.have.Users[user.Name]
	}
	p.send(Request{Op: UserAdd, User: user.Name, Password: user.Password})
	return nil
}

func (p *Plan) describeUser(user User, lost []string) {
	text := "full access"
	if !user.IsRoot() {
		var may []string
		for _, permission := range user.Permissions {
			may = append(may, permission.String())
		}
		text = "may " + strings.Join(may, ", ")
	}
	if user.Password != "" {
		text += ", by password"
	}
	if len(lost) > 0 {
		text += "; may no longer " + strings.Join(lost, ", ")
	}
	p.describe("%s: %s", user.Name, text)
}
