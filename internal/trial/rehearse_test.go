package trial

import (
	"errors"
	"strings"
	"testing"
)

func TestEachFaultFailsARehearsal(t *testing.T) {
	for name, c := range map[string]struct {
		result   Result
		applyErr error
		stalled  bool
		want     string
	}{
		"none":         {result: Result{Healthy: true, LostWrites: new(0)}},
		"apply fails":  {result: Result{Healthy: true, LostWrites: new(0)}, applyErr: errors.New("apply has failed"), want: "apply has failed"},
		"a lost write": {result: Result{Healthy: true, LostWrites: new(2)}, want: "2 acknowledged writes are lost"},
		"no read":      {result: Result{Healthy: true}, want: "cannot be read back"},
		"no write":     {result: Result{Healthy: true, LostWrites: new(0)}, stalled: true, want: "no longer takes writes"},
		"no status":    {result: Result{LostWrites: new(0)}, want: "is not healthy"},
		"a fault": {result: Result{LostWrites: new(0), Status: []byte(`{"faults": [{"member": "a", "cause": "is down"}]}`)},
			want: "a: is down"},
		"a reinstall": {result: Result{Healthy: true, LostWrites: new(0), Plan: []byte(`{"reinstalls": [{"member": "a", "reasons": ["its disk"]}]}`)},
			want: "a needs a reinstall, which a rehearsal does not do: its disk"},
	} {
		t.Run(name, func(t *testing.T) {
			c.result.judge(c.applyErr, !c.stalled)
			if r := c.result; r.Passed != (c.want == "") || !strings.Contains(strings.Join(r.Failures, "\n"), c.want) {
				t.Errorf("passed: %v, with the failures %q", r.Passed, r.Failures)
			}
		})
	}
}
