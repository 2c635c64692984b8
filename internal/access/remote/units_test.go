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

// fakeUnits has systemctl answer from lines such as "is-enabled a.service generated" and "WantedBy a.service b.target",
// and record what it is to start and stop. A unit of which they say nothing is loaded and inactive.
func (m *machine) fakeUnits(answers ...string) {
	m.fake("systemctl", `case $1 in
is-enabled) question="$1 $2" ;;
show) question="$3 $5" ;;
reset-failed) exit ;;
*) `+recordCall+`; exit ;;
esac
case $question in LoadState*) answer=loaded ;; ActiveState*) answer=inactive ;; *) answer= ;; esac
while read -r property unit value; do
	if [ "$property $unit" = "$question" ]; then answer=$value; fi
done <<'END'
`+strings.Join(answers, "\n")+`
END
echo "$answer"`)
}

func TestAUnitRunsAsItWouldAfterABoot(t *testing.T) {
	const (
		generated, wanted = "is-enabled a@b.service generated", "WantedBy a@b.service multi-user.target"
		runs, loaded      = "ActiveState a@b.service active", "Id a@*.service a@b.service"
		restart, stop     = "systemctl restart a@b.service\n", "systemctl stop a@b.service\n"
	)
	for name, test := range map[string]struct {
		unit           string
		before, after  []string
		want, rollback string
	}{
		"a quadlet's new instance": {"a@b.service", []string{generated}, []string{generated, wanted}, restart, ""},
		"one that is deleted":      {"a@b.service", []string{generated, wanted, runs}, []string{generated, runs}, stop, restart},
		"one that is now required": {
			"a@b.service", []string{generated, wanted, runs}, []string{generated, runs, "RequiredBy a@b.service c.service"}, restart, restart,
		},
		"one that was stopped": {"a@b.service", []string{generated, wanted}, []string{generated, wanted}, "", ""},
		"a unit that becomes a quadlet": {
			"a@b.service", []string{"is-enabled a@b.service enabled", runs}, []string{generated, wanted}, restart, restart,
		},
		"a template that is edited": {"a@.service", []string{loaded, runs}, []string{loaded, runs}, restart, restart},
		"a template that is deleted": {
			"a@.service", []string{loaded, runs}, []string{loaded, runs, "LoadState a@b.service not-found"}, stop, restart,
		},
		"an instance that served one connection": {
			"a@.service", []string{loaded, "is-enabled a@b.service static", "ActiveState a@b.service failed"}, []string{loaded}, "", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			s, unit := m.login(), member.UnitChange{Name: test.unit}
			m.fakeUnits(test.before...)
			must.Succeed(t, s.RememberUnits(t.Context(), []member.UnitChange{unit}))
			m.fakeUnits(test.after...)
			started := must.Get(s.ChangeUnit(t.Context(), unit, time.Minute)) == Started
			if got := m.calls(); got != test.want || started != (got == restart) {
				t.Errorf("it reports a start: %t, and ran:\n%s", started, got)
			}
			must.Succeed(t, s.RollBack(t.Context()))
			if got := strings.TrimPrefix(m.calls(), "systemctl daemon-reload\n"); got != test.rollback {
				t.Errorf("the rollback ran:\n%s", got)
			}
		})
	}
}

func TestATemplateQuadletThatMakesNoUnitFails(t *testing.T) {
	m := newMachine(t)
	s, unit := m.login(), member.UnitChange{Name: "a@.service", HasQuadlet: true}
	m.fakeUnits("is-enabled a@.service generated")
	must.Succeed(t, s.RememberUnits(t.Context(), []member.UnitChange{unit}))
	must.Get(s.ChangeUnit(t.Context(), unit, time.Minute))

	m.fakeUnits()
	_, err := s.ChangeUnit(t.Context(), unit, time.Minute)
	wantCommandError(t, err, "does not make a@.service")
}

// Before systemd 256, `systemctl disable --now` fails on a template.
func TestARemovedTemplateStopsItsInstances(t *testing.T) {
	m := newMachine(t)
	m.write(member.UnitDir+"a@.service", "[Service]")
	m.fakeUnits("ActiveState a@*.service active")
	must.Succeed(t, m.change(m.login(), m.remove(member.UnitDir+"a@.service")))
	if got := m.calls(); !strings.HasSuffix(got, "systemctl disable -q a@.service\nsystemctl stop a@*.service\n") {
		t.Errorf("it ran:\n%s", got)
	}
}

// systemctl calls such a unit "linked" until it is enabled, and removes the link when it disables it.
func TestALinkedUnitIsEnabledAndDisabled(t *testing.T) {
	m := newMachine(t)
	s, link := m.login(), m.root+member.UnitDir+"a.service"
	must.Succeed(t, os.MkdirAll(filepath.Dir(link), 0o755), os.Symlink("/etc/a.service", link))
	m.fake("systemctl", `case $1 in
is-enabled) if [ -e "$FAKES/enabled" ]; then echo enabled; else echo linked; fi ;;
enable) : >"$FAKES/enabled" ;;
disable) rm "$FAKES/enabled" '`+link+`' ;;
show) echo inactive ;;
esac`)
	for _, enablement := range []member.Enablement{member.Enabled, member.Disabled} {
		unit := member.UnitChange{Name: "a.service", Enablement: enablement}
		must.Succeed(t, s.RememberUnits(t.Context(), []member.UnitChange{unit}))
		started := must.Get(s.ChangeUnit(t.Context(), unit, time.Minute)) == Started
		if target, err := os.Readlink(link); target != "/etc/a.service" || started != (enablement == member.Enabled) {
			t.Fatalf("%s: it reports a start: %t, and the link leads to %q (%v)", enablement, started, target, err)
		}
		must.Succeed(t, s.Commit(t.Context()))
	}
}

func TestANewInstallSectionIsLinkedAndRolledBack(t *testing.T) {
	for _, file := range []string{"/etc/a.service", member.UnitDir + "a.service.d/install.conf"} {
		m := newMachine(t)
		s, unit := m.login(), member.UnitChange{Name: "a.service", Enablement: member.EnabledAgain}
		m.write("/etc/a.service", "[Service]\n")
		m.write(member.UnitDir+"a.service.d/install.conf", "")
		must.Succeed(t, os.Symlink(m.root+"/etc/a.service", m.root+member.UnitDir+"a.service"))
		m.fakeUnits("is-enabled a.service enabled")
		must.Succeed(t, s.RememberUnits(t.Context(), []member.UnitChange{unit}), m.change(s, m.put(file, "[Install]\nWantedBy=b.target\n")))
		must.Get(s.ChangeUnit(t.Context(), unit, time.Minute))
		if got := m.calls(); !strings.Contains(got, "disable -q a.service") || !strings.Contains(got, "enable -q a.service") {
			t.Errorf("the change of %s ran:\n%s", file, got)
		}
		link := m.link("b.target.wants/a.service", "/etc/a.service")
		must.Succeed(t, s.RollBack(t.Context()))
		if _, err := os.Lstat(link); err == nil {
			t.Errorf("the rollback of %s has left the new link", file)
		}
	}
}
