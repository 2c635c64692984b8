//go:build linux

package remote

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

const atBoot = "[Install]\nWantedBy=multi-user.target\n"

// withUnits has the real systemctl enable and disable below the machine's root. A unit runs while it has a file in
// /running. As in systemd, one that stops takes along those that require it. No two that say "Port" can run at once.
func withUnits(t *testing.T, files map[string]string, running ...string) *machine {
	netlab.Need(t, "systemctl")
	program, m := must.Get(exec.LookPath("systemctl")), newMachine(t)
	m.fake("systemctl", `root='`+m.root+`'; cd "$root`+member.UnitDir+`"
requiring() { { grep -slx "Requires=$1" *; ls -d *.requires/"$1" | sed 's/.requires.*//'; } 2>/dev/null; }
stop() { rm -f "$root/running/$1"; for other in $(requiring "$1"); do stop "$other"; done; }
case $1:$3 in
is-enabled:* | enable:* | disable:*) exec '`+program+`' --root "$root" "$@" ;;
show:ActiveState) if [ -e "$root/running/$5" ]; then echo active; else echo inactive; fi ;;
show:InactiveExitTimestampMonotonic) cat "$root/ran/$5" 2>/dev/null || echo 0 ;;
show:RequiredBy) requiring "$5" ;;
stop:*) stop "$2" ;;
restart:*) rm -f "$root/running/$2"; ! { grep -qs Port "$2" && grep -qs Port "$root"/running/*; } && cp "$2" "$root/running/$2" ;;
esac`)
	for name, text := range files {
		m.write(member.UnitDir+name, text)
	}
	for _, name := range running {
		m.write("/running/"+name, files[name])
		must.Succeed(t, exec.Command("systemctl", "enable", "-q", name).Run())
	}
	return m
}

// deliver goes through the steps of apply, for a Butane that has these units enabled, and these links.
func (m *machine) deliver(s *Session, kept []string, units []member.UnitChange, changes ...member.Change) {
	m.t.Helper()
	ctx := m.t.Context()
	must.Succeed(m.t, s.RememberUnits(ctx, units, kept...), s.Change(ctx, changes), s.DisableUnits(ctx, units))
	for _, unit := range units {
		must.Get(s.ChangeUnit(ctx, unit, time.Minute))
	}
}

func (m *machine) wantUnits(running, links string) {
	m.t.Helper()
	list := exec.Command("sh", "-c", "echo $(ls running); cd ."+member.UnitDir+"; echo $(ls -d *.wants/* *.requires/*)")
	list.Dir = m.root
	got := strings.ReplaceAll(string(must.Get(list.Output())), "multi-user.target.wants/", "")
	if want := running + "\n" + links + "\n"; got != want {
		m.t.Errorf("the running units and the links are\n%swant\n%s", got, want)
	}
}

func disabled(names ...string) (units []member.UnitChange) {
	for _, name := range names {
		units = append(units, member.UnitChange{Name: name, Enablement: member.Disabled})
	}
	return units
}

func TestAUnitThatTheButaneEnablesIsNotDisabledAlongWithAnother(t *testing.T) {
	files, socket := map[string]string{"a.service": atBoot + "Also=a.socket\n", "a.socket": atBoot}, []string{"a.socket"}
	t.Run("that is disabled", func(t *testing.T) {
		m := withUnits(t, files, "a.service", "a.socket")
		m.deliver(m.login(), socket, disabled("a.service"))
		m.wantUnits("a.socket", "a.socket")
	})
	t.Run("that is deleted", func(t *testing.T) {
		m := withUnits(t, files, "a.service", "a.socket")
		m.deliver(m.login(), socket, []member.UnitChange{{Name: "a.service"}}, m.remove(member.UnitDir+"a.service"))
		m.wantUnits("a.socket", "a.socket")
	})
	t.Run("that is rolled back", func(t *testing.T) {
		m := withUnits(t, files, "a.socket")
		s := m.login()
		m.deliver(s, []string{"a.service", "a.socket"}, []member.UnitChange{{Name: "a.service", Enablement: member.Enabled}})
		must.Succeed(t, s.RollBack(t.Context()))
		m.wantUnits("a.socket", "a.socket")
	})
}

