package render

import (
	"cmp"
	"slices"
	"strings"
	"text/template"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/templates"
)

// A Machine is all that etcdgen owns on one member.
type Machine struct {
	Files []butane.File
	Links []butane.Link
	Units []butane.Unit
	// TLS is the files of [member.TLSDir], peer.key last. With push delivery they are not in the configs.
	TLS []butane.File
	// Installed records what only a reinstall can change. Ignition writes it,
	// unless it is empty, and nothing else ever does.
	Installed butane.File
}

// Machine renders what m is to have. The scripts and units are as written, whatever the user-data has room for.
func (r *Renderer) Machine(m spec.Member) (Machine, error) {
	machine, err := r.machine(m, r.cluster.LacksAddress(m))
	if !r.cluster.LiveBoot() {
		r.addMaintenance(&machine)
	}
	if err != nil || r.cluster.Certs.Delivery == spec.Embedded {
		return machine, err
	}
	// The configs lack the logins for the proxy and the registry.
	login, err := r.loginFiles()
	machine.Files = append(replaceFiles(machine.Files, proxyFile(r.cluster.Etcd.Pull.Proxy)), login...)
	return machine, err
}

// laterPaths are those of [Renderer.Machine] that the configs may lack.
func (r *Renderer) laterPaths() (paths []string) {
	if r.cluster.Agent != nil {
		paths = append(paths, BinDir(r.cluster.OS)+"/"+maintenanceScript, member.UnitDir+member.MaintenanceUnit)
	}
	if r.cluster.Etcd.Pull.Auth != "" {
		paths = append(paths, member.RegistryLogin)
	}
	return paths
}

// machine is what the member's configs have. A machine that waits has nothing that names an address.
func (r *Renderer) machine(m spec.Member, waits bool) (Machine, error) {
	shared := r.shared()
	tls, err := r.memberTLS(m)
	own := []butane.File{
		// The short name: a machine answers look-ups of its own host name with all of
		// its addresses, which would hide what DNS says about it.
		plainFile(member.Hostname, cmp.Or(m.FromButane.Hostname, m.Name)+"\n"),
		plainFile(member.EtcdEnv, r.etcdEnv(m)),
		plainFile(member.MetadataEnv, r.metadataEnv(m)),
		r.updatesFile(m),
	}
	own = append(own, r.keepHosts(m)...)
	if r.cluster.Network.Static != nil {
		own = append(own, r.staticNetworkFiles(m)...)
	}
	if err == nil && r.cluster.Certs.Delivery == spec.Embedded {
		var login []butane.File
		login, err = r.loginFiles()
		own = append(own, login...)
	}
	machine := Machine{
		Files: slices.Concat(own, shared.Files), Links: shared.Links, Units: shared.Units,
		TLS: tls, Installed: r.installedFile(m),
	}
	if waits {
		machine = r.waitingForApply(m, machine)
	}
	// The user's lines come last, where they cannot hide a member's name.
	if i := slices.IndexFunc(machine.Files, func(f butane.File) bool { return f.Path == member.Hosts }); i >= 0 {
		machine.Files[i].Content += m.FromButane.Hosts
	}
	return machine, err
}

func (r *Renderer) sharedMachine() Machine {
	machine := Machine{
		Files: []butane.File{
			ClusterEnv(r.cluster),
			r.program("etcd-metadata", r.platform.Script()),
			r.script("etcd-member"),
		},
		Units: []butane.Unit{
			r.unit("etcd-metadata.service"), r.unit("etcd-member.service"), r.unit("etcd-promote.service"),
		},
	}
	if r.cluster.Network.HostsFile {
		machine.Files = append(machine.Files, plainFile(member.Hosts, SystemHosts(r.cluster)+r.hostsLines()))
	}
	if len(r.cluster.NTP) > 0 {
		machine.Files = append(machine.Files, r.timeFile())
	}
	if r.cluster.Agent != nil {
		machine.Units = append(machine.Units, r.unit(member.AgentUnit))
	}
	if r.cluster.LiveBoot() {
		r.addMaintenance(&machine)
	}
	r.addPull(&machine)
	if r.cluster.KeepsSnapshots() {
		machine.Files = append(machine.Files, r.script(backupScript))
		machine.Units = append(machine.Units, r.unit(backupService), r.unit(backupTimer))
	}
	r.addNetBoot(&machine)
	return machine
}

