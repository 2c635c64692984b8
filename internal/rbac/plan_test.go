package rbac

import (
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func clusterWith(clients string) *spec.Cluster {
	return must.Get(spec.Parse("c.yaml",
		[]byte("name: c\ndomain: etcd.test\nplatform: vultr\nmembers: [{name: a}]\nclients: ["+clients+"]")))
}

// stateOf is etcd once it has been brought to that file, which has no client with a password.
func stateOf(clients string) State {
	state := State{Enabled: true, Users: map[string][]string{}, Roles: map[string][]Permission{EnabledRole: nil}}
	for _, user := range Users(clusterWith(clients), nil) {
		state.Users[user.Name], state.Roles[RoleOf(user.Name)] = user.Roles(), user.Permissions
	}
	return state
}

func TestWatchesAreEndedOnlyIfAClientCanReadLess(t *testing.T) {
	const other, before = ", {name: b, read: [/b]}", "{name: a, write: [/a/x/], read: [/c/]}"
	for after, want := range map[string]bool{
		"{name: a, write: [/a/], read: [/c/]}":         false,
		"{name: a, read: [/a/x/, /c/]}":                false,
		`{name: a, read: [""]}`:                        false,
		"{name: a}":                                    false,
		before + ", {name: new, write: [/new/]}":       false,
		"{name: a, write: [/a/x/]}":                    true,
		"{name: a, write: [/a/x/y/], read: [/c/]}":     true,
		"{name: a, write: [/a/x0], read: [/c/]}":       true,
		"{name: renamed, write: [/a/x/], read: [/c/]}": true,
	} {
		c := clusterWith(after + other)
		plan := must.Get(NewPlan(c, Users(c, nil), stateOf(before+other)))
		if plan.IsEmpty() || len(plan.EndWatches) > 0 != want {
			t.Errorf("%s: the plan is %q, and ends the watches on %v", after, plan.Lines, plan.EndWatches)
		}
	}
}

func TestAuthenticationThatSomeoneElseTurnedOnStaysOn(t *testing.T) {
	have, c := stateOf("{name: a, write: [/a/]}"), clusterWith("{name: a}")
	turnsOff := func() bool {
		lines := must.Get(NewPlan(c, Users(c, nil), have)).Lines
		return slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, "authentication off") })
	}
	if !turnsOff() {
		t.Error("etcdgen's own stays on")
	}
	if delete(have.Roles, EnabledRole); turnsOff() {
		t.Error("it is turned off")
	}
}

func TestTheServersUserIsRefused(t *testing.T) {
	c := clusterWith("{name: a, write: [/a/]}")
	if _, err := NewPlan(c, Users(c, nil), State{Users: map[string][]string{ServerUser: nil}}); err == nil {
		t.Error("roles are set although any client could act as that user")
	}
}

func TestAPrefixHasTheRangeThatEtcdGivesIt(t *testing.T) {
	for _, prefix := range []string{"", "/a/", "é", "a\xff", "\xff\xff"} {
		if got, want := onPrefix(prefix, false).End, clientv3.GetPrefixRangeEnd(prefix); got != want {
			t.Errorf("%q ends at %q, not at %q", prefix, got, want)
		}
	}
}