func TestADeletedUnitDoesNotStopTheOneThatItWasRequiredBy(t *testing.T) {
	m := withUnits(t, map[string]string{"a.service": "[Install]\nRequiredBy=b.service\n", "b.service": atBoot}, "a.service", "b.service")
	m.deliver(m.login(), nil, []member.UnitChange{{Name: "a.service"}}, m.remove(member.UnitDir+"a.service"))
	m.wantUnits("b.service", "b.service")
}

func TestADisabledUnitRunsOnWhileAnEnabledOneRequiresIt(t *testing.T) {
	files := map[string]string{
		"a.service": atBoot, "b.service": "[Unit]\nRequires=a.service\n", "c.service": "[Unit]\nRequires=b.service\n" + atBoot,
	}
	t.Run("alone", func(t *testing.T) {
		m := withUnits(t, files, "a.service", "b.service", "c.service")
		m.deliver(m.login(), nil, disabled("a.service"))
		m.wantUnits("a.service b.service c.service", "c.service")
	})
	t.Run("with that one", func(t *testing.T) {
		m := withUnits(t, files, "a.service", "b.service", "c.service")
		m.deliver(m.login(), nil, disabled("a.service", "c.service"))
		m.wantUnits("", "")
	})
}

func TestARollbackStopsTheNewUnitBeforeItStartsTheOldOne(t *testing.T) {
	m := withUnits(t, map[string]string{"a.service": "# Port\n" + atBoot, "b.service": "# Port\n" + atBoot}, "a.service")
	s := m.login()
	m.deliver(s, nil, append(disabled("a.service"), member.UnitChange{Name: "b.service", Enablement: member.Enabled}))
	must.Succeed(t, s.RollBack(t.Context()))
	m.wantUnits("a.service", "a.service")
}

func TestAnInstanceFollowsItsTemplatesInstallSection(t *testing.T) {
	m := withUnits(t, map[string]string{"a@.service": atBoot}, "a@x.service")
	s := m.login()
	m.deliver(s, []string{"a@x.service"}, []member.UnitChange{{Name: "a@x.service", Enablement: member.EnabledAgain, Untouched: true}},
		m.put(member.UnitDir+"a@.service", "[Install]\nWantedBy=b.target\n"))
	m.wantUnits("a@x.service", "b.target.wants/a@x.service")
	must.Succeed(t, s.RollBack(t.Context()))
	m.wantUnits("a@x.service", "a@x.service")
}

// link makes one of the Butane's own, and returns its path.
func (m *machine) link(name, target string) string {
	link := m.root + member.UnitDir + name
	must.Succeed(m.t, os.MkdirAll(filepath.Dir(link), 0o755), os.Symlink(target, link))
	return link
}

func TestTheButanesOwnLinksOutlastADisable(t *testing.T) {
	const file, own = member.UnitDir + "a.service", "own.target.wants/a.service"
	t.Run("for a new Install section", func(t *testing.T) {
		m := withUnits(t, map[string]string{"a.service": atBoot}, "a.service")
		s, alias := m.login(), m.link("alias.service", file)
		m.deliver(s, []string{"a.service", alias, m.link(own, "../a.service")},
			[]member.UnitChange{{Name: "a.service", Enablement: member.EnabledAgain}}, m.put(file, "[Install]\nWantedBy=b.target\n"))
		m.wantUnits("a.service", "b.target.wants/a.service "+own)
		must.Succeed(t, s.RollBack(t.Context()))
		m.wantUnits("a.service", "a.service "+own)
		if target, err := os.Readlink(alias); target != file {
			t.Errorf("the alias leads to %q: %v", target, err)
		}
	})
	t.Run("for a new unit", func(t *testing.T) {
		m := withUnits(t, nil)
		m.write("/running/a.service", "")
		m.deliver(m.login(), []string{"a.service", m.link(own, file)},
			[]member.UnitChange{{Name: "a.service", Enablement: member.Enabled}}, m.put(file, atBoot))
		m.wantUnits("a.service", "a.service "+own)
	})
	t.Run("that leaves the unit to them", func(t *testing.T) {
		m := withUnits(t, map[string]string{"a.service": atBoot}, "a.service")
		m.deliver(m.login(), []string{m.link(own, file)}, []member.UnitChange{{Name: "a.service", Enablement: member.Preset}})
		m.wantUnits("a.service", own)
	})
}

