package agent

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/health"
)

// The alert takes the highest value, so one that is out of date would outlast the pause.
func TestAMemberThatIsDownTellsOfNoPause(t *testing.T) {
	a := &agent{metrics: newMetrics("")}
	a.metrics.paused.Set(1)
	a.metrics.setMember(health.Answer{})
	reply := httptest.NewRecorder()
	a.routes().ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	if !strings.Contains(reply.Body.String(), "\netcdgen_maintenance_paused 0\n") {
		t.Error("it still tells of the pause")
	}
}
