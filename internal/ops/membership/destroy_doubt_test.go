package membership

import (
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

func TestAQuorumIsNotEnoughWhileItsDataIsInDoubt(t *testing.T) {
	corrupt := func(id health.ID) func(*health.Report) {
		return func(r *health.Report) { r.Alarms = []observed.Alarm{{Kind: health.Corrupt, MemberID: id}} }
	}
	for name, test := range map[string]struct {
		members string
		spoil   func(*health.Report)
		refusal string
	}{
		// etcd blames whoever differs from the leader, which may itself be at fault.
		"the alarm names it":         {"sss", corrupt(1), "CORRUPT"},
		"the alarm names another":    {"sss", corrupt(2), "CORRUPT"},
		"the alarm names nobody":     {"sss", corrupt(0), "CORRUPT"},
		"it is down under the alarm": {"-ss", corrupt(2), ""},
		"no record says which cluster to keep": {"ass", func(r *health.Report) {
			r.Split, r.Undecided, r.Members[0].Foreign = true, true, true
		}, "which to keep"},
		"it is in another than the recorded cluster": {"ass", func(r *health.Report) { r.Split, r.Members[0].Foreign = true, true }, ""},
	} {
		report := reportOf(test.members)
		for i := range report.Members {
			report.Members[i].ID = health.ID(i + 1)
		}
		test.spoil(report)
		err := doomed{name: "a"}.check(report, 3)
		if (err != nil) != (test.refusal != "") || err != nil && !strings.Contains(err.Error(), test.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, test.refusal)
		}
	}
}
