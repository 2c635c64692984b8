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

func TestEnablingAUnitThatTheSystemMasksFails(t *testing.T) {
	m := newMachine(t)
	s, unit := m.login(), member.UnitChange{Name: "dnsmasq.service", Enablement: member.Enabled}
	mask := m.root + member.FCOSShipped + "/systemd/system/" + unit.Name
	must.Succeed(t, os.MkdirAll(filepath.Dir(mask), 0o755), os.Symlink("/dev/null", mask))
	m.fakeUnits("is-enabled dnsmasq.service masked", "LoadState dnsmasq.service masked")
	must.Succeed(t, s.RememberUnits(t.Context(), []member.UnitChange{unit}))
	_, err := s.ChangeUnit(t.Context(), unit, time.Minute)
	wantCommandError(t, err, "systemctl unmask dnsmasq.service")

	m.fakeUnits("is-enabled dnsmasq.service disabled")
	must.Get(s.ChangeUnit(t.Context(), unit, time.Minute))
	if got := m.calls(); !strings.Contains(got, "enable -q dnsmasq.service") {
		t.Errorf("once it is unmasked, it ran:\n%s", got)
	}
}
