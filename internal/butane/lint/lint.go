// Package lint looks for what the user's Butane does to a member without touching a path of
// etcdgen's. It refuses only what can never work, and warns of the rest.
package lint

import (
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// A Cluster is what the cluster file says, as far as the user's Butane can be at odds with it.
type Cluster struct {
	Members           []Member
	Flatcar, LiveBoot bool
	PushesKeys        bool
	HasAgent          bool
	// User is the login name, or empty for core.
	User string
	// HostsFile and AdvertisesNames say how the members find each other.
	HostsFile, AdvertisesNames bool
	// With neither UpdatesOff nor UpdatesLock, each member has a weekly window.
	UpdatesOff, UpdatesLock bool
	KernelArguments         []string
	// TimeConfig is the file that has the time servers, or empty if the cluster file names none.
	TimeConfig string
}

// A Member is one machine and what its Butane comes to.
type Member struct {
	Name, Hostname string
	IP             netip.Addr
	// RebootHour starts its weekly window, counted from Sunday 00:00.
	RebootHour int
	Added      *butane.Additions
	// OwnHostname and UpdateSettings are what the Butane puts in /etc/hostname and in update.conf.
	OwnHostname    string
	UpdateSettings member.Env
}

type linter struct {
	Cluster
	problems, warnings problem.List
}

// Check places each finding in the Butane file that causes it.
func Check(c Cluster) (problems, warnings problem.List) {
	l := &linter{Cluster: c}
	for _, m := range c.Members {
		l.checkDocker(m.Added)
		l.checkMasks(m.Added)
		l.checkDropIns(m.Added)
		l.checkEtcdVariables(m.Added)
		l.checkWritable(m.Added)
		l.checkLinksIntoVar(m.Added)
		l.checkInheritances(m.Added)
		l.checkCertificatesAreOpen(m.Added)
		l.checkKeyFiles(m.Added)
		l.checkHosts(m.Added)
		l.checkKernelArguments(m.Added)
		l.checkTime(m.Added)
	}
	l.checkHostnamesDiffer()
	// A live system does not update itself.
	if !c.LiveBoot && len(l.problems) == 0 {
		l.checkReboots()
	}
	return l.problems, l.warnings
}

func (l *linter) checkInheritances(added *butane.Additions) {
	for _, found := range added.Inheritances() {
		cause := found.Name + " gets its content from one entry and its " + found.Field + " from another"
		hint := "give the content its own " + found.Field
		if found.Field == "compression" {
			hint += `, which is "" for none; Butane compresses a long text by itself`
		}
		if found.Fails {
			l.problems.Add(found.Problem(cause+", so the machine would not finish its first boot", hint))
		} else {
			l.warnings.Add(found.Problem(cause+", and the first boot stops unless they agree", hint))
		}
	}
}

// masks is the entry that masks a unit, or nil.
func masks(added *butane.Additions, unit string) *butane.Entry {
	if entry := added.Entry(member.UnitDir + unit); entry != nil && entry.IsBlank() {
		return entry
	}
	return nil
}

// dropIns are in either of the directories of units that a Butane can write to.
func dropIns(added *butane.Additions, unit string) []*butane.Entry {
	return slices.Concat(added.Below(member.UnitDir+unit+".d/"), added.Below("/usr/local/lib/systemd/system/"+unit+".d/"))
}

// checkDocker follows docker.service on Flatcar: it requires containerd and its socket, and
// docker and containerd each come in a system extension.
func (l *linter) checkDocker(added *butane.Additions) {
	if !l.Flatcar {
		return
	}
	for _, needed := range []string{
		member.UnitDir + "docker.service", member.UnitDir + "docker.socket", member.UnitDir + "containerd.service",
		"/etc/extensions/docker-flatcar.raw", "/etc/extensions/containerd-flatcar.raw",
	} {
		entry := added.Entry(needed)
		if entry == nil || !entry.IsBlank() {
			continue
		}
		cause := "this masks " + path.Base(needed) + ", and on Flatcar etcd runs in docker"
		if mayBringDocker(added) {
			l.warnings.Add(entry.Problem(cause, "make sure that your Butane gives the members another working docker"))
		} else {
			l.problems.Add(entry.Problem(cause, "delete this, or bring a docker of your own as a system extension"))
		}
	}
}

// mayBringDocker errs towards yes.
func mayBringDocker(added *butane.Additions) bool {
	return added.MergesUnknown() || slices.ContainsFunc(added.Below("/"), func(entry *butane.Entry) bool {
		directory, name := path.Split(entry.Path)
		switch text, known := entry.Text(); {
		case entry.IsBlank():
			return false
		case strings.Contains(directory, "/extensions/"), strings.HasSuffix(directory, "bin/") && !known,
			strings.Contains(name, "docker"), strings.Contains(name, "containerd"):
			return true
		case directory == member.UnitDir+"etcd-member.service.d/":
			return strings.Contains(text, "ExecStart=") || strings.Contains(text, "PATH=") || strings.Contains(text, "RUNTIME")
		default:
			return strings.Contains(text, "dockerd") || strings.Contains(text, "unmask") ||
				strings.Contains(text, "systemd-sysext") || strings.Contains(text, "bin/containerd")
		}
	})
}

// checkMasks only warns, since another program may do the masked one's job.
func (l *linter) checkMasks(added *butane.Additions) {
	network, ssh := "NetworkManager.service", "sshd.service"
	if l.Flatcar {
		network, ssh = "systemd-networkd.service", "sshd.socket"
	}
	if entry := masks(added, network); entry != nil {
		l.warnings.Add(entry.Problem("this masks "+network+", which gives the member its addresses",
			"delete this, unless your Butane sets up the network another way"))
	}
	noLogin := "so `etcdgen apply` cannot reach the member"
	if l.PushesKeys {
		noLogin += " to deliver its keys"
	}
	runsAsService := l.Flatcar && added.Sets("sshd.service", true)
	if entry := masks(added, ssh); entry != nil && !runsAsService {
		l.warnings.Add(entry.Problem("this masks "+ssh+", "+noLogin, "delete this, unless another SSH server runs"))
	}
	if added.RemovesCore != nil && (l.User == "" || l.User == "core") {
		l.warnings.Add(added.RemovesCore.Problem("this deletes the user core, who has the sshKeys, "+noLogin,
			"keep core, or add a user with keys and sudo and name it in ssh.user"))
	}
}

// checkDropIns finds an empty assignment, which makes systemd forget what the unit itself says.
func (l *linter) checkDropIns(added *butane.Additions) {
	for _, unit := range []string{"etcd-member.service", "etcd-metadata.service"} {
		for _, entry := range dropIns(added, unit) {
			text, _ := entry.Text()
			for _, fields := range butane.SettingLines(text) {
				if line := strings.Join(fields, ""); line == "ExecStart=" || line == "EnvironmentFile=" {
					l.warnings.Add(entry.Problem("this drop-in clears "+line+" of "+unit+
						", by which a member finds its address, joins and starts etcd",
						"keep the unit's own lines, and set etcd's flags in etcd.options"))
				}
			}
		}
	}
}

func (l *linter) checkHosts(added *butane.Additions) {
	entry := added.Entry(member.Hosts)
	if entry == nil {
		return
	}
	text, _ := entry.Text()
	for _, fields := range butane.SettingLines(text) {
		switch m, misplaced := l.misplacedMember(fields); {
		case !misplaced:
		case l.HostsFile && !entry.Nested:
			l.problems.Add(entry.Problem(member.Hosts+" gives "+m.Hostname+" another address than network.hostsFile does",
				"delete that name; the member's ip decides"))
		case !l.HostsFile && l.AdvertisesNames:
			l.warnings.Add(entry.Problem(member.Hosts+" gives "+m.Hostname+" another address than its private one, "+
				"and etcd checks a peer's address against its name", "delete that name, or correct the address"))
		}
	}
}

// misplacedMember finds a member to whose name a line of /etc/hosts gives an address that is not its own.
func (l *linter) misplacedMember(fields []string) (Member, bool) {
	if len(fields) < 2 {
		return Member{}, false
	}
	address, err := netip.ParseAddr(fields[0])
	for _, m := range l.Members {
		named := slices.ContainsFunc(fields[1:], func(name string) bool { return strings.EqualFold(name, m.Hostname) })
		if err == nil && named && (address.IsLoopback() || m.IP.IsValid() && m.IP != address) {
			return m, true
		}
	}
	return Member{}, false
}

func (l *linter) checkKernelArguments(added *butane.Additions) {
	for _, argument := range added.KernelArguments {
		switch {
		case !argument.Wanted && slices.Contains(l.KernelArguments, argument.Text):
			l.problems.Add(argument.Problem("this takes away an argument that kernelArguments adds", "delete one of the two"))
		case argument.Nested && l.LiveBoot && l.Flatcar:
			l.problems.Add(argument.Problem("a config that this file merges has kernel arguments, which stop Flatcar's live boot",
				"move them to kernelArguments in the cluster file"))
		}
	}
}

// checkTime leaves a file at the same path to render, which reports the clash.
func (l *linter) checkTime(added *butane.Additions) {
	if l.TimeConfig == "" {
		return
	}
	daemon := "chronyd.service"
	switch l.TimeConfig {
	case member.TimesyncdConfig:
		daemon = "systemd-timesyncd.service"
	case member.NtpdConfig:
		daemon = "ntpd.service"
	}
	if entry := masks(added, daemon); entry != nil {
		l.problems.Add(entry.Problem("this masks "+daemon+", which is what uses the servers in ntp", "delete one of the two"))
	}
}

func (l *linter) checkHostnamesDiffer() {
	seen := map[string]bool{}
	for _, m := range l.Members {
		name := strings.ToLower(m.OwnHostname)
		if name != "" && seen[name] {
			l.warnings.Add(m.Added.Entry(member.Hostname).Problem(
				"several members get this host name, so their logs and prompts look alike",
				"delete it, and each is named after its member; or set it in each member's own butane"))
		}
		seen[name] = true
	}
}
