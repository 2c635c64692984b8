package render

import (
	"slices"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/templates"
)

// addDataDisk uses units, not Ignition's storage.filesystems: Ignition takes a
// disk with a partition table for a blank one, and formats it.
func (r *Renderer) addDataDisk(config *butane.Config, device string) {
	config.Devices = []string{device}
	config.Files = slices.Concat(config.Files, []butane.File{r.script("etcd-disk", templates.Read("scripts/etcd-disk"))})
	config.Units = slices.Concat(config.Units, []butane.Unit{r.deviceUnit("etcd-disk.service", device), r.deviceUnit("var-lib-etcd.mount", device)})
}
