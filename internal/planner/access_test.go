package planner

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/rbac"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

const (
	revokeAll = "revoke m1 m2 m3"
	endAll    = "end-connections m1 m2 m3"
)

// revoked has the members hold a list with that client, and restart since or not.
func revoked(client string, restarted bool) func(*world) {
	return func(w *world) {
		own := credentials.Record{w.keys.EveryCertificateOf(client, time.Now())}.As(credentials.Revoked)
		w.record = credentials.Merge(w.record, own)
		for _, n := range w.machines {
			n.State.Revocations.Listed, n.State.Revocations.OutdatedConnections = own.Serials(), !restarted
		}
	}
}

func TestWhatLeftTheFileIsRevoked(t *testing.T) {
	app := config(3, "clients: [{name: app}]")
	checkPlans(t, map[string]planCase{
		"a client": {from: app, to: config(3), want: revokeAll + ", " + endAll, note: "revoke the client app, which has left"},
		"a client that stays": {
			from: app, to: app, want: revokeAll + ", " + endAll, note: "revoke the earlier certificates of the client app",
			spoil: func(w *world) {
				every := credentials.Record{w.keys.EveryCertificateOf("app", time.Now())}
				w.record = credentials.Merge(w.record, every.As(credentials.Revoked))
			},
		},
		"before the restarts that end its connections anyway": {from: app, to: config(3, option), want: revokeAll + ", " + rolling},
		"once":                        {from: app, to: config(3), spoil: revoked("app", true)},
		"cut off before the restarts": {from: app, to: config(3), spoil: revoked("app", false), want: endAll},
		"on a member that missed it": {from: app, to: config(3), want: "revoke m2, end-connections m2", spoil: func(w *world) {
			revoked("app", true)(w)
			w.machines["m2"].State.Revocations.Listed = nil
		}},
		"a damaged list": {to: config(3), want: "revoke m2, end-connections m2", spoil: func(w *world) {
			w.machines["m2"].State.Revocations.Damaged = true
		}},
		"with one off": {from: app, to: config(3), spoil: off("m3"), want: "revoke m1 m2", left: "m1: open connections"},
		"with one off, and a pause": {
			from: app, to: config(3), spoil: off("m3"), options: Options{AllowPause: true},
			want: "revoke m1 m2, end-connections m1 m2", note: "does not serve while another restarts", left: "ssh",
		},
		"with no quorum": {from: app, to: config(3), spoil: off("m2", "m3"), want: "revoke m1", left: "open connections"},
		"on a member that is not in the file too": {
			from: config(4, "clients: [{name: app}]"), to: config(3), want: revokeAll + " m4, " + quiet + ", " + endAll,
			left: "m4 is in the cluster but not in the file",
		},
		"but not from before the first generation": {
			from: app, to: config(3, option), spoil: func(w *world) { w.record = w.record.As(credentials.Issued) },
			want: rolling, left: "certs revoke",
		},
		"a member that etcd no longer lists": {
			from: config(4), to: config(3), spoil: func(w *world) { w.report.Members = w.report.Members[:3] },
			want: revokeAll + ", " + quiet + ", " + endAll, note: "revoke the member m4",
		},
		"a member's earlier keys, once it has its new ones": {
			to: config(3), want: "update m2, revoke-members m1 m2 m3, " + endAll, note: "earlier certificates of the member m2",
			spoil: func(w *world) { w.keys.Revoke(credentials.Holder{Member: "m2"}, time.Now()) },
		},
		"and not while it is off": {to: config(3), left: "a member may still need them", spoil: func(w *world) {
			w.keys.Revoke(credentials.Holder{Member: "m2"}, time.Now())
			w.off("m2")
		}},
	})
}

func TestAuthenticationGoesOffLast(t *testing.T) {
	limited := config(3, "clients: [{name: app, read: [/app/]}]")
	// The only use of an update here is to tell the members whether to join under authentication.
	steps := func(t *testing.T, spoil func(*world), options Options) (kinds string, left error) {
		w := installed(t, limited)
		spoil(w)
		plan := must.Get(w.plan(config(3), options))
		plan.Steps = slices.DeleteFunc(plan.Steps, func(s Step) bool { return s.Kind == UpdateMember && s.Update.Restart != Restart })
		return outline(plan), errors.Join(plan.Missed...)
	}
	if got, left := steps(t, func(*world) {}, Options{}); got != revokeAll+", rights, "+endAll+", disable-auth" || left != nil {
		t.Errorf("got %q, which leaves: %v", got, left)
	}
	for name, test := range map[string]struct {
		spoil   func(*world)
		options Options
	}{
		"one is off":              {spoil: off("m3")},
		"one is off, and a pause": {off("m3"), Options{AllowPause: true}},
		"the client is undecided": {spoil: func(w *world) { w.record = w.record.As(credentials.Issued) }},
	} {
		got, left := steps(t, test.spoil, test.options)
		if !strings.Contains(got, "rights") || strings.Contains(got, "disable-auth") ||
			!strings.Contains(fmt.Sprint(left), "authentication stays on") {
			t.Errorf("%s: got %q, which leaves: %v", name, got, left)
		}
	}
}

