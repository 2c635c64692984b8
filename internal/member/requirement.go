package member

import "slices"

// A Requirement is what must happen on a machine before a change to one of its
// files takes effect. The zero value requires nothing.
type Requirement struct {
	Reload  Reload
	Address AddressChange
	Restart Restart
}

// A Reload tells a program other than etcd about a file. The values are the words
// that the scripts sent over SSH act on.
type Reload string

// The reloads.
const (
	// ReloadSystemd only has systemd read its unit files again.
	ReloadSystemd Reload = "systemd"
	// ReloadUnit enables the unit if it has an [Install] section.
	ReloadUnit Reload = "unit"
	// ReloadMemberUnit enables etcd's unit, unless the member is on hold.
	ReloadMemberUnit Reload = "member-unit"
	// ReloadService enables the unit, and restarts it if it runs.
	ReloadService Reload = "service"
	// ReloadTimer enables and restarts a timer, or a service that is always to run.
	ReloadTimer     Reload = "timer"
	ReloadHostname  Reload = "hostname"
	ReloadZincati   Reload = "zincati"
	ReloadLocksmith Reload = "locksmith"
	ReloadSSHKeys   Reload = "ssh-keys"
	// These restart the time daemon.
	ReloadChrony    Reload = "chrony"
	ReloadNtpd      Reload = "ntpd"
	ReloadTimesyncd Reload = "timesyncd"
	// ReloadDocker restarts docker's daemon along with etcd, whose container it would stop.
	ReloadDocker Reload = "docker"
)

// NeedsDaemonReload reports whether systemd must first read its unit files again.
func (r Reload) NeedsDaemonReload() bool {
	return slices.Contains([]Reload{ReloadSystemd, ReloadUnit, ReloadMemberUnit, ReloadService, ReloadTimer, ReloadDocker}, r)
}

// An AddressChange is how a machine comes by a private address that may be new.
// The values are the words that the scripts sent over SSH act on.
type AddressChange string

// The ways to a new address.
const (
	// FindAddress runs the metadata script again. etcd restarts only if the result differs.
	FindAddress AddressChange = "find"
	// These two stop etcd, activate the static network, find the address and start etcd.
	ActivateNetworkManager AddressChange = "networkmanager"
	ActivateNetworkd       AddressChange = "networkd"
)

// SwitchesNetwork reports whether the change may cut the connection that asks for it.
func (a AddressChange) SwitchesNetwork() bool {
	return a == ActivateNetworkManager || a == ActivateNetworkd
}

// Restart says which members must restart for a file.
type Restart int

// The choices, from the fewest members to the most.
const (
	RestartNever Restart = iota
	// RestartWithoutData is for a file that only the bootstrap listener reads once.
	RestartWithoutData
	RestartAlways
)

// A ChangedFile is a path that was written or removed, and what that requires.
type ChangedFile struct {
	Path string
	Requirement
}

// ChangedFiles are all those of one update.
type ChangedFiles []ChangedFile

// Address is the one change of address that covers all of the files.
func (files ChangedFiles) Address() AddressChange {
	var address AddressChange
	for _, file := range files {
		if file.Address != "" && !address.SwitchesNetwork() {
			address = file.Address
		}
	}
	return address
}

// Restart is the widest that any of the files requires.
func (files ChangedFiles) Restart() Restart {
	restart := RestartNever
	for _, file := range files {
		restart = max(restart, file.Restart)
	}
	return restart
}
