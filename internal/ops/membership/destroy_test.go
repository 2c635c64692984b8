package membership

import (
	"errors"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// reportOf has the voters a, b and so on. Each serves (s), answers without a quorum (a), or is silent (-).
func reportOf(states string) *health.Report {
	report := &health.Report{Quorum: strings.Contains(states, "s")}
	for i, state := range states {
		m := health.Member{Name: "abcde"[i : i+1], State: health.Unhealthy, InFile: true, Votes: true, Answered: state != '-'}
		if state == 's' {
			m.State = health.Voter
		}
		report.Members = append(report.Members, m)
	}
	return report
}

func TestWhichMachineMayBeDestroyed(t *testing.T) {
	const quorum, data = "would cost the quorum", "may need the data of a"
	for name, test := range map[string]struct {
		members  string
		recorded health.ID
		machine  doomed
		logins   int
		refusal  string
	}{
		"all serve":                    {members: "sss"},
		"it is the one that is down":   {members: "-ss", machine: doomed{state: &observed.State{HasData: true}}},
		"another is down":              {members: "ss-", refusal: quorum},
		"it votes, but out of sight":   {members: "-s-", refusal: quorum},
		"it is the only member":        {members: "s", refusal: quorum},
		"no quorum, and it is silent":  {members: "--a", refusal: "may only be off"},
		"the others are blank":         {members: "---", recorded: 7, logins: 2, refusal: "may only be off"},
		"no quorum, and it is blank":   {members: "--a", machine: doomed{state: &observed.State{}}, logins: 2},
		"it never booted":              {members: "---", logins: 2},
		"it is the survivor":           {members: "a--", refusal: data},
		"no quorum, and it has data":   {members: "--a", machine: doomed{state: &observed.State{HasData: true}}, refusal: data},
		"no quorum, and it is closed":  {members: "--a", machine: doomed{refusal: errors.New("denied")}, refusal: "denied"},
		"nothing at all is in reach":   {members: "---", refusal: "cannot be reached"},
		"its data disk is not mounted": {members: "--a", machine: doomed{state: &observed.State{Unmounted: true}}, refusal: data},
	} {
		test.machine.name = "a"
		report := reportOf(test.members)
		report.ClusterID = test.recorded
		err := test.machine.check(report, test.logins)
		if (err != nil) != (test.refusal != "") || err != nil && !strings.Contains(err.Error(), test.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, test.refusal)
		}
	}
}
