package agent

import (
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestAMajorityWhoseHashHasChangedStaysNoWitness(t *testing.T) {
	report, last := newScene().report(), member.Agreement{Cluster: 9, Voters: []member.ID{1, 2, 3}}
	_, majority := report.Witnesses(last, []string{"c"})
	var a agent
	a.noteAgreement(last)
	a.noteAgreement(last.WithoutChanged(majority...))
	// Another agent still tells of the earlier one, and this one restarts.
	a.learn(9, map[string]member.AgentNotes{"b": {Agreement: last}})
	stored := must.Get(member.ParseActionLog(a.board.read().log.Text())).Agreement
	wantRefusal(t, report.CheckWitnesses("c", stored), "has changed since all members had the same")
}

func TestWithRepairOffHashesAreComparedSparingly(t *testing.T) {
	for name, test := range map[string]struct {
		isLarge, isDue, hasNewVoter, heard bool
		differing                          []string
		want                               bool
	}{
		"when it is due":           {isDue: true, want: true},
		"not before":               {},
		"at once after a join":     {hasNewVoter: true, want: true},
		"or for a new leader":      {heard: true, want: true},
		"but not again and again":  {hasNewVoter: true, heard: true, differing: []string{"c"}},
		"a large database's never": {isLarge: true, isDue: true, hasNewVoter: true},
	} {
		s, a := newScene(), new(agent)
		if test.isLarge {
			s.answers[0].Status.DBSize = health.HashLimit
		}
		if !test.isDue {
			a.hash.next = time.Now().Add(time.Hour)
		}
		a.board.notes.differing, a.heardOfDifference = test.differing, test.heard
		if got := a.wantsHashes(s.report(), test.hasNewVoter, 1); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAComparisonThatTimesOutIsRepeatedWithinTheHour(t *testing.T) {
	if pause := sparingPause(hashTimeout); pause > time.Hour {
		t.Errorf("the pause is %s", pause)
	}
}

func TestAHashOfALargeDatabaseThatTimesOutIsAskedForAgainWithinTheHour(t *testing.T) {
	s := newScene()
	s.answers[0].Status.DBSize = health.HashLimit
	if pause := hashPause(hashTimeout, s.report()); pause > time.Hour {
		t.Errorf("the pause is %s", pause)
	}
}

func TestADifferenceCountsUntilAllAgreeOrANewLeaderHasHadTimeToCompare(t *testing.T) {
	for name, passes := range map[string]func(*agent){
		"an agreement": func(a *agent) { a.noteAgreement(member.Agreement{Cluster: 9, RaftIndex: 8}) },
		"time":         func(a *agent) { a.board.notes.lastDifference.heard = time.Now().Add(-hashTimeout) },
	} {
		t.Run(name, func(t *testing.T) {
			a := new(agent)
			a.noteAgreement(member.Agreement{Cluster: 9, RaftIndex: 7})
			a.hearDifferences(map[string]member.AgentNotes{"a": {Differing: []string{"c"}}})
			wantRefusal(t, a.checkNoDifference(t.Context(), 9), "the data of c differs")
			passes(a)
			wantRefusal(t, a.checkNoDifference(t.Context(), 9), "")
		})
	}
}

func TestOnlyAnAgentThatHasJustStartedIsRemindedOfADifference(t *testing.T) {
	other, a := new(agent), new(agent)
	other.hearDifferences(map[string]member.AgentNotes{"a": {Differing: []string{"c"}}})
	reminder := map[string]member.AgentNotes{"b": other.notes()}
	a.hearDifferences(reminder)
	wantRefusal(t, a.checkNoDifference(t.Context(), 9), "the data of c differs")

	a.board.notes.lastDifference.heard = time.Now().Add(-hashTimeout)
	a.hearDifferences(reminder)
	wantRefusal(t, a.checkNoDifference(t.Context(), 9), "")
}

func TestAWitnessThatIsLeftOutEndsNoDifference(t *testing.T) {
	last := member.Agreement{Cluster: 9, RaftIndex: 7, Voters: []member.ID{1, 2, 3}}
	for _, later := range []member.Agreement{last.WithoutCopies(member.SnapshotMarks{2: "0.1"}), last.WithoutChanged(1, 2)} {
		a := new(agent)
		a.noteAgreement(last)
		a.hearDifferences(map[string]member.AgentNotes{"a": {Differing: []string{"c"}}})
		a.learn(9, map[string]member.AgentNotes{"b": {Agreement: later}})
		wantRefusal(t, a.checkNoDifference(t.Context(), 9), "the data of c differs")
	}
}

// Without its etcd an agent knows no cluster ID, and so does not take the others' agreement.
func TestADifferenceHeardWhileEtcdIsDownOutlastsAChangeOfLeader(t *testing.T) {
	last := member.Agreement{Cluster: 9, RaftIndex: 7}
	for name, stored := range map[string]member.Agreement{
		"an older agreement": {Cluster: 9, RaftIndex: 3},
		"another cluster's":  {Cluster: 5, RaftIndex: 30},
		"none":               {},
	} {
		t.Run(name, func(t *testing.T) {
			a := new(agent)
			hear := func(cluster member.ID, told member.AgentNotes) {
				agents := map[string]member.AgentNotes{"a": told}
				a.learn(cluster, agents)
				a.hearDifferences(agents)
			}
			a.noteAgreement(stored)
			hear(0, member.AgentNotes{Agreement: last, Differing: []string{"c"}})
			hear(9, member.AgentNotes{Agreement: last, KnownToDiffer: []string{"c"}})
			wantRefusal(t, a.checkNoDifference(t.Context(), 9), "the data of c differs")

			hear(9, member.AgentNotes{Agreement: member.Agreement{Cluster: 9, RaftIndex: 8}})
			wantRefusal(t, a.checkNoDifference(t.Context(), 9), "")
		})
	}
}
