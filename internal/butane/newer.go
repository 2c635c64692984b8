package butane

import (
	"regexp"
	"strings"

	fcos "github.com/coreos/butane/config/fcos/v1_5"
	fcos16 "github.com/coreos/butane/config/fcos/v1_6"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/coreos/vcontext/report"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// newerFields are what later Butane specs have added, as far as Ignition spec 3.4.0 can express it.
type newerFields struct {
	BootDevice fcos16.BootDevice `yaml:"boot_device"`
	Storage    struct {
		Trees []treeOptions `yaml:"trees"`
	} `yaml:"storage"`
}

var (
	listIndex = regexp.MustCompile(`\[\d+\]`)

	needsSpec35 = problem.New(
		"is a field of Butane's fcos 1.6.0 that needs Ignition spec 3.5.0, and etcdgen writes 3.4.0",
		"translate this part with `butane`, and name the result under ignition.config.merge with `local:`",
	)
	// newerKeys maps the keys of later specs to why they are refused, or to nil if they are not.
	newerKeys = map[string]error{
		"boot_device.luks.device": nil,
		"storage.trees.user":      nil,
		"storage.trees.group":     nil,
		"storage.trees.file_mode": nil,
		"storage.trees.dir_mode":  nil,
		"boot_device.luks.cex":    needsSpec35,
		"storage.luks.cex":        needsSpec35,
		"systemd.quadlets": problem.New(
			"is a field of Butane's experimental spec, which etcdgen does not read",
			"write each quadlet as a file under /etc/containers/systemd/, in storage.files",
		),
	}
)

// explain takes the keys that the spec does not have, and those that the newer fields do not.
// It returns the ones that neither has, and the ones that cannot be translated.
func (*newerFields) explain(notInSpec, notNewer report.Report) (remarks report.Report) {
	key := func(steps []any) string { return listIndex.ReplaceAllString(fieldName(steps), "") }
	for _, remark := range notInSpec.Entries {
		if refusal, isNewer := newerKeys[key(remark.Context.Path)]; isNewer {
			remarks.AddOnError(remark.Context, refusal)
		} else {
			remarks.Entries = append(remarks.Entries, remark)
		}
	}
	for _, remark := range notNewer.Entries {
		steps := remark.Context.Path
		if refusal, within := newerKeys[key(steps[:max(len(steps)-1, 0)])]; within && refusal == nil {
			remarks.Entries = append(remarks.Entries, remark)
		}
	}
	return remarks
}

func (n *newerFields) isS390x() bool { return strings.HasPrefix(valueOf(n.BootDevice.Layout), "s390x") }

// lowerBootDevice checks an s390x layout by the spec that has it, and takes it out of c.
// Such a layout cannot be mirrored, so it decides only which device is encrypted.
func (n *newerFields) lowerBootDevice(c *fcos.Config) report.Report {
	if !n.isS390x() {
		return report.Report{}
	}
	c.BootDevice.Layout = nil
	return n.BootDevice.Validate(field("boot_device"))
}

func (n *newerFields) setRootDevice(c *types.Config) {
	partition := map[string]string{"s390x-eckd": "2", "s390x-zfcp": "4"}[valueOf(n.BootDevice.Layout)]
	for i, luks := range c.Storage.Luks {
		if partition != "" && luks.Name == "root" && valueOf(luks.Device) == "/dev/disk/by-partlabel/root" {
			c.Storage.Luks[i].Device = new(valueOf(n.BootDevice.Luks.Device) + partition)
		}
	}
}
