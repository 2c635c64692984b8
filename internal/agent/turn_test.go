package agent

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// healthy is what a, b and c answer.
func healthy() (answers []health.Answer) {
	members := []*observed.Peer{{ID: 1, Name: "a"}, {ID: 2, Name: "b"}, {ID: 3, Name: "c"}}
	for _, m := range members {
		answers = append(answers, health.Answer{
			Status:  &observed.Status{ClusterID: 9, MemberID: m.ID, Leader: 1},
			Members: members, Quorate: true,
		})
	}
	return answers
}

func TestOnlyAWholeClusterIsHealthy(t *testing.T) {
	for name, test := range map[string]struct {
		spoil func(answers []health.Answer)
		want  string
	}{
		"all serve":      {func([]health.Answer) {}, "<nil>"},
		"one is silent":  {func(a []health.Answer) { a[2] = health.Answer{} }, "c does not serve"},
		"one is cut off": {func(a []health.Answer) { a[1].Quorate = false }, "b does not serve"},
		"one is foreign": {func(a []health.Answer) { a[1].Status.ClusterID = 8 }, "b does not serve"},
		"a wrong record": {func(a []health.Answer) { a[2] = a[1] }, "c does not serve"},
		"a learner":      {func(a []health.Answer) { a[0].Members[2].IsLearner = true }, "c is still a learner"},
		"one was removed": {
			func(a []health.Answer) { a[0].Members = a[0].Members[:2] },
			"c has not joined; if it has left the cluster file, run `etcdgen apply`",
		},
		"an alarm": {
			func(a []health.Answer) { a[0].Status.Alarms = []observed.Alarm{{Kind: health.NoSpace, MemberID: 2}} },
			"the alarm NOSPACE is raised",
		},
		"an unlisted member is down": {
			func(a []health.Answer) { a[0].Members = append(a[0].Members, &observed.Peer{ID: 4, Name: "d"}) },
			"d does not serve",
		},
	} {
		answers := healthy()
		test.spoil(answers)
		if got := fmt.Sprint(checkHealthy([]string{"a", "b", "c"}, answers)); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestARefusalToRebootEndsWithThePause(t *testing.T) {
	a := &agent{journal: newJournal(io.Discard)}
	a.tidy.next = time.Now().Add(time.Hour)
	s := &session{self: healthy()[0]}
	waitsAfterRound := func() string {
		must.Succeed(t, a.maintain(t.Context(), s, false))
		return fmt.Sprint(a.journal.waits())
	}

	s.lock.Pause = &observed.Pause{By: "alice"}
	wantRefusal(t, a.allowReboot(t.Context(), s), "paused")
	if waits := waitsAfterRound(); !strings.Contains(waits, "paused") {
		t.Errorf("during the pause it waits for %s", waits)
	}
	s.lock.Pause = nil
	if waits := waitsAfterRound(); waits != "[]" {
		t.Errorf("after the pause it waits for %s", waits)
	}

	s.lock.Holder = &observed.LockHolder{Name: "b", Reason: observed.ForReboot, MemberID: 2}
	wantRefusal(t, a.allowReboot(t.Context(), s), "lock")
	if waitsAfterRound() == "[]" {
		t.Error("another refusal is forgotten too")
	}
}

func TestBothThresholdsMustBeMetForADefragmentation(t *testing.T) {
	for _, test := range []struct {
		sizeMiB, inUseMiB int64
		want              bool
	}{{101, 1, true}, {100, 1, false}, {1000, 550, true}, {1000, 551, false}} {
		if got := isFragmented(test.sizeMiB<<20, test.inUseMiB<<20); got != test.want {
			t.Errorf("%d MiB with %d in use: %t", test.sizeMiB, test.inUseMiB, got)
		}
	}
}
