package rbac

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// authStore is etcd's, with the passwords of which etcd does not tell.
type authStore struct {
	State
	passwords map[string]string
}

// after leaves s as it is.
func (s authStore) after(t *testing.T, requests []Request) authStore {
	s.Users, s.Roles, s.passwords = maps.Clone(s.Users), maps.Clone(s.Roles), maps.Clone(s.passwords)
	revoke := func(user, role string) {
		s.Users[user] = slices.DeleteFunc(slices.Clone(s.Users[user]), func(name string) bool { return name == role })
	}
	for _, r := range requests {
		_, hasUser := s.Users[r.User]
		if r.User != "" && hasUser == (r.Op == UserAdd) || r.Role != "" && r.Role != Root && s.hasRole(r.Role) == (r.Op == RoleAdd) {
			t.Fatalf("etcd refuses %+v in %+v", r, s)
		}
		otherPermissions := slices.DeleteFunc(slices.Clone(s.Roles[r.Role]), r.Permission.hasRangeOf)
		switch r.Op {
		case AuthEnable, AuthDisable:
			s.Enabled = r.Op == AuthEnable
		case UserAdd:
			s.Users[r.User], s.passwords[r.User] = nil, r.Password
		case UserDelete:
			delete(s.Users, r.User)
			delete(s.passwords, r.User)
		case UserChangePassword:
			if s.passwords[r.User] != "" {
				s.passwords[r.User] = r.Password
			}
		case UserGrantRole:
			s.Users[r.User] = append(slices.Clone(s.Users[r.User]), r.Role)
		case UserRevokeRole:
			revoke(r.User, r.Role)
		case RoleAdd:
			s.Roles[r.Role] = nil
		case RoleDelete:
			delete(s.Roles, r.Role)
			for user := range s.Users {
				revoke(user, r.Role)
			}
		case RoleGrantPermission:
			s.Roles[r.Role] = append(otherPermissions, r.Permission)
		case RoleRevokePermission:
			s.Roles[r.Role] = otherPermissions
		}
	}
	return s
}

// String leaves out the restarts that are due.
func (s authStore) String() string {
	roles := maps.Clone(s.Roles)
	delete(roles, WatchesRoleOf("a"))
	return fmt.Sprint(s.Enabled, s.Users, roles, s.passwords)
}

func (s authStore) mayRead(user, key string) bool {
	return !s.Enabled || slices.ContainsFunc(s.Users[user], func(role string) bool {
		return role == Root || slices.ContainsFunc(s.Roles[role], func(p Permission) bool { return p.includes(Permission{Key: key}) })
	})
}

type onePassword string

func (p onePassword) Password(string) string { return string(p) }

func TestAnyFileIsInForceAfterARunThatWasCutOffAnywhere(t *testing.T) {
	const other = "{name: b, read: [/b]}"
	planners := map[string]func(authStore) []Request{}
	for name, file := range map[string]struct {
		clients  string
		password onePassword
	}{
		"no permissions":            {"{name: a}", ""},
		"no client":                 {other, ""},
		"full access":               {"{name: a}, " + other, ""},
		"a certificate":             {"{name: a, write: [/a]}, " + other, ""},
		"another prefix":            {"{name: a, read: [/c]}, " + other, ""},
		"a password":                {"{name: a, write: [/a], auth: password}, " + other, "first"},
		"another password":          {"{name: a, read: [/a], auth: password}, " + other, "second"},
		"full access with password": {"{name: a, auth: password}, " + other, "third"},
	} {
		c := clusterWith(file.clients)
		planners[name] = func(s authStore) []Request { return must.Get(NewPlan(c, Users(c, file.password), s.State)).Requests }
	}
	empty := authStore{State{Users: map[string][]string{}, Roles: map[string][]Permission{}}, map[string]string{}}
	applied, wanted := map[string]authStore{}, map[string]string{}
	for name, plan := range planners {
		applied[name] = empty.after(t, plan(empty))
		delete(applied[name].Roles, WatchesRoleOf("a"))
		wanted[name] = applied[name].String()
	}
	for first, before := range applied {
		for second, cutOff := range planners {
			requests := cutOff(before)
			for sent := range len(requests) + 1 {
				cut := before.after(t, requests[:sent])
				for third, plan := range planners {
					end, story := cut.after(t, plan(cut)), fmt.Sprintf("%s, then %d requests towards %s, then %s", first, sent, second, third)
					if got := end.String(); got != wanted[third] {
						t.Fatalf("%s:\n got %s\nwant %s", story, got, wanted[third])
					}
					for _, key := range []string{"/a", "/b", "/c"} {
						if (before.mayRead("a", key) || cut.mayRead("a", key)) && !end.mayRead("a", key) && !end.hasRole(WatchesRoleOf("a")) {
							t.Fatalf("%s: a watch on %s outlives the permission for it", story, key)
						}
					}
				}
			}
		}
	}
}
