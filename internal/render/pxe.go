package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A request for /ignition with this parameter gets the config of the installer, or of
// the system that discovers a machine, in place of the member's.
const (
	StageParameter = "stage"
	InstallStage   = "install"
	DiscoverStage  = "discover"
)

// The routes to which those two systems report.
const (
	ProgressRoute = "/progress"
	DiscoverRoute = "/discover"
)

// A NetBoot is all that a boot server hands to one member.
type NetBoot struct {
	Configs
	Boot Boot
	// Installer is nil for a live boot.
	Installer butane.Parts
}

// Boot is what iPXE loads. Its JSON form is the "boot" of a matchbox profile.
type Boot struct {
	Kernel string   `json:"kernel"`
	Initrd []string `json:"initrd"`
	Args   []string `json:"args"`
}

// Script is the iPXE script that matchbox makes of b.
func (b Boot) Script() string {
	return fmt.Sprintf("#!ipxe\nkernel %s %s\ninitrd %s\nboot\n", b.Kernel, strings.Join(b.Args, " "),
		strings.Join(b.Initrd, "\ninitrd "))
}

// NetBoots renders what a boot server needs, for a cluster that has pxe. It leaves
// out the members whose machines have yet to be discovered.
func (r *Renderer) NetBoots() ([]NetBoot, error) {
	known := slices.DeleteFunc(slices.Clone(r.cluster.Members), func(m spec.Member) bool { return m.MAC == "" })
	members, err := each(known, r.Member)
	if err != nil {
		return nil, err
	}
	return each(members, r.netBoot)
}

func (r *Renderer) netBoot(configs Configs) (boot NetBoot, err error) {
	boot = NetBoot{Configs: configs}
	configURL := r.bootURL("/ignition", configs.Member.MAC)
	if r.cluster.LiveBoot() {
		boot.Boot = r.liveSystem(configURL)
		boot.Boot.Args, err = r.withKernelArguments(boot.Boot.Args, configs.Member.FromButane.KernelArguments)
		return boot, err
	}
	boot.Boot = r.liveSystem(configURL + "&" + StageParameter + "=" + InstallStage)
	if boot.Boot.Args, err = r.withKernelArguments(boot.Boot.Args, nil); err != nil {
		return boot, err
	}
	boot.Boot.Args = append(boot.Boot.Args, diskFirst...)
	boot.Installer, err = r.installer(configs)
	return boot, err
}

// bootURL is a route of the boot server, for one machine. It spells the MAC out,
// since iPXE's ${mac} is that of the first interface.
func (r *Renderer) bootURL(route, mac string) string {
	return r.cluster.PXE.URL + route + "?mac=" + strings.ReplaceAll(mac, ":", "-")
}

// diskFirst ends the kernel's arguments and has iPXE try the first four local
// disks; it goes on to the installer only if none boots. A matchbox profile has
// no other place for a command. This is the quick way to an installed system,
// not its protection: the installer looks at the disk for itself.
var diskFirst = []string{
	";",
	"sanboot --no-describe --drive 0x80 ||",
	"sanboot --no-describe --drive 0x81 ||",
	"sanboot --no-describe --drive 0x82 ||",
	"sanboot --no-describe --drive 0x83 ||",
}

// liveSystem boots the operating system into memory, with the config at configURL.
func (r *Renderer) liveSystem(configURL string) Boot {
	base, files := r.cluster.PXE.URL+"/assets/", assetsOf(r.cluster)
	args := []string{"flatcar.first_boot=1"}
	if r.cluster.OS == spec.FCOS {
		args = []string{"coreos.live.rootfs_url=" + base + files.rootfs, "ignition.firstboot", "ignition.platform.id=metal"}
	}
	return Boot{
		Kernel: base + files.kernel,
		Initrd: []string{"--name main " + base + files.initrd},
		Args:   slices.Concat([]string{"initrd=main"}, args, []string{"ignition.config.url=" + configURL}),
	}
}

// installer is the config of the live system that installs a member. Fedora
// CoreOS could do that from kernel arguments alone, but would then erase the
// disk at every network boot.
func (r *Renderer) installer(configs Configs) (butane.Parts, error) {
	c := r.cluster
	var env member.EnvWriter
	env.Set("OS", string(c.OS))
	env.Set("DISK", c.InstallDisk(configs.Member))
	env.Set("CONFIG", member.InstallerConfig)
	env.Set("PROGRESS_URL", r.bootURL(ProgressRoute, configs.Member.MAC))
	if c.OS == spec.Flatcar {
		env.Set("VERSION", c.PXE.Version)
		env.Set("MIRROR", c.PXE.URL+"/assets/"+flatcarMirror(c.PXE))
	}
	_, ignition, err := r.builder.Build(butane.Config{
		Variant: butane.Variant(c.OS), SSHKeys: c.SSHKeys,
		Files: []butane.File{
			plainFile(member.Hostname, "installer\n"),
			plainFile(member.InstallerEnv, env.String()),
			{Path: member.InstallerConfig, Mode: 0o600, Content: r.builder.Embed(configs.Ignition)},
			r.script("etcd-install"),
		},
		Units: []butane.Unit{r.unit("etcd-install.service")},
	})
	return ignition, err
}

// addNetBoot adds what a member needs for having come from the network.
func (r *Renderer) addNetBoot(machine *Machine) {
	switch {
	case r.cluster.LiveBoot():
		machine.Files = append(machine.Files, r.script("etcd-hostkeys"),
			r.script("etcd-live"))
		machine.Units = append(machine.Units, r.unit("etcd-hostkeys.service"))
		if r.cluster.Certs.Delivery == spec.Push {
			machine.Links = append(machine.Links, butane.Link{Path: member.TLSDir, Target: member.LiveTLSDir})
		}
	case r.cluster.PXE != nil:
		machine.Files = append(machine.Files, r.script("etcd-install"))
		machine.Units = append(machine.Units, r.unit("etcd-installed.service"))
	}
}
