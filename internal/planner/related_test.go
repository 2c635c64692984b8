package planner

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestPlansForUnitsThatBelongTogether(t *testing.T) {
	unit := func(name, install, more string) string {
		return fmt.Sprintf("{name: %s, contents: %q, %s}", name, "[Install]\n"+install, more)
	}
	const on, off, atBoot, also = "enabled: true", "enabled: false", "WantedBy=a.target", "Also=a.timer"
	timer, instance := unit("a.timer", atBoot, ""), "{name: a@x.service, enabled: true}"
	for name, test := range map[string]struct {
		from, to []string
		want     string
	}{
		"Also is enabled": {
			[]string{unit("a.service", also, ""), timer}, []string{unit("a.service", also, on), timer}, "a.service:yes a.timer:yes",
		},
		"and disabled": {
			[]string{unit("a.service", also, on), timer}, []string{unit("a.service", also, off), timer}, "a.service:no a.timer:preset",
		},
		"or deleted": {
			[]string{unit("a.service", also, on), timer}, []string{unit("a.service", atBoot, on), timer}, "a.timer:preset a.service:again",
		},
		"and needs no enabled of its own": {
			[]string{unit("a.service", also, on), unit("a.timer", atBoot, on)}, []string{unit("a.service", also, on), timer}, "",
		},
		"also in a template": {
			[]string{unit("a@.service", also, ""), timer}, []string{unit("a@.service", also, ""), timer, instance}, "a.timer:yes a@x.service:yes",
		},
		"an instance follows its template": {
			[]string{unit("a@.service", atBoot, ""), instance}, []string{unit("a@.service", "WantedBy=b.target", ""), instance},
			"a@.service: a@x.service:again",
		},
		"and is disabled after it": {
			[]string{unit("a@.service", atBoot, ""), instance},
			[]string{unit("a@.service", "WantedBy=b.target", ""), strings.Replace(instance, on, off, 1)}, "a@.service: a@x.service:no",
		},
		"a unit stops before another takes its place": {
			[]string{unit("new.service", atBoot, off), unit("old.service", atBoot, on)},
			[]string{unit("new.service", atBoot, on), unit("old.service", atBoot, off)}, "old.service:no new.service:yes",
		},
	} {
		t.Run(name, func(t *testing.T) {
			file := func(units []string) string { return withButane(t, "systemd: {units: ["+strings.Join(units, ", ")+"]}") }
			w := installed(t, file(test.from))
			var changes []string
			for _, c := range must.Get(w.plan(file(test.to), Options{})).Nodes[0].Update(w.report).Units {
				changes = append(changes, c.Name+":"+string(c.Enablement))
			}
			if got := strings.Join(changes, " "); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestAUnitWithALinkOfTheUsersLosesOnlyTheLinksOfItsInstallSection(t *testing.T) {
	const link = "/etc/systemd/system/own.target.wants/a.service"
	file := func(enabled string) string {
		return withButane(t, "storage: {links: [{path: "+link+", target: ../a.service}]}\n"+
			`systemd: {units: [{name: a.service, contents: "[Install]\nWantedBy=a.target\nAlso=etcd-member.service", `+enabled+"}]}")
	}
	for enabled, want := range map[string]string{
		"":               "preset, and keep [etcd-member.service " + link + "]",
		"enabled: false": "no, and keep [etcd-member.service]",
	} {
		w := installed(t, file("enabled: true"))
		u := must.Get(w.plan(file(enabled), Options{})).Nodes[0].Update(w.report)
		if len(u.Units) != 1 || fmt.Sprint(u.Units[0].Enablement, ", and keep ", u.Kept) != want {
			t.Errorf("with %q it would do %v and keep %v, want %s", enabled, u.Units, u.Kept, want)
		}
	}
}

func TestAUnitStaysEnabledWhenALinkOfTheUsersGoes(t *testing.T) {
	const install = `contents: "[Install]\nWantedBy=a.target\nAlias=b.service\nDefaultInstance=x"`
	for _, test := range []struct{ unit, link, target string }{
		{"a.service", "a.target.wants/a.service", "../a.service"},
		{"a.service", "b.service", member.UnitDir + "a.service"},
		{"a@.service", "a.target.wants/a@x.service", "../a@.service"},
	} {
		units := "systemd: {units: [{name: " + test.unit + ", enabled: true, " + install + "}]}"
		w := installed(t, withButane(t, "storage: {links: [{path: "+member.UnitDir+test.link+", target: "+test.target+"}]}\n"+units))
		u := must.Get(w.plan(withButane(t, units), Options{})).Nodes[0].Update(w.report)
		if !slices.Contains(u.Units, member.UnitChange{Name: test.unit, Enablement: member.Enabled}) {
			t.Errorf("it removes %s, which enabling makes too, and does only %v", test.link, u.Units)
		}
	}
}
