package planner

import (
	"slices"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestMaskFalseLiftsTheSystemsMask(t *testing.T) {
	const path, shipped = member.UnitDir + "a.service", member.FCOSShipped + "/systemd/system/a.service"
	unit := func(fields string) string { return "systemd: {units: [{name: a.service, " + fields + "}]}\n" }
	unmasked, masked, own := unit("mask: false"), unit("mask: true"), unit("contents: '[Service]'")
	mask := member.Found{Kind: member.Link, SHA256: member.Hash("/dev/null")}
	theirs, none := member.Found{Kind: member.File, SHA256: "theirs"}, member.Found{}
	// A step may find something else at the path than the one before has left.
	type step struct {
		butane string
		finds  *member.Found
		want   member.Found
	}
	for name, test := range map[string]struct {
		shipped member.Found
		steps   []step
	}{
		"until it is deleted":   {mask, []step{{unmasked, &mask, none}, {unmasked, nil, none}, {storage(), nil, mask}}},
		"after Ignition did":    {mask, []step{{unmasked, &none, none}, {storage(), nil, mask}}},
		"after the user's mask": {mask, []step{{masked, &mask, mask}, {unmasked, nil, none}, {masked, nil, mask}}},
		"after the user's unit": {mask, []step{{own, &mask, member.Found{Kind: member.File}}, {unmasked, nil, none}}},
		"and the user's link":   {mask, []step{{unmasked + storage() + link(path, "/dev/null"), &mask, none}}},
		"and one made by hand":  {none, []step{{unmasked, &mask, none}, {storage(), nil, none}}},
		"but no other link":     {mask, []step{{unmasked + storage() + link(path, "/etc/a"), &none, member.Found{Kind: member.Link}}}},
		"nor a download":        {mask, []step{{unmasked + storage(fetched(path)), &mask, mask}}},
		"nor somebody's unit":   {mask, []step{{unmasked, &mask, none}, {unmasked, &theirs, theirs}, {storage(), nil, theirs}}},
		"where there is none":   {none, []step{{masked, &none, mask}, {unmasked, nil, none}, {storage(), nil, none}}},
	} {
		t.Run(name, func(t *testing.T) {
			w := installed(t, config(3))
			files := &w.machines["m1"].Files
			files.Shipped, files.Found[shipped] = member.FCOSShipped, test.shipped
			for i, step := range test.steps {
				if step.finds != nil {
					files.Found[path] = *step.finds
				}
				before := files.Found[path].Kind
				u := must.Get(w.plan(withButane(t, step.butane), Options{})).Nodes[0].Update(w.report)
				for _, c := range u.Files.Changes {
					switch files.Found[c.Path] = (member.Found{Kind: c.Kind, SHA256: c.SHA256, Attributes: c.Attributes}); {
					case c.Action == member.Copy:
						files.Found[c.Path] = files.Found[c.From]
					case c.Path == member.WrittenFile:
						files.Record = must.Get(member.ParseWritten(c.Path, c.Text()))
					}
				}
				got := files.Found[path]
				if got.Kind != step.want.Kind || step.want.SHA256 != "" && got.SHA256 != step.want.SHA256 {
					t.Fatalf("step %d leaves %+v, want %+v", i, got, step.want)
				}
				if got.Kind != before && !slices.ContainsFunc(u.Units, func(c member.UnitChange) bool { return c.Name == "a.service" }) {
					t.Errorf("step %d passes over the unit", i)
				}
			}
		})
	}
}

// systemctl neither enables nor disables a masked unit, so its links are from before the mask.
func TestAUnitGetsItsEnablementWhenItsMaskGoes(t *testing.T) {
	unit := func(fields string) string { return "systemd: {units: [{name: a.service, " + fields + "}]}\n" }
	for name, test := range map[string]struct {
		from, to string
		want     member.Enablement
	}{
		"enabled in vain":  {unit("enabled: true"), unit("enabled: true, mask: false"), member.Enabled},
		"disabled in vain": {unit("enabled: false"), unit("enabled: false, mask: false"), member.Disabled},
		"mask deleted":     {unit("mask: true"), storage(), member.Preset},
	} {
		t.Run(name, func(t *testing.T) {
			w := installed(t, withButane(t, test.from))
			w.machines["m1"].Files.Found[member.UnitDir+"a.service"] = member.Found{Kind: member.Link, SHA256: member.Hash("/dev/null")}
			u := must.Get(w.plan(withButane(t, test.to), Options{})).Nodes[0].Update(w.report)
			if want := []member.UnitChange{{Name: "a.service", Enablement: test.want}}; !slices.Equal(u.Units, want) {
				t.Errorf("got %+v, want %+v", u.Units, want)
			}
		})
	}
}
