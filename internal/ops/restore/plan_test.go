package restore

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// A member whose data disk is new or full has no hold, and only the cluster knows of its stop.
func TestThePlanNamesEachStopThatItEnds(t *testing.T) {
	stop := member.Stop{By: "ops@laptop", Reason: "a new disk"}
	nodes := planner.Nodes{{Member: spec.Member{Name: "a"}}, {Member: spec.Member{Name: "b"}}, {Member: spec.Member{Name: "c"}}}
	nodes[1].State.Hold = stop.Hold()
	plan := must.Get(NewPlan(nodes, &health.Report{Members: []health.Member{{Name: "c", InFile: true, Stopped: &stop}}}, nil, nil))
	for name, want := range map[string]bool{"a": false, "b": true, "c": true} {
		if strings.Contains(plan.String(), "this starts "+name+" again, which "+stop.String()) != want {
			t.Errorf("of %s, the plan says:\n%s", name, plan)
		}
	}
}

func TestNewPlan(t *testing.T) {
	c, err := spec.Parse("cluster.yaml",
		[]byte("name: t\ndomain: etcd.test\nplatform: aws\nmembers: [{name: a}, {name: b}, {name: c}]"))
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		off, abandon string
		minor        int
		want         string
	}{
		"all are there":          {want: "2. a, b, c, extra: stop etcd"},
		"one is off":             {off: "b", want: "pass --abandon b"},
		"an unlisted one is off": {off: "extra", want: "pass --abandon extra"},
		"the first is abandoned": {off: "a extra", abandon: "A extra", want: "1. b: unpack"},
		"a living one":           {abandon: "b", want: "b answers"},
		"a misspelt one":         {abandon: "d", want: "there is no member d"},
		"all are abandoned":      {off: "a b c", abandon: "a b c", want: "every member is abandoned"},
		"from the series before": {minor: 5, want: "4. b, c: join it"},
		"from the series after":  {minor: 7, want: "cannot take over a snapshot of 3.7"},
	} {
		t.Run(name, func(t *testing.T) {
			unreached := map[string]error{}
			for _, name := range strings.Fields(test.off) {
				unreached[name] = errors.New("off")
			}
			var nodes planner.Nodes
			report := &health.Report{}
			for _, m := range c.Members {
				nodes = append(nodes, &planner.Node{Member: m, Cluster: c, Unreachable: unreached[m.Name]})
				report.Members = append(report.Members, health.Member{Name: m.Name, InFile: true, Votes: true})
			}
			report.Members = slices.Concat(report.Members, []health.Member{{Name: "extra"}})
			info := etcddb.Info{Version: etcdconfig.Version{Minor: test.minor}}
			plan, err := NewPlan(nodes, report, unreached, strings.Fields(test.abandon))
			if err == nil {
				err = checkVersion(c, info)
			}
			if err != nil {
				if !strings.Contains(err.Error(), test.want) {
					t.Errorf("got %v, want %q", err, test.want)
				}
			} else if !strings.Contains(plan.String(), test.want) {
				t.Errorf("got\n%swant %q", plan, test.want)
			}
		})
	}
}
