// Package member is the contract between etcdgen and a member's machine: where
// its files are, what its environment files say, why etcd may be held, and what
// a change to a file requires.
//
// Machines that earlier releases set up rely on all of it, so nothing here may
// change its meaning.
package member

// User is the user and group that etcd runs as. Flatcar has it as "etcd".
const User = 232

// The settings, which are environment files.
const (
	// EtcdEnv holds what etcd reads when it starts.
	EtcdEnv = "/etc/etcd/etcd.env"
	// ClusterEnv holds the member list, which only a member without data reads.
	ClusterEnv = "/etc/etcd/cluster.env"
	// MetadataEnv tells the metadata script how to find the private address.
	MetadataEnv = "/etc/etcd/metadata.env"
	// ListenEnv is the metadata script's result: the addresses that etcd is to listen on.
	ListenEnv = "/run/metadata/etcd"
	// InstalledEnv records what only a reinstall can change. Ignition alone writes it.
	InstalledEnv = "/etc/etcd/installed.env"
)

// The certificates and keys.
const (
	TLSDir     = "/etc/etcd/tls"
	CACert     = TLSDir + "/ca.crt"
	ServerCert = TLSDir + "/server.crt"
	ServerKey  = TLSDir + "/server.key"
	PeerCert   = TLSDir + "/peer.crt"
	PeerKey    = TLSDir + "/peer.key"
	// RevocationList is DER, since etcd 3.6 refuses everyone if it is PEM. etcd-member starts with an empty one.
	RevocationList = TLSDir + "/revoked.der"
	// PEMRevocationList is what release 2 wrote.
	PEMRevocationList = TLSDir + "/revoked.crl"
)

// How the image is pulled.
const (
	ProxyEnv = "/etc/etcd/proxy.env"
	// DockerDropIn gives ProxyEnv to docker's daemon.
	DockerDropIn = UnitDir + "docker.service.d/etcdgen-proxy.conf"
	// RegistryLogin has the name that docker looks for in RegistryDir.
	RegistryDir   = "/etc/etcd/registry"
	RegistryLogin = RegistryDir + "/config.json"
)

// What is on the data disk, and so outlives a reinstall of the system.
const (
	DataDir = "/var/lib/etcd"
	// EtcdData is etcd's own directory.
	EtcdData = DataDir + "/member"
	// StateDir is etcdgen's.
	StateDir = DataDir + "/etcdgen"
	// HoldFile keeps etcd from starting, and contains a [Hold].
	HoldFile = StateDir + "/hold"
	// RecordFile contains a [Record].
	RecordFile = StateDir + "/record.json"
	// CredentialsFile records the certificates that were issued and revoked.
	CredentialsFile = StateDir + "/credentials.json"
	// GenerationDir has a file for each generation of the settings.
	GenerationDir = StateDir + "/generations"
	// LiveTLSDir is where TLSDir leads on a live-booted member whose keys apply delivers.
	LiveTLSDir = StateDir + "/tls"
	// LiveRegistryDir is the same for RegistryDir.
	LiveRegistryDir = StateDir + "/registry"
	// ImageDir has the archives that apply has uploaded.
	ImageDir = StateDir + "/images"
)

// What etcdgen's commands keep on a member while they work.
const (
	// UndoDir holds the earlier files of an update that has not been seen to work.
	UndoDir = "/etc/etcd/undo"
	// WrittenFile contains a [Written]. Ignition writes it if user-data has room, and apply keeps it current.
	WrittenFile = "/etc/etcd/written.json"
	// OriginalsDir has the files and links that apply has replaced.
	OriginalsDir = "/etc/etcd/originals"
	// OwnedFiles and ButaneRecordFile are what formats 2 to 4 have in place of [WrittenFile]: a list
	// of etcdgen's own files, one to a line, and the record of the user's.
	OwnedFiles       = "/etc/etcd/owned-files"
	ButaneRecordFile = "/etc/etcd/butane.json"
	// RunDir holds the file lock that keeps commands apart.
	RunDir = "/run/etcdgen"
)

// The files of the machine that installs a member after a network boot.
const (
	InstallerEnv    = "/etc/etcd/install.env"
	InstallerConfig = "/etc/etcd/member.ign"
)

// The operating system's files that etcdgen writes or reads.
const (
	UnitDir = "/etc/systemd/system/"
	// LocalUnitDir is the other directory of units that a Butane can write to.
	LocalUnitDir = "/usr/local/lib/systemd/system/"
	// QuadletDir has podman's descriptions of containers, of which it makes units.
	QuadletDir = "/etc/containers/systemd/"
	Hostname   = "/etc/hostname"
	Hosts      = "/etc/hosts"
	// SSHKeys is where Ignition puts core's keys, and OtherSSHKeys is sshd's usual file.
	SSHKeys      = "/home/core/.ssh/authorized_keys.d/ignition"
	OtherSSHKeys = "/home/core/.ssh/authorized_keys"

	// FCOSShipped and FlatcarShipped are where each system keeps its own copy of /etc.
	FCOSShipped    = "/usr/etc"
	FlatcarShipped = "/usr/share/flatcar/etc"

	FCOSBinDir    = "/usr/local/bin"
	ZincatiConfig = "/etc/zincati/config.d/55-etcdgen.toml"
	ChronyConfig  = "/etc/chrony.conf"

	FlatcarBinDir   = "/opt/bin"
	LocksmithConfig = "/etc/flatcar/update.conf"
	TimesyncdConfig = "/etc/systemd/timesyncd.conf.d/etcdgen.conf"
	// Flatcar's images for AWS and GCP run ntpd, and the one for Azure chronyd.
	NtpdConfig   = "/etc/ntp.conf"
	ChronyDropIn = "/etc/chrony/conf.d/etcdgen.conf"
)

// LocalHosts starts every [Hosts] file that etcdgen writes.
const LocalHosts = "127.0.0.1 localhost\n::1 localhost\n"

// TimeSignature is the first line of each time daemon's file that etcdgen writes. Two of
// those paths also exist on a stock system, so only this tells whose the file is before the first apply.
const TimeSignature = "# Written by etcdgen, from ntp in the cluster file."
