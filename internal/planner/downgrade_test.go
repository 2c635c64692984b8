package planner

import (
	"slices"
	"testing"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// applied gives the members a generation, and has them tell the version of their data.
func applied(more ...func(*world)) func(*world) {
	return func(w *world) {
		for i, m := range w.report.Members {
			w.machines[m.Name].State.Generations.IDs = []history.ID{{Number: 1}}
			w.report.Members[i].StorageSeries = 6
		}
		for _, spoil := range more {
			spoil(w)
		}
	}
}

// generationOf has the newest generation know of etcd up to that series.
func generationOf(series int) func(*world) {
	return func(w *world) {
		for _, m := range w.machines {
			id := history.ID{Number: 1}
			m.State.Generations = history.Held{IDs: []history.ID{id}, Newest: history.Generation{ID: id, Series: series}}
		}
	}
}

func enabled(w *world) {
	w.report.Downgrade = &health.Downgrade{To: "3.5"}
	for i := range w.report.Members {
		w.report.Members[i].StorageSeries = 5
	}
}

func runsOlder(names ...string) func(*world) {
	return func(w *world) {
		for _, name := range names {
			m := w.machines[name]
			older := must.Get(Installed(w.parse(config(3, version("3.5.36"))), m.Member, w.keys, spec.Addresses{name: m.IP}))
			m.Running, m.State.Etcd, m.State.Earlier, m.Files = older.Running, older.State.Etcd, older.State.Etcd, older.Files
		}
	}
}

func stoppedForRepair(name string) func(*world) {
	return func(w *world) {
		stop := member.Stop{By: "ops@laptop", Reason: "a new fan"}
		w.down(name)
		w.machines[name].State.Active, w.machines[name].State.Hold = false, stop.Hold()
		w.report.Members[slices.IndexFunc(w.report.Members, func(m health.Member) bool { return m.Name == name })].Stopped = &stop
	}
}

func TestDowngrades(t *testing.T) {
	const whole = "pull m1 m2 m3, snapshot, start-downgrade, " + rolling + ", end-downgrade"
	older, newer := config(3, version("3.5.36")), config(3, version("3.6.17"))
	blank := func(w *world) {
		w.down("m3")
		w.machines["m3"].State.HasData, w.machines["m3"].State.Active = false, false
		w.machines["m3"].Running = etcdconfig.Version{}
	}
	checkPlans(t, map[string]planCase{
		"by one series":        {to: older, spoil: applied(), want: whole, note: "cannot restore the snapshots from before"},
		"with no generation":   {to: older, refusal: "the members have no generation"},
		"by two":               {from: config(3, version("3.7.4")), to: older, spoil: applied(), refusal: "apply a release of 3.6 first"},
		"to too old a release": {to: config(3, version("3.5.31")), spoil: applied(), refusal: "must go to 3.5.32 or later"},
		"without a quorum":     {to: older, spoil: applied(down("m2", "m3")), refusal: "takes a quorum"},

		"after an upgrade by the boot server": {to: older, spoil: applied(generationOf(5)), refusal: "no apply has brought 3.6"},
		"after an upgrade by apply":           {to: older, spoil: applied(generationOf(6)), want: whole},

		"with one off, all else is done": {
			from: config(5), to: config(5, version("3.5.36"), "network: {firewall: false}"), spoil: applied(off("m5")),
			want: "update m2, update m3, update m4, update m1", left: "takes every member, and m5 does not serve",
		},
		"with one off, the options stay too": {
			from: config(3, option), to: older, spoil: applied(off("m3")), left: "takes every member", note: "keep etcd 3.6.17",
		},
		"with one stopped": {to: older, spoil: applied(stoppedForRepair("m3")), left: "member start"},
		"with one that has left the file": {
			from: config(4), to: older, spoil: applied(), want: quiet, left: "takes every member, and m4 is not in the file",
		},

		"cut off once enabled": {to: older, spoil: applied(enabled), want: whole},
		"cut off after one":    {to: older, spoil: applied(enabled, runsOlder("m2")), want: "pull m1 m3, restart m3, restart m1, end-downgrade"},
		"cut off after all":    {to: older, spoil: applied(enabled, runsOlder("m1", "m2", "m3")), want: "end-downgrade"},
		"cut off, and one is blank": {
			to: older, spoil: applied(enabled, blank), want: "cancel-downgrade, restart m3", left: "m3 has yet to join",
		},
		"cut off after one, and one is blank": {
			to: older, spoil: applied(enabled, runsOlder("m2"), blank), want: "cancel-downgrade, pull m1 m3, restart m3, restart m1",
		},
		"called off":             {to: newer, spoil: applied(enabled), want: "cancel-downgrade"},
		"called off after one":   {to: newer, spoil: applied(enabled, runsOlder("m2")), want: "cancel-downgrade, pull m2, snapshot, restart m2"},
		"a file with no version": {to: config(3), spoil: applied(enabled), want: "cancel-downgrade"},
		"data that is not ready": {to: older, spoil: applied(runsOlder("m2")), left: "the data of m3 is not ready for etcd 3.5"},
	})
}

func TestTheWaitForADowngradesSnapshotIsRepeated(t *testing.T) {
	file := config(3, version("3.5.36"), "backups: {to: s3://bucket/prod, encryptTo: []}")
	for name, test := range map[string]struct {
		generation       int
		uploader, former string
		waits            bool
	}{
		"the snapshot is from before":   {6, "3.6", "", true},
		"and the file was edited since": {5, "3.6", "3.5", true},
		"no agent knows of one":         {6, "", "", true},
		"it is there":                   {6, "3.5", "3.6", false},
		"it was there before an outage": {6, "", "3.5", false},
		"an outage, and no downgrade":   {5, "", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := installed(t, file)
			generationOf(test.generation)(w)
			w.machines["m1"].Uploads = member.UploadStatus{Uploading: true, SnapshotSeries: test.uploader}
			w.machines["m2"].Uploads = member.UploadStatus{SnapshotSeries: test.former}
			plan, err := w.plan(file, Options{})
			w.must(err)
			if slices.ContainsFunc(plan.Steps, func(s Step) bool { return s.Kind == AwaitUpload }) != test.waits {
				t.Errorf("the plan is %q", outline(plan))
			}
		})
	}
}

func TestAStoppedMemberStaysStopped(t *testing.T) {
	const others = "restart m2, restart m3, restart m4, restart m1"
	stopped := stoppedForRepair("m5")
	checkPlans(t, map[string]planCase{
		"no change":  {from: config(5), to: config(5), spoil: stopped, note: "m5 was stopped by ops@laptop"},
		"an option":  {from: config(5), to: config(5, option), spoil: stopped, want: "update m5, " + others},
		"an upgrade": {from: config(5), to: config(5, version("3.7.4")), spoil: stopped, left: "bring m5 back first, with `etcdgen member start"},
		"its machine is off": {
			from: config(5), to: config(5), spoil: func(w *world) { stopped(w); w.off("m5") }, left: "a new fan",
		},
		"its data disk is new": {from: config(5), to: config(5), note: "a new fan", spoil: func(w *world) {
			stopped(w)
			w.machines["m5"].State.Hold, w.machines["m5"].State.HasData = "", false
		}},
	})
}
