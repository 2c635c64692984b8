//go:build linux

package remote

import (
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

const localUnit = member.LocalUnitDir + "a.service"

func TestAUnitIsDisabledWhenItsLastFileGoes(t *testing.T) {
	for _, order := range [][]string{{member.UnitDir + "a.service", localUnit}, {localUnit, member.UnitDir + "a.service"}} {
		m := newMachine(t)
		s := m.login()
		m.write(order[0], "[Service]")
		m.write(order[1], "[Service]")
		for i, file := range order {
			must.Succeed(t, m.change(s, m.remove(file)))
			if got := m.calls(); strings.Contains(got, "disable -q a.service") != (i == 1) {
				t.Errorf("the removal of %s, of %s, ran:\n%s", file, order, got)
			}
		}
	}
}

func TestANewInstallSectionBelowUsrLocalIsLinked(t *testing.T) {
	m := newMachine(t)
	s, unit := m.login(), member.UnitChange{Name: "a.service", Enablement: member.EnabledAgain}
	m.write(localUnit, "[Service]\n")
	m.fakeUnits("is-enabled a.service enabled")
	must.Succeed(t, s.RememberUnits(t.Context(), []member.UnitChange{unit}), m.change(s, m.put(localUnit, "[Install]\nWantedBy=b.target\n")))
	must.Get(s.ChangeUnit(t.Context(), unit, time.Minute))
	if got := m.calls(); !strings.Contains(got, "enable -q a.service") {
		t.Errorf("it ran:\n%s", got)
	}
}
