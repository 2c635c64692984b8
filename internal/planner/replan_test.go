package planner

import (
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestALaterPlanGoesOnOnlyWithWhatWasShown(t *testing.T) {
	upgrade := config(3, version("3.7.4"))
	for name, test := range map[string]struct {
		to        string
		meanwhile func(*world)
		// done counts the steps that were carried out; want is the outline of the rest.
		done          int
		want, refusal string
	}{
		"nothing changed": {to: upgrade, done: 2, want: rolling},
		"a member went down": {
			to: upgrade, done: 2, meanwhile: func(w *world) { w.down("m3") }, want: "restart m3, restart m2, restart m1",
		},
		"a file more is needed": {
			to: upgrade, meanwhile: func(w *world) { delete(w.machines["m3"].Files.Found, member.ClusterEnv) },
			refusal: "write " + member.ClusterEnv,
		},
		"a restart is needed after all": {
			to: config(4), meanwhile: func(w *world) { w.machines["m2"].State.Active = false },
			refusal: "m2: update, and start",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := installed(t, config(3))
			shown := must.Get(w.plan(test.to, Options{}))
			if test.meanwhile != nil {
				test.meanwhile(w)
			}
			rest, err := must.Get(w.plan(test.to, Options{})).Remaining(shown, shown.Steps[:test.done])
			if test.refusal != "" {
				if err == nil || !strings.Contains(err.Error(), test.refusal) {
					t.Fatalf("got %v, want a refusal with %q", err, test.refusal)
				}
				return
			}
			must.Succeed(t, err)
			if got := outline(&Plan{Steps: rest}); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
