package planner

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
)

func TestSettingsThatTheClusterCannotTake(t *testing.T) {
	const (
		gib  = 1 << 30
		join = "join: {endpoints: ['https://10.0.0.9:2379'], peerNames: [old]}"
	)
	etcd := func(fields string) string { return config(3, "etcd: {"+fields+"}") }
	options := func(text string) string { return etcd("options: {" + text + "}") }
	quota := func(bytes int64) string { return options(fmt.Sprint("quota-backend-bytes: ", bytes)) }
	pinned := func(version, digit string) string {
		return etcd("version: " + version + ", image: r.test/etcd@sha256:" + strings.Repeat(digit, 64))
	}
	holding := func(size int64) func(*world) {
		return func(w *world) {
			for i := range w.report.Members {
				w.report.Members[i].DBSize = size
			}
		}
	}
	silentWith := func(size int64) func(*world) {
		return func(w *world) {
			w.down("m3")
			w.machines["m3"].State.DatabaseSize = size
		}
	}
	withOld := func(size int64) func(*world) {
		return func(w *world) {
			for _, n := range w.machines {
				n.State.HasData = false
			}
			w.report.Members = []health.Member{
				{Name: "old", Old: true, State: health.Voter, ID: 9, Votes: true, Answered: true, DBSize: size},
			}
		}
	}
	for name, test := range map[string]struct {
		from, to string
		spoil    func(*world)
		// want is the outline, or else refusal is part of the error.
		want, refusal string
	}{
		"a quota below the database": {from: config(3), to: quota(gib), spoil: holding(gib + 1),
			refusal: "cluster.yaml:7:18: etcd.options.quota-backend-bytes: the database of m1 takes 1.0 GiB"},
		"a quota that the next writes fill": {
			from: config(3), to: quota(gib), spoil: holding(gib - 1<<20), refusal: "would stop all writes",
		},
		"a lower quota with room": {from: config(3), to: quota(gib), spoil: holding(gib / 2), want: rolling},
		"a deleted quota": {
			from: quota(8 * gib), to: config(3), spoil: holding(3 * gib), refusal: "etcd's default quota of 2.0 GiB",
		},
		"a quota where there was none":   {from: quota(-1), to: quota(gib), spoil: holding(gib), refusal: "set it to 2147483648"},
		"no quota":                       {from: config(3), to: quota(-1), spoil: holding(2 * gib), want: rolling},
		"another change when full":       {from: config(3), to: config(3, option), spoil: holding(2 * gib), want: rolling},
		"a raise that is not enough":     {from: quota(gib), to: quota(gib + 1), spoil: holding(gib), want: rolling},
		"a silent member's database":     {from: config(3), to: quota(gib), spoil: silentWith(gib), refusal: "database of m3"},
		"blank members, a large old one": {from: etcd(join), to: etcd(join), spoil: withOld(3 * gib), refusal: "database of old"},
		"blank members, a small old one": {from: etcd(join), to: etcd(join), spoil: withOld(gib)},
		"a removed member's database": {from: config(3), to: quota(gib), want: "update m3, restart m2, restart m1",
			spoil: func(w *world) {
				silentWith(gib)(w)
				w.report.Members[2].ID, w.report.Members[2].Votes, w.machines["m3"].State.Active = 0, false, false
			}},

		"a new series, the same digest": {from: pinned("3.6.17", "a"), to: pinned("3.7.4", "a"), refusal: "m1 runs 3.6.17"},
		"a new patch, the same digest":  {from: pinned("3.6.16", "a"), to: pinned("3.6.17", "a"), refusal: "m1 runs 3.6.16"},
		"a new patch and digest":        {from: pinned("3.6.16", "a"), to: pinned("3.6.17", "b"), want: "pull m1 m2 m3, " + rolling},
		"the same version and digest":   {from: pinned("3.6.17", "a"), to: pinned("3.6.17", "a")},

		"from one TLS version to the other": {
			from: options("tls-max-version: TLS1.2"), to: options("tls-min-version: TLS1.3"), refusal: "could not talk to m1",
		},
		"from both TLS versions to one": {from: config(3), to: options("tls-min-version: TLS1.3"), want: rolling},

		"the end of an adoption":       {from: etcd(join), to: etcd("bootstrap: false"), want: "snapshot, " + rolling},
		"the end, with a retention":    {from: etcd(join), to: options("auto-compaction-retention: 1h"), want: rolling},
		"a long retention is deleted":  {from: options("auto-compaction-retention: 72"), to: config(3), want: "snapshot, " + rolling},
		"a short retention is deleted": {from: options("auto-compaction-retention: 5m"), to: config(3), want: rolling},
		"a forgotten etcd.join": {from: etcd(join), to: etcd(join), refusal: "would stop the members from compacting",
			spoil: func(w *world) {
				w.machines["m1"].State.Earlier = member.Env{"ETCD_AUTO_COMPACTION_RETENTION": "1h"}
			}},
	} {
		t.Run(name, func(t *testing.T) {
			w := installed(t, test.from)
			if test.spoil != nil {
				test.spoil(w)
			}
			plan, err := w.plan(test.to, Options{})
			if test.refusal != "" {
				if err == nil || !strings.Contains(err.Error(), test.refusal) {
					t.Fatalf("got %v, want a refusal with %q", err, test.refusal)
				}
				return
			}
			w.must(err)
			if got := outline(plan); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
			if said := strings.Contains(plan.String(), "drops history"); said != strings.HasPrefix(test.want, "snapshot") {
				t.Errorf("the note on history does not go with the snapshot:\n%s", plan)
			}
		})
	}
}