func TestARollbackDoesNotEnableAUnitThatOnlyALinkStarts(t *testing.T) {
	m := withUnits(t, map[string]string{"a.service": atBoot})
	m.write("/running/a.service", "")
	s := m.login()
	m.deliver(s, []string{m.link("own.target.wants/a.service", "../a.service")}, []member.UnitChange{{Name: "a.service"}},
		m.put(member.UnitDir+"a.service", "# edited\n"+atBoot))
	must.Succeed(t, s.RollBack(t.Context()))
	m.wantUnits("a.service", "own.target.wants/a.service")
}

func TestAnUndoneSwitchLeavesAUnitOnlyTheLinkThatItHad(t *testing.T) {
	const file, own = member.UnitDir + "a.service", "own.target.wants/a.service"
	for name, test := range map[string]struct {
		enablement member.Enablement
		removed    []string
	}{
		"enabled as well":      {member.Enabled, nil},
		"enabled in its place": {member.Enabled, []string{member.UnitDir + own}},
		"disabled":             {member.Disabled, []string{member.UnitDir + own}},
		"deleted":              {"", []string{member.UnitDir + own, file}},
	} {
		for _, isCutOff := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", cut off: ", isCutOff), func(t *testing.T) {
				m := withUnits(t, map[string]string{"a.service": atBoot + "Alias=alias.service\n"})
				m.write("/running/a.service", "")
				s, kept, unit := m.login(), []string{m.link(own, "../a.service")}, []member.UnitChange{{Name: "a.service"}}
				var changes, reverts []member.Change
				for _, path := range test.removed {
					changes = append(changes, m.remove(path))
					reverts = append(reverts, member.Change{Action: member.Revert, Entry: m.remove(path).Entry, First: true})
				}
				m.deliver(s, kept, []member.UnitChange{{Name: "a.service", Enablement: test.enablement, Untouched: true}}, changes...)
				if isCutOff {
					m.deliver(s, kept, unit, reverts...)
				} else {
					must.Succeed(t, s.RollBack(t.Context()))
				}
				m.write("/running/a.service", "")
				m.wantUnits("a.service", own)
				if _, err := os.Lstat(m.root + member.UnitDir + "alias.service"); err == nil {
					t.Error("it has gained its alias")
				}
			})
		}
	}
}

func TestAUnitThatWasDisabledOnTheMemberStaysSoWithANewInstallSection(t *testing.T) {
	m := withUnits(t, map[string]string{"a.service": atBoot, "b.service": atBoot}, "b.service")
	m.deliver(m.login(), nil, []member.UnitChange{{Name: "a.service", Enablement: member.EnabledAgain}},
		m.put(member.UnitDir+"a.service", atBoot+"# It disables itself.\n"))
	m.wantUnits("b.service", "b.service")
}

func TestARollbackBringsBackALinkThatWasMadeByHand(t *testing.T) {
	m := withUnits(t, map[string]string{"a.service": atBoot})
	m.write("/running/a.service", "")
	m.link("own.target.wants/a.service", "../a.service")
	s := m.login()
	m.deliver(s, nil, disabled("a.service"))
	must.Succeed(t, s.RollBack(t.Context()))
	m.wantUnits("a.service", "own.target.wants/a.service")
}

func TestEnablingAUnitThatALinkEnablesStartsItUnlessItHasRun(t *testing.T) {
	m := withUnits(t, map[string]string{"a.service": atBoot, "b.service": atBoot, "c.service": atBoot}, "c.service")
	m.link("multi-user.target.wants/a.service", "../a.service")
	m.link("multi-user.target.wants/b.service", "../b.service")
	m.write("/ran/b.service", "1\n")
	m.deliver(m.login(), nil, []member.UnitChange{{Name: "a.service", Enablement: member.Enabled}, {Name: "b.service", Enablement: member.Enabled}})
	m.wantUnits("a.service c.service", "a.service b.service c.service")
}
