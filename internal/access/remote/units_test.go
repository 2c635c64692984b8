//go:build linux

package remote

import (
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// Podman's generator passes over a quadlet that it cannot read, and systemd's reload succeeds all the same.
func TestAQuadletThatNoLongerMakesItsUnitFails(t *testing.T) {
	m := newMachine(t)
	s := m.login()
	kept, deleted := member.UnitChange{Name: "kept.service", HasQuadlet: true}, member.UnitChange{Name: "deleted.service"}
	m.fake("systemctl", `case $1 in is-enabled) echo generated ;; show) echo active ;; esac`)
	must.Succeed(t, s.RememberUnits(t.Context(), []member.UnitChange{kept, deleted}))
	m.fake("systemctl", `case "$*" in is-enabled* | *LoadState*) echo not-found ;; show*) echo active ;; stop*) `+recordCall+` ;; esac`)

	_, err := s.ChangeUnit(t.Context(), kept, time.Minute)
	wantCommandError(t, err, "does not make kept.service")
	must.Get(s.ChangeUnit(t.Context(), deleted, time.Minute))
	if got := m.calls(); got != "systemctl stop deleted.service\n" {
		t.Errorf("it ran:\n%s", got)
	}
}

func TestANewQuadletThatMakesNoUnitFails(t *testing.T) {
	m := newMachine(t)
	s, unit := m.login(), member.UnitChange{Name: "new.service", HasQuadlet: true}
	m.fake("systemctl", `case "$*" in is-enabled* | *LoadState*) echo not-found ;; show*) echo inactive ;; esac`)
	must.Succeed(t, s.RememberUnits(t.Context(), []member.UnitChange{unit}))
	// Flatcar may get podman only with its next boot.
	must.Get(s.ChangeUnit(t.Context(), unit, time.Minute))

	m.write("/usr/lib/systemd/system-generators/podman-system-generator", "")
	_, err := s.ChangeUnit(t.Context(), unit, time.Minute)
	wantCommandError(t, err, "does not make new.service")
}