func TestARevokedNameGainsNothingUntilItsConnectionsHaveEnded(t *testing.T) {
	file := func(rights string) string { return config(3, "clients: [{name: app, "+rights+"}]") }
	before, wider := file("read: [/app/, /old/]"), file("read: [/app/], write: [/new/]")
	leaked := func(w *world) { w.keys.Revoke(credentials.Holder{Client: "app"}, time.Now()) }
	const first = revokeAll + ", rights, " + endAll + ", end-watches m1 m2 m3"
	checkPlans(t, map[string]planCase{
		"more":          {from: before, to: wider, spoil: leaked, want: first + ", grant-rights", note: "grant the new permissions of app"},
		"less":          {from: before, to: file("read: [/app/]"), spoil: leaked, want: first},
		"no revocation": {from: before, to: wider, want: "rights, end-watches m1 m2 m3"},
		"a member is off": {
			from: before, to: wider, spoil: func(w *world) { leaked(w); w.off("m3") },
			want: "revoke m1 m2, rights", left: "the new permissions of app are not granted yet",
		},
	})
}

func TestWithoutAQuorumEveryRevokedNameIsWithheld(t *testing.T) {
	file := config(3, "clients: [{name: app, read: [/app/]}, {name: other, read: [/other/]}]")
	w := installed(t, file)
	w.keys.Revoke(credentials.Holder{Client: "app"}, time.Now())
	w.down("m2", "m3")
	w.machines["m2"].State.Active, w.machines["m3"].State.Active = false, false
	facts := must.Get(w.plan(file, Options{})).Facts
	facts.Rights = &Rights{Users: rbac.Users(facts.Cluster, w.keys)}
	plan := must.Get(New(facts, Options{}))
	i := slices.IndexFunc(plan.Steps, func(s Step) bool { return s.Kind == SetRights })
	if i < 0 || !slices.Equal(plan.Steps[i].Withheld, []string{"app"}) || plan.Steps[len(plan.Steps)-1].Kind != GrantRights {
		t.Fatalf("the plan is:\n%s", plan)
	}
	// If authentication turns out to be off, a client without a user would lose all access.
	if lines := must.Get(facts.Rights.Plan(facts.Cluster, []string{"app"})).Lines; !slices.Contains(lines, `app: may read "/app/"`) {
		t.Errorf("with authentication off, it does this: %q", lines)
	}
}

func TestWithAMemberOffOnlyTheRestartsWait(t *testing.T) {
	edited := strings.Replace(config(3, option), "sshKeys: ["+clustertest.SSHKey, "sshKeys: ["+clustertest.SSHKey+" renamed", 1)
	checkPlans(t, map[string]planCase{
		"an SSH key and an option": {to: edited, spoil: off("m3"), want: "update m2, update m1", left: "--allow-pause"},
		"with a pause": {
			to: edited, spoil: off("m3"), options: Options{AllowPause: true}, want: "restart m2, restart m1", left: "ssh",
		},
		"a pause allows no upgrade": {
			to: config(3, version("3.7.4")), spoil: off("m3"), options: Options{AllowPause: true}, left: "needs every voter",
		},
	})
	// The next reboot would otherwise put the option in force, with nobody watching.
	w := installed(t, config(3))
	w.off("m3")
	for _, step := range must.Get(w.plan(edited, Options{})).Steps {
		if step.Update.Touches(member.EtcdEnv) {
			t.Errorf("%s gets etcd's new settings", step.Members)
		}
	}
}

// blank gives the members new machines, which wait for their keys.
func (w *world) blank(names ...string) {
	w.down(names...)
	for _, name := range names {
		n := w.machines[name]
		n.State.HasData, n.State.CA, n.State.ServerCert, n.State.PeerCert, n.Running = false, "", "", "", etcdconfig.Version{}
		maps.DeleteFunc(n.Files.Found, func(path string, _ member.Found) bool { return strings.HasPrefix(path, member.TLSDir) })
	}
}

