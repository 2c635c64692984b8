package planner

import (
	"strings"
	"testing"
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
