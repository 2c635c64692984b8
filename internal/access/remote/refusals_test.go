//go:build linux

package remote

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// refusingSystemd keeps a file for each unit that runs, and refuses what systemd's socket_start and bus_unit_queue_job do.
// a.socket starts a.service, which b.service requires. A file such as "RefuseManualStop.a.service" holds a property.
const refusingSystemd = `cd "$FAKES"
verb=$1 && shift
has() { [ -e "$1" ]; }
start() {
	has "runs.$1" && return
	! has "broken.$1" || return
	case $1 in a.socket) ! has runs.a.service ;; a.service) ! has needs-socket || has runs.a.socket ;; esac &&
		: >"runs.$1" && echo "$1" >>calls
}
stop() { rm -f "runs.$1" && { [ "$1" != a.service ] || rm -f runs.b.service; }; }
case $verb in
is-enabled) cat "enabled.$1" 2>/dev/null || echo enabled ;;
show) case "$2 $4" in
	ActiveState*) has "runs.$4" && echo active || echo inactive ;;
	"Triggers a.socket") echo a.service ;;
	"Accept a.socket") echo no ;;
	"RequiredBy a.service") echo b.service ;;
	*) cat "$2.$4" 2>/dev/null ;;
	esac ;;
start) [ "$1" != --no-block ] || shift
	for unit; do ! has "RefuseManualStart.$unit" && start "$unit" || exit; done ;;
stop) ! has "RefuseManualStop.$1" && stop "$1" ;;
restart) ! has "RefuseManualStart.$1" && ! has "RefuseManualStop.$1" && rm -f "runs.$1" && start "$1" ;;
esac`

func (m *machine) setFake(content string, names ...string) {
	for _, name := range names {
		must.Succeed(m.t, os.WriteFile(filepath.Join(m.bin, name), []byte(content), 0o600))
	}
}

func (m *machine) wantRunning(when, want string) {
	m.t.Helper()
	got := strings.ReplaceAll(strings.Join(must.Get(filepath.Glob(m.bin+"/runs.*")), " "), m.bin+"/runs.", "")
	if got != want {
		m.t.Errorf("%s, %q run, want %q", when, got, want)
	}
}

func TestASocketRestartsThoughItsServiceRuns(t *testing.T) {
	const all = "a.service a.socket b.service"
	m := newMachine(t)
	s, unit := m.login(), member.UnitChange{Name: "a.socket"}
	m.fake("systemctl", refusingSystemd)
	m.setFake("", "runs.a.socket", "runs.a.service", "runs.b.service", "needs-socket")
	must.Succeed(t, s.RememberUnits(t.Context(), []member.UnitChange{unit}))
	if outcome, err := s.ChangeUnit(t.Context(), unit, time.Minute); err != nil || outcome != Started || !strings.HasPrefix(m.calls(), "a.socket\n") {
		t.Errorf("got %q and %v", outcome, err)
	}
	m.wantRunning("after the change", all)
	must.Succeed(t, s.RollBack(t.Context()), s.Commit(t.Context()))
	m.wantRunning("after its rollback", all)

	must.Succeed(t, s.RememberUnits(t.Context(), []member.UnitChange{unit}))
	m.setFake("", "broken.a.socket")
	_, err := s.ChangeUnit(t.Context(), unit, time.Minute)
	wantCommandError(t, err, "a.socket does not start")
	must.Succeed(t, os.Remove(filepath.Join(m.bin, "broken.a.socket")), s.RollBack(t.Context()), s.Commit(t.Context()))
	m.wantRunning("after the rollback of a socket that fails", all)
}

// auditd.service is such a unit. A rollback that failed on it would leave the change unfinished for good.
func TestAUnitThatRefusesToBeRestartedIsLeftToTheNextBoot(t *testing.T) {
	for name, test := range map[string]struct {
		property, enabled string
		ran               bool
		want              UnitOutcome
	}{
		"it may not be stopped":    {"RefuseManualStop", "enabled", true, Refused},
		"nor when it is disabled":  {"RefuseManualStop", "disabled", true, Refused},
		"but it may be started":    {"RefuseManualStop", "generated", false, Started},
		"it may not be started":    {"RefuseManualStart", "enabled", true, Refused},
		"nor when it is first due": {"RefuseManualStart", "generated", false, Refused},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			s, unit := m.login(), member.UnitChange{Name: "c.service"}
			m.fake("systemctl", refusingSystemd)
			m.setFake("yes", test.property+".c.service", "WantedBy.c.service")
			if test.ran {
				m.setFake("", "runs.c.service")
			}
			must.Succeed(t, s.RememberUnits(t.Context(), []member.UnitChange{unit}))
			m.setFake(test.enabled, "enabled.c.service")
			if outcome, err := s.ChangeUnit(t.Context(), unit, time.Minute); err != nil || outcome != test.want {
				t.Errorf("got %q and %v", outcome, err)
			}
			must.Succeed(t, s.RollBack(t.Context()))
		})
	}
}