func TestBlankMachinesFoundNoClusterInPlaceOfTheRecordedOne(t *testing.T) {
	const starts = "restart m1, restart m2, restart m3"
	fresh := func(w *world) {
		w.blank("m1", "m2", "m3")
		w.report = &health.Report{}
	}
	lost := func(w *world) {
		fresh(w)
		w.report.Recorded = member.Lineage{ID: 0xc1}
	}
	newCluster := Options{NewCluster: true}
	checkPlans(t, map[string]planCase{
		"the first time": {to: config(3), spoil: fresh, want: starts},
		"after a loss":   {to: config(3), spoil: lost, refusal: "etcdgen restore"},
		"while one that may have the data is off": {
			to: config(3), spoil: func(w *world) { lost(w); w.off("m3") }, refusal: "bring those members back",
		},
		"when asked to":                  {to: config(3), spoil: lost, options: newCluster, want: starts, note: "new, empty cluster"},
		"asked, with data":               {to: config(3), options: newCluster, refusal: "some member has data"},
		"asked, against the file's word": {to: config(3, "etcd: {bootstrap: false}"), spoil: lost, options: newCluster, refusal: "is false"},
	})
}

func TestALiveMemberIsEvictedOnlyByName(t *testing.T) {
	misled := func(runs bool) func(*world) {
		return func(w *world) {
			before := w.report.Members[2]
			if w.blank("m3"); runs {
				w.report.Members[2] = before
			}
			w.machines["m3"].Predecessor = Predecessor{netip.MustParseAddr("10.0.0.33"), runs}
		}
	}
	replace := func(name string) Options { return Options{Replace: []string{name}} }
	checkPlans(t, map[string]planCase{
		"unnamed":       {to: config(3), spoil: misled(true), refusal: "pass --replace m3"},
		"another named": {to: config(3), spoil: misled(true), options: replace("m2"), refusal: "no blank machine for m2"},
		"named": {
			to: config(3), spoil: misled(true), options: replace("m3"), want: "replace m3, restart m3", note: "evict the live member",
		},
		"a dead one":     {to: config(3), spoil: misled(false), want: "replace m3, restart m3", note: "does not answer"},
		"no such member": {to: config(3), options: replace("m9"), refusal: "no blank machine for m9"},
	})
}

func TestTheWeeklyWindowEndsOnlyAfterTheAgentIsInstalled(t *testing.T) {
	w := installed(t, config(3))
	w.machines["m3"].Agent.Err = errors.New("there is no build for it")
	plan := must.Get(w.plan(config(3, "updates: {}"), Options{}))
	if got := outline(plan); got != quiet+", install-agent m1 m2, lock-updates m1 m2" || len(plan.Missed) == 0 {
		t.Errorf("got %q, which leaves %v", got, plan.Missed)
	}
	for _, step := range plan.Steps {
		if step.Update.Touches(member.ZincatiConfig) {
			t.Errorf("%s loses its window before its agent answers", step.Members)
		}
	}
	if !strings.Contains(plan.String(), "weekly") {
		t.Errorf("the plan does not tell:\n%s", plan)
	}
}

func TestOnlyARevocationChangesAPassword(t *testing.T) {
	w := installed(t, config(3))
	with, without := w.parse(config(3, "clients: [{name: web, auth: password}]")), w.parse(config(3, "clients: [{name: web}]"))
	access := func(c *spec.Cluster, s *secrets.Secrets, record credentials.Record) *Access {
		return NewAccess(c, s, record, nil, time.Now())
	}
	applied := access(with, w.keys, nil).Record
	rotated := w.keys
	for range 3 {
		rotated = must.Get(rotated.Rotated(without, time.Now()))
	}
	if err := access(with, rotated, applied).CheckPasswords(applied); err == nil || !strings.Contains(err.Error(), "another password") {
		t.Errorf("secrets that were rotated without knowing of it give %v", err)
	}
	must.Succeed(t, access(with, w.keys, applied).CheckPasswords(applied))

	t.Log("unless the client has done without one in between, or is revoked")
	between := access(without, w.keys, applied).Record
	must.Succeed(t, access(with, rotated, between).CheckPasswords(between))
	rotated.Revoke(credentials.Holder{Client: "web"}, time.Now())
	must.Succeed(t, access(with, rotated, applied).CheckPasswords(applied))
}
