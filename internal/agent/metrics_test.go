package agent

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
)

func scrape(t *testing.T, a *agent) string {
	reply := httptest.NewRecorder()
	a.routes().ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	return reply.Body.String()
}

// The alert takes the highest value, so one that is out of date would outlast the pause.
func TestAMemberThatIsDownTellsOfNoPause(t *testing.T) {
	a := &agent{metrics: newMetrics("")}
	a.metrics.paused.Set(1)
	a.metrics.setMember(health.Answer{})
	if !strings.Contains(scrape(t, a), "\netcdgen_maintenance_paused 0\n") {
		t.Error("it still tells of the pause")
	}
}

func TestARepairThatHasFailedIsNotToldAsDone(t *testing.T) {
	own, other := &agent{metrics: newMetrics("")}, &agent{metrics: newMetrics("")}
	own.noteOutcome(newAction(member.Repaired, "c", "why"), errors.New("mv: Read-only file system"))
	other.learn(9, map[string]member.AgentNotes{"c": own.notes()})
	for _, a := range []*agent{own, other} {
		const series = `etcdgen_last_action_timestamp_seconds{action="repair",evidence="why",result="failure",target="c"}`
		if !strings.Contains(scrape(t, a), series) {
			t.Error("the metrics do not tell of the failure")
		}
		wantRefusal(t, health.CheckRepairInterval(a.notes().LastRepair, time.Now()), "the repair of c failed")
	}
}

// The alert lasts two hours, and under NOSPACE the next attempt may come before the first scrape.
func TestADefragmentationDoesNotHideOneThatHasFailed(t *testing.T) {
	a := &agent{metrics: newMetrics("")}
	a.remember(member.AgentAction{Kind: member.Defragmented, Member: "a", Error: member.Unfinished})
	a.noteOutcome(newAction(member.Defragmented, "a", ""), nil)
	if !strings.Contains(scrape(t, a), `{action="defrag",evidence="",result="failure",target="a"}`) {
		t.Error("the metrics do not tell of the failure")
	}
}
