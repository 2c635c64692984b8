package render

import (
	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/templates"
)

// dataDisk uses units, not Ignition's storage.filesystems: Ignition takes a
// disk with a partition table for a blank one, and formats it.
func (r *Renderer) dataDisk(device string) Machine {
	return Machine{
		Files: []butane.File{r.script("etcd-disk", templates.Read("scripts/etcd-disk"))},
		Units: []butane.Unit{r.deviceUnit("etcd-disk.service", device), r.deviceUnit("var-lib-etcd.mount", device)},
	}
}
