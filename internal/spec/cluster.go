// Package spec reads cluster.yaml, fills in its defaults and checks it.
//
// A [Cluster] that [Load] or [Parse] returns is valid and in one normal
// spelling, so nothing after this package checks or folds a value again.
//
// The struct tags drive both the reader and the JSON Schema: "yaml" is the
// field's name, "as" its format (see formats), "enum" its choices, "range" its
// bounds, "default" its value when absent, and "doc" what an editor shows.
package spec

import (
	"net/netip"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/etcdgen/etcdgen/internal/agent/settings"
	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// Limits of one cluster.
const (
	MaxMembers = 64
	MaxClients = 1000
)

// Cluster is one cluster.yaml.
type Cluster struct {
	Version  int      `yaml:"version" default:"1" range:"1,1" doc:"The version of this file's format."`
	Name     string   `yaml:"name,required" as:"label" doc:"The cluster's name, a DNS label. It names the secrets file and the output directory."`
	Domain   string   `yaml:"domain" as:"dns" doc:"A member is <name>.<domain>. Required unless network.advertise is ip."`
	OS       OS       `yaml:"os" enum:"fcos,flatcar" default:"fcos" doc:"The members' operating system."`
	Platform string   `yaml:"platform" enum:"platforms" default:"metal" doc:"Where the members run, and so how each learns its private address."`
	SSHKeys  []string `yaml:"sshKeys" as:"sshKey" doc:"Public keys that may log in as core."`
	Network  Network  `yaml:"network" doc:"The private network."`
	Etcd     Etcd     `yaml:"etcd" doc:"etcd's version, ports and options."`
	DataDisk string   `yaml:"dataDisk" as:"device" doc:"A disk for /var/lib/etcd, formatted only when blank."`
	Certs    Certs    `yaml:"certs" doc:"Certificates and keys."`
	Updates  Updates  `yaml:"updates" doc:"Operating system updates."`
	SSH      SSH      `yaml:"ssh" doc:"How etcdgen logs in to members; otherwise your own ssh config decides."`
	Backups  *Backups `yaml:"backups" doc:"Periodic snapshots on each member, and backups in an S3-compatible store."`
	PXE      *PXE     `yaml:"pxe" doc:"Network boot."`

	Maintenance Maintenance `yaml:"maintenance" doc:"What the members do for themselves."`
	// Agent is set whenever the members have one, whichever field asks for it.
	Agent *Agent `yaml:"agent" doc:"Run the agent on each member, even if no other field needs it."`

	KernelArguments []string `yaml:"kernelArguments" as:"kernelArgument" doc:"More kernel arguments, for installed systems, live boots and the installer."`
	NTP             []string `yaml:"ntp" as:"timeServer" doc:"Time servers, by name or address, in place of the system's own."`

	Butane  []string `yaml:"butane" as:"path" doc:"Butane files of your own, merged into every member."`
	Members []Member `yaml:"members,required" doc:"The machines. The first one bootstraps the cluster."`
	// Clients always holds admin, first.
	Clients []Client `yaml:"clients" doc:"Who gets a client certificate; admin always does."`

	// File is the path that the cluster was read from.
	File string
	// TrialDir is the directory of the trial whose file this is, or empty. No command on it may reach anything else.
	TrialDir string
	// Warnings are about what is valid but probably unwise.
	Warnings problem.List
	// LacksButane is true if [Loader.DeliversNothing] has left the Butane out. The default of updates.strategy is then a guess.
	LacksButane bool

	// sshConfig is ssh.config as the file has it.
	sshConfig string
	// defragIsDefault is true if the file does not set maintenance.defrag.
	defragIsDefault bool
	// butaneKeys maps the ID of each private key in the user's Butane to where it first comes in.
	butaneKeys map[string]butaneFile

	source    problem.Source
	root      *yaml.Node
	positions map[string]problem.Pos
}

// OS is an operating system.
type OS string

// The operating systems.
const (
	FCOS    OS = "fcos"
	Flatcar OS = "flatcar"
)

// Metal is the platform that has no metadata service.
const Metal = "metal"

// Network is the private network.
type Network struct {
	CIDR      netip.Prefix `yaml:"cidr" doc:"The private network, IPv4 or IPv6. It picks among a machine's addresses."`
	Interface string       `yaml:"interface" as:"interface" doc:"The private interface."`
	Advertise Advertise    `yaml:"advertise" enum:"dns,ip" default:"dns" doc:"Whether members are known by name or by address."`
	HostsFile bool         `yaml:"hostsFile" default:"false" doc:"Put the members' names into /etc/hosts, so that no DNS server is needed."`
	Firewall  bool         `yaml:"firewall" default:"true" doc:"Drop etcd's ports on every other interface that can lead outside."`
	Loopback  bool         `yaml:"loopback" default:"false" doc:"Let clients on a member use 127.0.0.1 too. A client with connect: local turns it on."`
	Static    *Static      `yaml:"static" doc:"If present, the operating system sets each member's ip itself."`
}

// Advertise says how members are known to each other and to clients.
type Advertise string

// The ways to advertise.
const (
	AdvertiseDNS Advertise = "dns"
	AdvertiseIP  Advertise = "ip"
)

// Static is a private network without DHCP.
type Static struct {
	Gateway     netip.Addr   `yaml:"gateway" doc:"The default route."`
	Nameservers []netip.Addr `yaml:"nameservers" doc:"DNS servers."`
	MTU         int          `yaml:"mtu" range:"576,65535" doc:"The interface's MTU."`
	Bond        *Bond        `yaml:"bond" doc:"Put the address on a bond of several interfaces."`
	VLAN        int          `yaml:"vlan" range:"1,4094" doc:"Put the address on this VLAN, on the bond or else on the interface."`
}

// Bond is a bond of Ethernet interfaces.
type Bond struct {
	Mode       string   `yaml:"mode" enum:"802.3ad,active-backup,balance-rr,balance-xor,balance-tlb,balance-alb,broadcast" doc:"The bonding mode. 802.3ad needs LACP on the switch."`
	Interfaces []string `yaml:"interfaces" as:"port" doc:"The bond's ports, by name or by MAC address."`
}

// Etcd is the server's settings.
type Etcd struct {
	Version     etcdconfig.Version `yaml:"version" default:"3.6.17" doc:"A release of etcd 3.5, 3.6 or 3.7."`
	Bootstrap   bool               `yaml:"bootstrap" default:"true" doc:"If false, no member ever bootstraps a new cluster. apply delivers false once there is one."`
	Image       string             `yaml:"image" as:"image" doc:"The container image, for a mirror or a digest."`
	ClientPort  int                `yaml:"clientPort" default:"2379" range:"1024,65535" doc:"The port for clients."`
	PeerPort    int                `yaml:"peerPort" default:"2380" range:"1024,65535" doc:"The port for other members."`
	MetricsPort int                `yaml:"metricsPort" range:"1024,65535" doc:"A port for metrics and health, plain HTTP on the private address."`
	Options     etcdconfig.Options `yaml:"options" doc:"etcd's own flags, by name, checked against its version."`
	Pull        Pull               `yaml:"pull" doc:"How the image reaches the members. None of it affects etcd's own traffic."`
	Join        *Join              `yaml:"join" doc:"A running cluster that etcdgen did not create, for the members to join. It implies bootstrap: false."`

	// VersionNamed is false when Version is only the default.
	VersionNamed bool
}

// Join is a cluster that is being adopted.
type Join struct {
	Endpoints []string `yaml:"endpoints,required" as:"clientURL" doc:"The client URLs of its members."`
	PeerNames []string `yaml:"peerNames,required" as:"commonName" doc:"The common names of its peer certificates."`
}

// Pull is how the image arrives. Its paths are for [Cluster.Input].
type Pull struct {
	Proxy   string `yaml:"proxy" as:"proxy" doc:"A proxy for pulling the image."`
	Auth    string `yaml:"auth" as:"path" doc:"A file with the registry login, as podman or docker stores it. It is delivered like a key."`
	Archive string `yaml:"archive" as:"path" doc:"An image archive that apply uploads, for members that reach no registry."`

	// login is what [Cluster.RegistryLogin] returns.
	login string
}

// Certs is how certificates are issued and delivered.
type Certs struct {
	Validity   time.Duration `yaml:"validity" default:"3y" doc:"How long certificates last, from the first render or the next renewal."`
	ExtraNames []string      `yaml:"extraNames" as:"certName" doc:"More DNS names or addresses for the server certificates."`
	CA         *CAFiles      `yaml:"ca" doc:"A CA of your own, imported once."`
	Delivery   Delivery      `yaml:"delivery" enum:"embedded,push" default:"push" doc:"Whether apply delivers the members' keys, or they are in the configs, where others can read them."`
	EncryptTo  []string      `yaml:"encryptTo" as:"recipient" doc:"age or SSH recipients to whom the secrets file is encrypted."`

	// DeliveryNamed is false when Delivery is only the default.
	DeliveryNamed bool
}

// CAFiles names a CA's PEM files; see [Cluster.Path].
type CAFiles struct {
	Cert string `yaml:"cert,required" as:"path" doc:"The CA's certificate."`
	Key  string `yaml:"key,required" as:"path" doc:"The CA's private key."`
}

// Delivery is how a member gets its keys.
type Delivery string

// The ways of delivery.
const (
	Embedded Delivery = "embedded"
	Push     Delivery = "push"
)

// Updates is when members may reboot into a new operating system.
type Updates struct {
	Strategy Strategy        `yaml:"strategy" enum:"staggered,lock,off" doc:"A weekly reboot window for each member, one reboot at a time while the cluster is healthy, or no automatic reboots. The default is lock with push and three or more installed members, else staggered."`
	Window   settings.Window `yaml:"window" doc:"With lock, when a reboot may start, in UTC: such as Sat 02:00-05:00."`
	Flatcar  FlatcarUpdates  `yaml:"flatcar" doc:"Where Flatcar gets its updates."`
}

// FlatcarUpdates overrides the image's own settings; an empty field overrides nothing.
type FlatcarUpdates struct {
	Group  string `yaml:"group" as:"updateGroup" doc:"A channel such as stable or lts, or a group of your own server."`
	Server string `yaml:"server" as:"updateServer" doc:"The update server's URL, or disabled."`
}

// Strategy is a way to time reboots.
type Strategy string

// The strategies.
const (
	Staggered   Strategy = "staggered"
	UpdatesLock Strategy = "lock"
	UpdatesOff  Strategy = "off"
)

// Maintenance is what the agents do besides reboots.
type Maintenance struct {
	Defrag Defrag `yaml:"defrag" enum:"off,auto" doc:"With auto, a member is defragmented once 45% and 100 MiB of its database are unused, and NOSPACE is cleared once there is room. The default is auto wherever the agent runs."`
	Repair Repair `yaml:"repair" enum:"off,auto" default:"off" doc:"With auto, a corrupt member sets its data aside and joins again, if all other voters agree."`
}

// Defrag says who starts a defragmentation.
type Defrag string

// The choices.
const (
	// DefragAuto leaves it to the agents.
	DefragAuto Defrag = "auto"
	DefragOff  Defrag = "off"
)

// Repair says who resets a corrupt member.
type Repair string

// RepairAuto leaves it to the agents.
const RepairAuto Repair = "auto"

// Agent is etcdgen itself on each member.
type Agent struct {
	MetricsPort int `yaml:"metricsPort" default:"2382" range:"1024,65535" doc:"The port of the agent's metrics, plain HTTP on the private address."`
}

// SSH overrides the user's ssh config; an empty field overrides nothing.
type SSH struct {
	User string `yaml:"user" as:"user" doc:"The login name."`
	Jump string `yaml:"jump" as:"jump" doc:"Jump hosts, as ssh -J takes them."`
	// Config is resolved already.
	Config string `yaml:"config" as:"path" doc:"An ssh config file to read in place of your own, as ssh -F takes it."`
}

// Backups is the snapshot timer on each member, and the agents' uploads.
type Backups struct {
	Every time.Duration `yaml:"every" default:"6h" doc:"The time between snapshots, on each member and in the store."`
	Keep  int           `yaml:"keep" default:"8" range:"0,10000" doc:"How many snapshots each member keeps. With backups.to, 0 turns them off."`
	To    target.URL    `yaml:"to" as:"store" doc:"Where the agents upload backups: s3://bucket/prefix."`
	S3    S3            `yaml:"s3" doc:"How to reach the store."`
	// EncryptTo is as the file has it; see [Cluster.BackupRecipients].
	EncryptTo []string      `yaml:"encryptTo" as:"recipient" doc:"age or SSH recipients to whom uploads are encrypted. The default is certs.encryptTo; [] means no encryption."`
	Changes   Interval      `yaml:"changes" default:"10s" doc:"How often the changes between snapshots are uploaded: 1s at least, or off."`
	Retain    time.Duration `yaml:"retain" default:"30d" doc:"How long the store keeps backups. After two days it keeps one a day."`
}

// S3 is an S3-compatible store. Its paths are for [Cluster.Input].
type S3 struct {
	Endpoint    string `yaml:"endpoint" as:"endpoint" doc:"The store's URL, unless it is Amazon S3."`
	Region      string `yaml:"region" as:"region" doc:"The bucket's region. Without it the store is asked."`
	CA          string `yaml:"ca" as:"path" doc:"A PEM file with the CA of the store's certificate, unless it is a public one."`
	Credentials string `yaml:"credentials" as:"path" doc:"An AWS credentials file, which apply delivers. Without it members use their instance's role."`

	Addressing target.Addressing `yaml:"addressing" enum:"auto,path,virtual-host" default:"auto" doc:"Whether a request names the bucket in its path or in its host name."`
	Proxy      string            `yaml:"proxy" as:"storeProxy" doc:"An HTTP proxy through which the agents and your commands reach the store."`

	// bundle is the content of CA, or else unread may say why it was left out.
	bundle string
	unread error
}

// PXE is network boot.
type PXE struct {
	// URL has no trailing slash, and no character special to iPXE or a shell.
	URL         string `yaml:"url,required" as:"url" doc:"The boot server, as the members reach it."`
	Version     string `yaml:"version,required" as:"release" doc:"The operating system's release."`
	Arch        string `yaml:"arch" enum:"amd64,arm64" default:"amd64" doc:"The members' CPU architecture."`
	InstallDisk string `yaml:"installDisk" as:"device" doc:"The disk to install to. Without it members boot live, which needs dataDisk."`
}

// Member is one machine. Hostname, Interface, Bond and DataDisk are filled in from
// the cluster's fields. Interface is the one that has the address, which may be a bond or a VLAN.
type Member struct {
	Name      string     `yaml:"name,required" as:"label" doc:"The member's name, a DNS label."`
	IP        netip.Addr `yaml:"ip" doc:"The private address. Without it the address is found at boot."`
	MAC       string     `yaml:"mac" as:"mac" doc:"The interface that boots by PXE, or that gets the static address."`
	Hostname  string     `yaml:"hostname" as:"dns" doc:"A full DNS name, in place of <name>.<domain>."`
	Interface string     `yaml:"interface" as:"interface" doc:"Overrides network.interface."`
	Bond      *Bond      `yaml:"bond" doc:"Overrides the mode or the interfaces of network.static.bond."`
	DataDisk  string     `yaml:"dataDisk" as:"device" doc:"Overrides the cluster's dataDisk."`
	SSHHost   string     `yaml:"sshHost" as:"sshHost" doc:"What ssh connects to, if not the member's name or address."`
	Butane    []string   `yaml:"butane" as:"path" doc:"Butane files for this member, merged after the cluster's."`

	// These four are as the file has them; see [Cluster.StaticAddress] and [Cluster.InstallDisk].
	Subnet      netip.Prefix `yaml:"subnet" doc:"With network.static, this member's part of network.cidr, where routers connect the members."`
	Gateway     netip.Addr   `yaml:"gateway" doc:"Overrides network.static.gateway. It also leads to the members in other subnets."`
	VLAN        int          `yaml:"vlan" range:"1,4094" doc:"Overrides network.static.vlan."`
	InstallDisk string       `yaml:"installDisk" as:"device" doc:"Overrides pxe.installDisk."`

	// VLANParent is the interface or bond below its VLAN. It is empty for one that only MAC identifies.
	VLANParent string
	// FoundIP is the address that the machine has found, where the file gives none; see [Cluster.WithAddresses].
	FoundIP netip.Addr
	// Snippets are the cluster's Butane files and then the member's, translated.
	Snippets []*butane.Snippet
	// Added is what they come to.
	Added butane.Additions
	// FromButane is the part of them that etcdgen delivers itself.
	FromButane FromButane
}

// Admin is the client that every cluster has, and that etcdgen itself uses.
const Admin = "admin"

// Client is a holder of a client certificate.
type Client struct {
	Name    string  `yaml:"name,required" as:"label" doc:"The client's name, a DNS label; its certificate's common name."`
	Connect Connect `yaml:"connect" enum:"network,local,gateway,service" default:"network" doc:"How the client reaches etcd."`
	// Read and Write are sorted, and Read has no prefix that Write covers.
	Read  []string `yaml:"read" as:"keyPrefix" doc:"Key prefixes that the client may read. With neither read nor write, it has full access."`
	Write []string `yaml:"write" as:"keyPrefix" doc:"Key prefixes that the client may read and write."`
	Auth  Auth     `yaml:"auth" enum:"certificate,password" default:"certificate" doc:"How the client says who it is. Clients of the JSON gateway, such as Patroni, need password."`
}

// Auth is how a client says who it is. Either way it needs its certificate to connect.
type Auth string

// The ways to authenticate.
const (
	AuthCertificate Auth = "certificate"
	AuthPassword    Auth = "password"
)

// Connect is how a client reaches etcd.
type Connect string

// The ways to connect.
const (
	ConnectNetwork Connect = "network"
	ConnectLocal   Connect = "local"
	ConnectGateway Connect = "gateway"
	ConnectService Connect = "service"
)
