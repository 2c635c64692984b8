package rbac

import (
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// State is etcd's users and roles.
type State struct {
	Enabled bool
	// Users maps each to its roles.
	Users map[string][]string
	// Roles has the permissions of etcdgen's own roles, and no others.
	Roles map[string][]Permission
	// Unlisted are the members that etcd has and the file lacks. They serve watches too, and may be listed again.
	Unlisted []string
}

// Clients lists the clients for which etcdgen has created a user.
func (s State) Clients() []string {
	return slices.DeleteFunc(s.named(userRole), func(name string) bool { return name == Root || name == certs.PeerCommonName })
}

// TurnsOff reports whether the file asks for an end to the authentication that etcdgen has turned on.
func (s State) TurnsOff(c *spec.Cluster) bool {
	return !c.HasLimits() && s.Enabled && s.hasRole(EnabledRole)
}

func (s State) hasRole(name string) bool {
	_, exists := s.Roles[name]
	return exists
}

// named gives the ends of the roles that start with prefix, sorted.
func (s State) named(prefix string) (names []string) {
	for role := range s.Roles {
		if name, found := strings.CutPrefix(role, prefix); found {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Applied is what etcd has once the file's roles and permissions are set.
func Applied(c *spec.Cluster, s Passwords) State {
	if !c.HasLimits() {
		return State{}
	}
	state := State{Enabled: true, Users: map[string][]string{}, Roles: map[string][]Permission{EnabledRole: nil}}
	for _, user := range Users(c, s) {
		state.Users[user.Name], state.Roles[RoleOf(user.Name)] = user.Roles(), user.Permissions
		if user.Password != "" {
			state.Roles[user.PasswordRole()] = nil
		}
	}
	return state
}
