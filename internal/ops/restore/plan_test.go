package restore

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/apply"
	"github.com/etcdgen/etcdgen/internal/ops/snapshot"
	"github.com/etcdgen/etcdgen/internal/spec"
)

func TestNewPlan(t *testing.T) {
	c, err := spec.Parse("cluster.yaml", []byte("name: t\ndomain: etcd.test\nplatform: aws\nmembers: [{name: a}, {name: b}, {name: c}]"))
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		off, abandon string
		minor        int
		want         string
	}{
		"all are there":          {want: "2. a, b, c, stray: stop etcd"},
		"one is off":             {off: "b", want: "pass --abandon b"},
		"a stray is off":         {off: "stray", want: "pass --abandon stray"},
		"the first is abandoned": {off: "a stray", abandon: "A stray", want: "1. b: unpack"},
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
			var nodes apply.Nodes
			report := &health.Report{}
			for _, m := range c.Members {
				nodes = append(nodes, &apply.Node{Member: m, Cluster: c, Unreachable: unreached[m.Name]})
				report.Members = append(report.Members, health.Member{Name: m.Name, InFile: true, Votes: true})
			}
			report.Members = slices.Concat(report.Members, []health.Member{{Name: "stray"}})
			info := snapshot.Info{Version: spec.Version{Minor: test.minor}}
			plan, err := NewPlan(info, nodes, report, unreached, strings.Fields(test.abandon))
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

func TestBumpPassesEveryRevisionThatMayHaveBeenSeen(t *testing.T) {
	now := time.Now()
	info := snapshot.Info{Revision: 10, Modified: now.Add(-time.Hour)}
	if got := bump(info, &health.Report{}, now); got != 1e9+3600e3 {
		t.Errorf("with no cluster to ask: %d", got)
	}
	if got := bump(info, &health.Report{Members: []health.Member{{Revision: 2e9}}}, now); info.Revision+got != 3e9 {
		t.Errorf("after an earlier restore: %d", got)
	}
}
