package health

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

func TestAStoppedMemberIsNeverToBeReset(t *testing.T) {
	stop := member.Stop{By: "ops@laptop", Reason: "a new fan", ClusterID: 0xc1, MemberID: 3}
	other := func(cluster, id ID) member.Stop {
		return member.Stop{Reason: "long ago", ClusterID: cluster, MemberID: id}
	}
	off := func(w *world) { w.down(3, stopped); w.unreachable(3) }
	for name, test := range map[string]struct {
		recorded  member.Stop
		spoil     func(*world)
		isStopped bool
	}{
		"on hold":               {stop, func(w *world) { w.down(3, held(stop.Hold())) }, true},
		"with corrupt data":     {stop, func(w *world) { w.down(3, held(stop.Hold(), failing(observed.CorruptDatabase))) }, true},
		"without a quorum":      {stop, func(w *world) { w.down(3, held(stop.Hold())); w.down(2, stopped) }, true},
		"off":                   {stop, off, true},
		"with a new data disk":  {stop, func(w *world) { w.down(3, held("", wiped)) }, true},
		"started by hand":       {stop, func(*world) {}, false},
		"reinstalled":           {stop, func(w *world) { w.down(3, wiped) }, false},
		"an earlier member":     {other(0xc1, 9), off, false},
		"from before a restore": {other(0xc0, 3), off, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 3)
			w.answers[0].Stops = map[string]member.Stop{"m3": test.recorded}
			w.answers[1].Stops, w.answers[2].Stops = w.answers[0].Stops, w.answers[0].Stops
			test.spoil(w)
			report := w.assess()
			fault := report.FaultOf("m3")
			isShown := strings.Contains(fault.Cause, "a new fan") && strings.Contains(fault.Remedy, "member start")
			if isShown != test.isStopped || (report.Member("m3").Stopped != nil) != test.isStopped || (report.VoidStops == nil) != test.isStopped ||
				test.isStopped && strings.Contains(fmt.Sprint(report.Faults), "reset") {
				t.Errorf("the faults are %+v, and the void stops %v", report.Faults, report.VoidStops)
			}
		})
	}
}

func TestADowngradeComesBeforeAReset(t *testing.T) {
	w := newWorld(t, 3)
	// The other that answers is on 3.5 already, and does not tell.
	w.answers[1].Status.StorageSeries, w.answers[1].Status.DowngradeTo = 5, 5
	w.down(3, failing(observed.CorruptDatabase))
	report := w.assess()
	if first := report.Faults[0]; !strings.Contains(first.Cause, "a downgrade to 3.5") || !slices.Contains(first.Command, "apply") ||
		report.FaultOf("m3").Command != nil || report.CheckReset("m3") == nil {
		t.Errorf("the faults are %+v", report.Faults)
	}
}
