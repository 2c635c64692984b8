package rbac

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// State is etcd's users and roles.
type State struct {
	Enabled bool
	// Users maps each to its roles.
	Users map[string][]string
	// Roles has the permissions of etcdgen's own roles, and no others.
	Roles map[string][]Permission
}

// Read takes the root role if authentication is on. Without limits it stops once it has seen that nothing is etcdgen's.
func Read(ctx context.Context, auth clientv3.Auth, hasLimits bool) (State, error) {
	state := State{Users: map[string][]string{}, Roles: map[string][]Permission{}}
	roles, err := auth.RoleList(ctx)
	if err != nil || !hasLimits && !slices.ContainsFunc(roles.Roles, IsOwn) {
		return state, err
	}
	status, err := auth.AuthStatus(ctx)
	if err != nil {
		return state, err
	}
	state.Enabled = status.Enabled
	users, err := auth.UserList(ctx)
	if err != nil {
		return state, err
	}

	// Each question goes through raft, so many are asked at once.
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	for _, name := range users.Users {
		group.Go(func() error {
			user, err := auth.UserGet(ctx, name)
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			state.Users[name] = user.Roles
			return nil
		})
	}
	for _, name := range slices.DeleteFunc(roles.Roles, func(role string) bool { return !IsOwn(role) }) {
		group.Go(func() error {
			role, err := auth.RoleGet(ctx, name)
			if err != nil {
				return err
			}
			var permissions []Permission
			for _, p := range role.Perm {
				permissions = append(permissions, Permission{string(p.Key), string(p.RangeEnd), p.PermType != clientv3.PermRead})
			}
			mu.Lock()
			defer mu.Unlock()
			state.Roles[name] = permissions
			return nil
		})
	}
	return state, group.Wait()
}

// UsersWithPasswords lists those to which etcdgen has given one.
func UsersWithPasswords(ctx context.Context, auth clientv3.Auth) (names []string, err error) {
	roles, err := auth.RoleList(ctx)
	// Under someone else's authentication, an admin that may not ask has set none.
	if errors.Is(err, rpctypes.ErrPermissionDenied) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, role := range roles.Roles {
		if rest, found := strings.CutPrefix(role, passwordRole); found {
			name, _, _ := strings.Cut(rest, ":")
			names = append(names, name)
		}
	}
	return names, nil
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

// Applied is what etcd has once the file's rights are set.
func Applied(c *spec.Cluster, s *secrets.Secrets) State {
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
