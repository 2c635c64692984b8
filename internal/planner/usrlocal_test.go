package planner

import (
	"fmt"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
)

func TestPlansForWhatSystemdReadsBelowUsrLocal(t *testing.T) {
	const units = member.LocalUnitDir
	writes := func(path, text, conf string) string {
		return withButane(t, fmt.Sprintf("storage: {files: [{path: %s, contents: {inline: %q}}, {path: /var/srv/conf, contents: {inline: %s}}]}",
			path, text, conf))
	}
	edit := func(path, want, note string) planCase {
		return planCase{from: writes(path, "A=1", "a"), to: writes(path, "A=2", "a"), want: want, note: note}
	}
	const reads, restarts = "ExecStart=site /srv/conf", "restart site.service"
	checkPlans(t, map[string]planCase{
		"a unit":            edit(units+"site.service", quiet, restarts),
		"a drop-in of etcd": edit(units+"etcd-member.service.d/site.conf", rolling, ""),
		"kernel settings":   edit("/usr/local/lib/sysctl.d/site.conf", quiet, "restart systemd-sysctl.service"),
		"a file that the unit names": {
			from: writes(units+"site.service", reads, "a"), to: writes(units+"site.service", reads, "b"), want: quiet, note: restarts,
		},
	})
}
