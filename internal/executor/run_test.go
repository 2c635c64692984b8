package executor

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/planner"
)

const (
	option  = "etcd: {options: {snapshot-count: 5000}}"
	upgrade = "etcd: {version: 3.7.4}"
	second  = "install m2, restart m2, commit m2"
	rolling = second + ", install m3, restart m3, commit m3, install m1, transfer from m1, restart m1, commit m1"

	moveBack = "move m2 to https://m2.etcd.test:2380"
)

var errBroken = errors.New("broken")

func fails(call string) func(*fake) {
	return func(f *fake) { f.on[call] = func() error { return errBroken } }
}

// downAt has a member go down the first time that a call is made.
func downAt(call, name string) func(*fake) {
	return func(f *fake) {
		f.on[call] = func() error {
			f.down[name] = true
			delete(f.on, call)
			return nil
		}
	}
}

func TestRun(t *testing.T) {
	for name, test := range map[string]struct {
		from, to string
		// meanwhile comes after the plan was shown.
		meanwhile    func(*fake)
		calls, fails string
	}{
		"nothing to do": {},
		"one member at a time, and the leader last": {to: option, calls: rolling},
		"what needs no restart gets none": {
			to: "network: {firewall: false}", calls: "install m2, commit m2, install m3, commit m3, install m1, commit m1",
		},
		"a failed install is rolled back with no restart": {
			to: option, meanwhile: fails("install m2"), calls: "install m2, roll back m2, commit m2", fails: "has its earlier files again",
		},
		"a member that does not come back restarts on its earlier files, and the others are left alone": {
			to: option, meanwhile: downAt("restart m2", "m2"),
			calls: "install m2, restart m2, roll back m2, restart m2, commit m2", fails: "did not come back",
		},
		"a failed rollback stays pending": {
			to: option, meanwhile: func(f *fake) { fails("install m2")(f); fails("roll back m2")(f) },
			calls: "install m2, roll back m2", fails: "rolling back failed too",
		},
		"and yet brings etcd back, which a unit may need": {
			to: option, meanwhile: func(f *fake) { downAt("restart m2", "m2")(f); fails("roll back m2")(f) },
			calls: "install m2, restart m2, roll back m2, restart m2, roll back m2", fails: "rolling back failed too",
		},
		"no member is touched once another is down": {
			to: option, meanwhile: downAt("commit m2", "m1"), calls: second, fails: "would cost the quorum",
		},
		"nor restarted if another goes down while it gets its files": {
			to: option, meanwhile: downAt("install m2", "m3"), calls: "install m2, roll back m2, commit m2", fails: "would cost the quorum",
		},
		"nor without the maintenance lock": {to: option, meanwhile: fails("lock m3"), calls: second, fails: "broken"},
		"nor if its peers would not find it afterwards": {
			to: option, meanwhile: func(f *fake) { f.on["resolve m2.etcd.test"] = func() error { return nil } },
			calls: "install m2, roll back m2, commit m2", fails: "does not resolve",
		},
		"a member that returns to its earlier address needs its earlier DNS record": {
			to: option, calls: "install m2, restart m2, roll back m2, restart m2, commit m2", fails: "point that record at 10.0.0.22",
			meanwhile: func(f *fake) {
				f.nodes[1].State.Listen = member.Env{member.PrivateIPVar: "10.0.0.22"}
				f.nodes[1].State.Metadata = member.Env{member.DeclaredIPVar: "10.0.0.22"}
				downAt("restart m2", "m2")(f)
			},
		},
		"a step that the plan did not show is not taken": {
			to: option, meanwhile: func(f *fake) { delete(f.nodes[1].Files.Found, member.ClusterEnv) }, fails: "its plan did not show",
		},
		"an upgrade has its image and a snapshot first": {to: upgrade, calls: "pull, snapshot, " + rolling},
		"and does not begin without that snapshot":      {to: upgrade, meanwhile: fails("snapshot"), calls: "pull, snapshot", fails: "broken"},
		"data of the newer series is not given the earlier etcd": {
			to: upgrade, calls: "pull, snapshot, install m2, restart m2", fails: "was not rolled back",
			meanwhile: func(f *fake) {
				f.on["restart m2"] = func() error {
					f.down["m2"], f.nodes[1].Running.Minor = true, 7
					return nil
				}
			},
		},
		"the cluster hears of a new peer URL before the restart": {
			to: "etcd: {peerPort: 3380}", meanwhile: fails("move m2 to https://m2.etcd.test:3380"),
			calls: "install m2, move m2 to https://m2.etcd.test:3380, roll back m2, commit m2", fails: "cannot change its peer URL",
		},
		"etcd comes back though the cluster does not take the earlier peer URL at once": {
			to: "etcd: {peerPort: 3380}", fails: "has its earlier files again",
			calls: "install m2, move m2 to https://m2.etcd.test:3380, restart m2, roll back m2, " + moveBack + ", restart m2, " + moveBack + ", commit m2",
			meanwhile: func(f *fake) {
				downAt("restart m2", "m2")(f)
				f.on[moveBack] = func() error {
					delete(f.on, moveBack)
					return errBroken
				}
			},
		},
		"a revocation that the members do not show is no success": {
			from: "clients: [{name: app}]", calls: "revoke, transfer from m1, restart m1", fails: "may still serve certificates",
			meanwhile: func(f *fake) { f.nodes[0].State.Revocations.OutdatedConnections = true },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, plan := planned(t, test.from, test.to)
			if test.meanwhile != nil {
				test.meanwhile(f)
			}
			calls, err := f.run(plan)
			if calls != test.calls {
				t.Errorf("got  %s\nwant %s", calls, test.calls)
			}
			if (err == nil) != (test.fails == "") || !strings.Contains(fmt.Sprint(err), test.fails) {
				t.Errorf("got %v, want %q", err, test.fails)
			}
		})
	}
}

func TestAFailingAgentEndsOnlyOneThatRuns(t *testing.T) {
	for running, tried := range map[bool]int{true: 1, false: 3} {
		f, plan := planned(t, "", "")
		for _, n := range f.nodes {
			n.State.Agent.Running = running
		}
		plan.Steps = []planner.Step{{Kind: planner.InstallAgent, Members: []string{"m1", "m2", "m3"}}}
		fails(string(planner.InstallAgent))(f)
		if _, err := f.run(plan); !errors.Is(err, errBroken) || len(f.calls) != tried {
			t.Errorf("with running agents (%t): got %q and %v, want %d tries", running, f.calls, err, tried)
		}
	}
}

// An earlier run may have restarted etcd on what is pending, and only that shows the next run that it must restart it again.
func TestFailedCertificatesLeaveAnEarlierRunsRestartOwed(t *testing.T) {
	f, plan := planned(t, "", "certs: {extraNames: [more.test]}")
	plan.Steps = []planner.Step{{Kind: planner.DeliverCertificates, Members: []string{"m2"}}}
	f.nodes[1].State.Pending = []string{member.EtcdEnv}
	fails("install m2")(f)
	if calls, err := f.run(plan); calls != "install m2, roll back m2" || !errors.Is(err, errBroken) {
		t.Errorf("got %q and %v", calls, err)
	}
}
