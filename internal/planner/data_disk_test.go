package planner

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/butane"
)

// The script decides at each boot whether to format the disk, so a fix must reach the members that run.
func TestTheDataDisksScriptIsDelivered(t *testing.T) {
	const script = "/usr/local/bin/etcd-disk"
	withDisk := config(3, "dataDisk: /dev/vdb")
	earlier := func(w *world) {
		for _, n := range w.machines {
			n.assume(butane.File{Path: script, Mode: 0o755, Content: "#!/bin/bash\nearlier\n"})
		}
	}
	checkPlans(t, map[string]planCase{
		"with no restart": {from: withDisk, to: withDisk, spoil: earlier, want: quiet, note: script},
		// Without it the member could not mount its data again.
		"and stays until the reinstall": {from: withDisk, to: config(3), note: "needs a reinstall: dataDisk"},
	})
}
