package planner

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
)

func TestAUnitBelowUsrLocalWaitsWithItsEnablement(t *testing.T) {
	cases := map[string]planCase{}
	for _, units := range []string{member.LocalUnitDir, "/var/usrlocal/lib/systemd/system/"} {
		files := storage(fetched("/opt/tool"), inline(units+"site.service", "ExecStart=/opt/tool"), inline(units+"site.timer", "[Timer]"))
		cases[units] = planCase{
			to:   withButane(t, files+"systemd: {units: [{name: site.service, enabled: true}, {name: site.timer, enabled: true}]}"),
			note: "site.timer only with its reinstall",
		}
	}
	checkPlans(t, cases)
}
