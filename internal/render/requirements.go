package render

import (
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// Requirements declares, for each file that etcdgen may write on a running member,
// what a change to it requires. Both apply's plan and the scripts that carry it
// out follow this table.
func Requirements(os spec.OS) map[string]member.Requirement {
	var (
		nothing = member.Requirement{}
		restart = member.Requirement{Restart: member.RestartAlways}
		// etcd reads its certificates at each handshake, and never reads the member list.
		restartListener = member.Requirement{Restart: member.RestartWithoutData}
		findAddress     = member.Requirement{Address: member.FindAddress}
		unit            = member.Requirement{Reload: member.ReloadUnit}
	)
	bin := BinDir(os) + "/"
	requirements := map[string]member.Requirement{
		member.EtcdEnv:     restart,
		member.ClusterEnv:  restartListener,
		member.MetadataEnv: findAddress,

		member.CACert: restart,
		// The etcd-member that reads it would start without any list.
		member.PEMRevocationList: restart,
		member.ServerCert:        restartListener,
		member.ServerKey:         restartListener,
		member.PeerCert:          restartListener,
		member.PeerKey:           restartListener,

		bin + "etcd-member":   restart,
		bin + "etcd-metadata": findAddress,
		bin + "etcd-backup":   nothing,
		bin + "etcd-disk":     nothing,
		bin + "etcd-hostkeys": nothing,
		bin + "etcd-install":  nothing,
		bin + "etcd-live":     nothing,
		// It runs anew for each connection.
		bin + "etcd-maintenance": nothing,

		member.UnitDir + "etcd-member.service":    {Reload: member.ReloadMemberUnit, Restart: member.RestartAlways},
		member.UnitDir + "etcd-metadata.service":  {Reload: member.ReloadUnit, Address: member.FindAddress},
		member.UnitDir + "etcd-promote.service":   unit,
		member.UnitDir + "etcd-backup.service":    unit,
		member.UnitDir + "etcd-backup.timer":      {Reload: member.ReloadTimer},
		member.UnitDir + member.AgentUnit:         {Reload: member.ReloadService},
		member.UnitDir + member.MaintenanceUnit:   {Reload: member.ReloadTimer},
		member.UnitDir + "etcd-hostkeys.service":  unit,
		member.UnitDir + "etcd-installed.service": unit,

		// etcd's container has this file mounted. It sees an edit in place, but not a new file.
		member.Hosts:         restart,
		member.Hostname:      {Reload: member.ReloadHostname},
		member.SSHKeys:       {Reload: member.ReloadSSHKeys},
		member.ZincatiConfig: {Reload: member.ReloadZincati},
		// update_engine reads its group and server from this file again at each check.
		member.LocksmithConfig: {Reload: member.ReloadLocksmith},

		member.ChronyConfig:    {Reload: member.ReloadChrony},
		member.ChronyDropIn:    {Reload: member.ReloadChrony},
		member.NtpdConfig:      {Reload: member.ReloadNtpd},
		member.TimesyncdConfig: {Reload: member.ReloadTimesyncd},

		// etcd-pull reads these at each pull.
		bin + "etcd-pull":    nothing,
		member.ProxyEnv:      nothing,
		member.RegistryLogin: nothing,
	}
	if os == spec.Flatcar {
		// Docker's daemon does the pulling.
		docker := member.Requirement{Reload: member.ReloadDocker, Restart: member.RestartAlways}
		requirements[member.ProxyEnv], requirements[member.DockerDropIn] = docker, docker
		requirements[member.KeepHostsDropIn] = member.Requirement{Reload: member.ReloadSystemd}
	}
	for _, path := range member.NetworkManagerFiles() {
		requirements[path] = member.Requirement{Address: member.ActivateNetworkManager, Restart: member.RestartAlways}
	}
	for _, path := range member.NetworkdFiles() {
		requirements[path] = member.Requirement{Address: member.ActivateNetworkd, Restart: member.RestartAlways}
	}
	return requirements
}

// A BootSetting is a field that no file carries to a running member. [member.InstalledEnv] records the
// value that the member booted with, and a change requires a reinstall, or a reboot if it boots live.
type BootSetting struct{ Field, Variable string }

// BootSettings declares those fields.
func BootSettings() []BootSetting {
	return []BootSetting{{"kernelArguments", member.KernelArgumentsVar}}
}
