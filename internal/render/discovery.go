package render

import (
	"slices"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Discovery is the system in memory that tells the boot server what a machine has. It needs no secrets.
type Discovery struct {
	Ignition butane.Parts
	renderer *Renderer
}

// Neither system may assemble the arrays and volumes that it finds, since that writes to their disks.
var (
	leaveDisksArguments = []string{"rd.md=0", "rd.lvm=0", "rd.luks=0", "systemd.gpt_auto=0"}
	leaveDisksFiles     = []butane.File{
		plainFile("/etc/mdadm.conf", "AUTO -all\n"),
		plainFile("/etc/lvm/lvmlocal.conf", "global {\n\tevent_activation = 0\n}\n"),
	}
)

// NewDiscovery renders it for a cluster that has pxe.
func NewDiscovery(c *spec.Cluster) (*Discovery, error) {
	r := New(c, nil)
	var env member.EnvWriter
	env.Set("REPORT_URL", c.PXE.URL+DiscoverRoute)
	_, ignition, err := r.builder.Build(butane.Config{
		Variant: butane.Variant(c.OS), SSHKeys: c.SSHKeys,
		Files: append([]butane.File{
			plainFile(member.Hostname, member.DiscoveryHostname+"\n"),
			// By this file, apply --wait knows a machine that is no member yet.
			plainFile(member.InstallerEnv, env.String()),
			r.script("etcd-discover"),
		}, leaveDisksFiles...),
		Units: []butane.Unit{r.unit("etcd-discover.service")},
	})
	if err != nil {
		return nil, err
	}
	d := &Discovery{ignition, r}
	// Every MAC gives a line of the same length.
	_, err = r.withKernelArguments(d.ownBoot("00:00:00:00:00:00").Args, nil)
	return d, err
}

// Boot is what iPXE loads on the machine with that MAC. It never tries a disk.
func (d *Discovery) Boot(mac string) Boot {
	boot := d.ownBoot(mac)
	boot.Args = slices.Concat(boot.Args, d.renderer.cluster.KernelArguments)
	return boot
}

func (d *Discovery) ownBoot(mac string) Boot {
	boot := d.renderer.liveSystem(d.renderer.bootURL("/ignition", mac) + "&" + StageParameter + "=" + DiscoverStage)
	boot.Args = append(boot.Args, leaveDisksArguments...)
	return boot
}
