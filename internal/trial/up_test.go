package trial

import (
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// The real machines had those cards before any file named them.
func TestARehearsalsGuestsHaveTheCardsThatEitherFileNames(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	const x, y = "52:54:00:aa:00:01", "52:54:00:aa:00:02"
	file := func(network, member string) *spec.Cluster {
		return must.Get(spec.Parse("prod.yaml", []byte(clustertest.WithLogin(
			"name: prod\ndomain: etcd.test\nnetwork: {cidr: 10.20.0.0/24, "+network+"}\nmembers: [{name: a, ip: 10.20.0.11, "+member+"}]\n"))))
	}
	bond := func(ports string) *spec.Cluster {
		return file("static: {bond: {mode: active-backup, interfaces: ["+ports+"]}}", "")
	}
	// The first is the card that has the address at the start.
	for name, c := range map[string]struct {
		before, after *spec.Cluster
		want          []string
	}{
		"a first mac":    {file("", ""), file("static: {}", "mac: '"+x+"'"), []string{x}},
		"a bond by MAC":  {file("static: {}", "mac: '"+y+"'"), bond("'" + x + "', '" + y + "'"), []string{y, x}},
		"a bond by name": {file("static: {}", "interface: eno2"), bond("eno1, eno2"), []string{"eno2", "eno1"}},
		"with a mac too": {file("static: {}", "interface: eno2, mac: '"+x+"'"), file("static: {bond: {mode: active-backup, interfaces: [eno1, eno2]}}",
			"mac: '"+x+"'"), []string{x + " eno2", "e7:01:02 eno1"}},
		"out of a bond": {bond("eno1, eno2"), file("static: {}", "interface: eno2"), []string{"eno1", "eno2"}},
	} {
		t.Run(name, func(t *testing.T) {
			d, err := newDraft(Options{Dir: t.TempDir()}, c.before, c.after)
			if d == nil {
				t.Fatal(err)
			}
			// A running trial follows each file in turn.
			for _, running := range []*spec.Cluster{c.before, c.after} {
				d.plan = must.Get(d.plan.With(running))
				var cards []string
				for _, port := range d.plan.Guests[0].Ports {
					if port.Link == "private" {
						cards = append(cards, port.MAC+" "+port.Name)
					}
				}
				for i, want := range c.want {
					if len(cards) != len(c.want) || !strings.Contains(cards[i], want) {
						t.Fatalf("the cards are %q, want %q", cards, c.want)
					}
				}
			}
		})
	}
}
