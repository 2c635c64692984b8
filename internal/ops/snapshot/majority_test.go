package snapshot

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
)

func TestOnlyASignAgainstTheMajorityStopsASnapshot(t *testing.T) {
	report := &health.Report{ClusterID: 9, Quorum: true}
	for i, name := range []string{"a", "b", "c"} {
		report.Members = append(report.Members, health.Member{Name: name, ID: health.ID(i + 1), State: health.Voter, Votes: true})
	}
	all := member.Agreement{Cluster: 9, Voters: []member.ID{1, 2, 3}}
	copied := all.WithoutCopies(member.SnapshotMarks{2: "0.1"})
	for name, test := range map[string]struct {
		last                 member.Agreement
		comparesJoins, saves bool
		says                 string
	}{
		"all have agreed":               {all, true, true, "is not copied\n"},
		"the one that differs is new":   {all.WithoutCopies(member.SnapshotMarks{3: "0.1"}), true, true, "is not copied\n"},
		"no agent answers":              {member.Agreement{}, true, true, "the others may have the damage"},
		"a copy of unknown age":         {copied, false, true, "the others may have the damage"},
		"a copy that has never agreed":  {copied, true, false, "may have copied damaged data"},
		"the majority's hash has moved": {all.WithoutChanged(1, 2), false, false, "has changed"},
	} {
		var log strings.Builder
		err := checkMajority(report, "c", test.last, test.comparesJoins, &log)
		if said := fmt.Sprint(log.String(), err); (err == nil) != test.saves || !strings.Contains(said, test.says) {
			t.Errorf("%s: got %q", name, said)
		}
	}
}
