package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// reinstallNeeds lists the differences that only Ignition can make up.
func reinstallNeeds(c *spec.Cluster, machine render.Machine, state observed.State) []string {
	var needs []string
	want, have := member.ParseEnv(machine.Installed.Content), state.Installed
	if os := installedOS(state); os != c.OS {
		needs = append(needs, fmt.Sprintf("os is %s, and it runs %s", c.OS, os))
	}
	if want[member.DataDiskVar] != have[member.DataDiskVar] {
		needs = append(needs, fmt.Sprintf("dataDisk is %s, and it has %s", cmp.Or(want[member.DataDiskVar], "not set"),
			cmp.Or(have[member.DataDiskVar], "none")))
	}
	for _, setting := range render.BootSettings() {
		switch {
		case want[setting.Variable] == have[setting.Variable]:
		case c.LiveBoot() && have[member.LiveBootVar] != "":
			needs = append(needs, setting.Field+" has changed; it boots live, so a reboot is enough")
		default:
			needs = append(needs, setting.Field+" has changed")
		}
	}
	if want[member.LiveBootVar] != have[member.LiveBootVar] {
		needs = append(needs, "pxe has changed whether it boots live")
	}
	return needs
}

func installedOS(state observed.State) spec.OS {
	if state.Etcd[member.RuntimeVar] == render.Runtime(spec.Flatcar) {
		return spec.Flatcar
	}
	return spec.FCOS
}

// asInstalled is the cluster with the machine's own system and way of booting,
// so that a member that awaits its reinstall still gets all else.
func asInstalled(c *spec.Cluster, state observed.State) *spec.Cluster {
	installed := *c
	installed.OS = installedOS(state)
	switch live := state.Installed[member.LiveBootVar] != ""; {
	case live && !c.LiveBoot():
		installed.PXE = &spec.PXE{}
	case !live && c.LiveBoot():
		installed.PXE = nil
	}
	return &installed
}

// reinstall lists all that differs and cannot be applied.
func (n *Node) reinstall() []string {
	if n.users == nil {
		return nil
	}
	needs := slices.Clone(n.bootChanges)
	if n.State.SSHKeys == "" && len(n.missingKeys(n.wantedKeys(), n.State.OtherSSHKeys)) > 0 {
		needs = append(needs, "it was installed without these sshKeys")
	}
	return append(needs, n.butaneReinstallNeeds()...)
}

// butaneReinstallNeeds is the reason why the Butane takes a reinstall, if it does.
func (n *Node) butaneReinstallNeeds() []string {
	var parts []string
	for _, part := range n.changedInstallParts() {
		parts = append(parts, string(part))
	}
	if len(parts) == 0 {
		return nil
	}
	reason := "its butane files have changed in their " + strings.Join(parts, ", ")
	if n.Files.Record.InstalledUnknown {
		reason = "its butane files have changed, and it has no record of their " + strings.Join(parts, ", ") +
			"; one apply with the Butane that it booted with makes that record"
	}
	if n.Cluster.LiveBoot() {
		reason += "; it boots live, so a reboot is enough"
	}
	return []string{reason}
}
