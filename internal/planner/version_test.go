package planner

import (
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestAnUpgradeDoesNotShareARunWithANewNetwork(t *testing.T) {
	file := func(release, gateway string) string {
		return config(3, version(release), "network: {cidr: 10.0.0.0/24, interface: eno1, static: {gateway: "+gateway+"}}")
	}
	before, both := file("3.6.17", "10.0.0.254"), file("3.7.4", "10.0.0.253")
	if _, err := installed(t, before).plan(both, Options{}); err == nil || !strings.Contains(err.Error(), "one apply") {
		t.Errorf("a member could go back to an etcd that cannot read its data: %v", err)
	}
	for name, test := range map[string]struct{ from, to string }{
		"the network first": {before, file("3.6.17", "10.0.0.253")},
		"the upgrade next":  {file("3.6.17", "10.0.0.253"), both},
		"a patch release":   {file("3.6.16", "10.0.0.254"), file("3.6.17", "10.0.0.253")},
	} {
		if p, err := installed(t, test.from).plan(test.to, Options{}); err != nil || !strings.Contains(outline(p), rolling) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheImageOfAMachineWithoutKeysIsNotTakenForWhatRan(t *testing.T) {
	// reinstall gives the machines the user-data of that file, and leaves them their data.
	reinstall := func(file string, names ...string) func(*world) {
		return func(w *world) {
			c := w.parse(file)
			w.down(names...)
			for i, m := range c.Members {
				series := etcdconfig.Version{Minor: w.machines[m.Name].Running.Minor}
				if !slices.Contains(names, m.Name) {
					w.report.Members[i].Version = w.machines[m.Name].Running.String()
					continue
				}
				n := must.Get(Installed(c, m, w.keys, spec.Addresses{m.Name: m.IP}))
				n.Want, n.Running, n.State.ServerCert, n.State.PeerCert = nil, series, "", ""
				w.machines[m.Name] = n
			}
			for _, name := range names {
				w.machines[name].Running = VersionOfData(w.machines[name].Running, w.machines[name], w.report)
			}
		}
	}
	old, next, newest := config(3, version("3.5.33")), config(3, version("3.6.17")), config(3, version("3.7.4"))
	const all = "restart m1, restart m2, restart m3"
	checkPlans(t, map[string]planCase{
		"the others' release": {
			from: old, to: config(3), spoil: reinstall(config(3), "m3"), want: "pull m3, restart m3", note: "etcd:v3.5.33",
		},
		"also within a series": {
			from: config(3, version("3.6.15")), to: config(3), spoil: reinstall(config(3), "m3"), want: "pull m3, restart m3", note: "etcd:v3.6.15",
		},
		"also if its data lags an upgrade": {from: next, to: config(3), spoil: func(w *world) {
			w.machines["m3"].Running.Minor--
			reinstall(config(3), "m3")(w)
		}},
		"or else a sound one of the series": {
			from: newest, to: config(3), spoil: reinstall(config(3), "m1", "m2", "m3"), want: "pull m1 m2 m3, " + all, note: "etcd:v3.7.4",
		},
		"no series is skipped":       {from: old, to: newest, spoil: reinstall(newest, "m1", "m2", "m3"), refusal: "would skip a series"},
		"an upgrade that is ordered": {from: old, to: next, spoil: reinstall(next, "m1", "m2", "m3")},
	})
}