const maintenanceScript = "etcd-maintenance"

// addMaintenance adds what works for the agent as root. It comes with apply, as the agent does, and so takes no
// room in user-data. Only a live member, which would lose it at each boot, has it in its config.
func (r *Renderer) addMaintenance(machine *Machine) {
	if r.cluster.Agent != nil {
		machine.Files = append(slices.Clip(machine.Files), r.script(maintenanceScript))
		machine.Units = append(slices.Clip(machine.Units), r.unit(member.MaintenanceUnit))
	}
}

func plainFile(path, content string) butane.File {
	return butane.File{Path: path, Mode: 0o644, Content: content}
}

// replaceFiles puts each replacement in the place of the file with its path, if there is one.
func replaceFiles(files []butane.File, replacements ...butane.File) []butane.File {
	files = slices.Clone(files)
	for _, replacement := range replacements {
		if i := slices.IndexFunc(files, func(f butane.File) bool { return f.Path == replacement.Path }); i >= 0 {
			files[i] = replacement
		}
	}
	return files
}

// BinDir is where a system lets scripts be written and run.
func BinDir(os spec.OS) string {
	if os == spec.Flatcar {
		return member.FlatcarBinDir
	}
	return member.FCOSBinDir
}

// Runtime is the container runtime that a system ships.
func Runtime(os spec.OS) string {
	if os == spec.Flatcar {
		return "docker"
	}
	return "podman"
}

// DiskScript prepares the data disk at each boot. It is no part of a [Machine], since a member
// needs it for the disk that it was installed with, whatever the file says now.
func DiskScript(os spec.OS) butane.File {
	return butane.File{Path: BinDir(os) + "/etcd-disk", Mode: scriptMode, Content: templates.Read("scripts/etcd-disk")}
}

// script is one of the embedded scripts, under its own name.
func (r *Renderer) script(name string) butane.File {
	return r.program(name, templates.Read("scripts/"+name))
}

func (r *Renderer) program(name, source string) butane.File {
	return butane.File{Path: BinDir(r.cluster.OS) + "/" + name, Mode: scriptMode, Content: source}
}

// unitValues is what a unit's template can use.
type unitValues struct {
	BinDir, Runtime string
	Cluster         *spec.Cluster
	// Device is set for the data disk's units.
	Device string
}

// unit fills in one of the embedded units, which is enabled if it has an [Install] section.
func (r *Renderer) unit(name string) butane.Unit { return r.deviceUnit(name, "") }

func (r *Renderer) deviceUnit(name, device string) butane.Unit {
	var text strings.Builder
	values := unitValues{BinDir(r.cluster.OS), Runtime(r.cluster.OS), r.cluster, device}
	if err := template.Must(template.New(name).Parse(templates.Read("units/"+name))).Execute(&text, values); err != nil {
		panic(err) // the templates are ours, and the tests fill in each
	}
	return butane.Unit{Name: name, Enabled: strings.Contains(text.String(), "\n[Install]\n"), Content: text.String()}
}

const (
	backupScript  = "etcd-backup"
	backupService = "etcd-backup.service"
	backupTimer   = "etcd-backup.timer"
)

// BackupPaths are the files that a member has only with backups, the timer first.
func BackupPaths(os spec.OS) []string {
	return []string{member.UnitDir + backupTimer, member.UnitDir + backupService, BinDir(os) + "/" + backupScript}
}
