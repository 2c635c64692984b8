package spec

import (
	"path"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
)

// checkButane looks for what the user's Butane does to a member without touching a path of
// etcdgen's. It refuses only what can never work, and warns of the rest.
func (r *reader) checkButane() {
	unread := func(m Member) bool { return slices.Contains(m.Snippets, nil) }
	hasButane := func(m Member) bool { return len(m.Snippets) > 0 }
	if slices.ContainsFunc(r.Members, unread) || !slices.ContainsFunc(r.Members, hasButane) {
		return
	}
	rests := map[*butane.Snippet]*butane.Snippet{}
	additions := make([]*butane.Additions, len(r.Members))
	for i := range r.Members {
		m := &r.Members[i]
		added := butane.Merge(m.Snippets)
		additions[i] = added
		r.divideButane(m, added, rests)
		r.checkDocker(added)
		r.checkMasks(added)
		r.checkDropIns(added)
		r.checkUsersHosts(added)
		r.checkUsersKernelArguments(added)
		r.checkUsersTime(added)
	}
	r.checkHostnamesDiffer(additions)
	// A live system does not update itself.
	if !r.LiveBoot() && len(r.problems) == 0 {
		r.checkReboots(additions)
	}
}

// masks is the entry that masks a unit, or nil.
func masks(added *butane.Additions, unit string) *butane.Entry {
	if entry := added.Entry(member.UnitDir + unit); entry != nil && entry.IsBlank() {
		return entry
	}
	return nil
}

// checkDocker follows docker.service on Flatcar: it requires containerd and its socket, and
// docker and containerd each come in a system extension.
func (r *reader) checkDocker(added *butane.Additions) {
	if r.OS != Flatcar {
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
			r.Warnings.Add(entry.Problem(cause, "make sure that your Butane gives the members another working docker"))
		} else {
			r.add(entry.Problem(cause, "delete this, or bring a docker of your own as a system extension"))
		}
	}
}

// mayBringDocker errs towards yes.
func mayBringDocker(added *butane.Additions) bool {
	return added.Incomplete || slices.ContainsFunc(added.Below("/"), func(entry *butane.Entry) bool {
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
func (r *reader) checkMasks(added *butane.Additions) {
	network, ssh := "NetworkManager.service", "sshd.service"
	if r.OS == Flatcar {
		network, ssh = "systemd-networkd.service", "sshd.socket"
	}
	if entry := masks(added, network); entry != nil {
		r.Warnings.Add(entry.Problem("this masks "+network+", which gives the member its addresses",
			"delete this, unless your Butane sets up the network another way"))
	}
	noLogin := "so `etcdgen apply` cannot reach the member"
	if r.Certs.Delivery == Push {
		noLogin += " to deliver its keys"
	}
	runsAsService := r.OS == Flatcar && added.Enables("sshd.service")
	if entry := masks(added, ssh); entry != nil && !runsAsService {
		r.Warnings.Add(entry.Problem("this masks "+ssh+", "+noLogin, "delete this, unless another SSH server runs"))
	}
	if added.RemovesCore != nil && (r.SSH.User == "" || r.SSH.User == "core") {
		r.Warnings.Add(added.RemovesCore.Problem("this deletes the user core, who has the sshKeys, "+noLogin,
			"keep core, or add a user with keys and sudo and name it in ssh.user"))
	}
}

// checkDropIns finds an empty assignment, which makes systemd forget what the unit itself says.
func (r *reader) checkDropIns(added *butane.Additions) {
	for _, unit := range []string{"etcd-member.service", "etcd-metadata.service"} {
		for _, entry := range added.Below(member.UnitDir + unit + ".d/") {
			text, _ := entry.Text()
			for _, fields := range settingLines(text) {
				if line := strings.Join(fields, ""); line == "ExecStart=" || line == "EnvironmentFile=" {
					r.Warnings.Add(entry.Problem("this drop-in clears "+line+" of "+unit+
						", by which a member finds its address, joins and starts etcd",
						"keep the unit's own lines, and set etcd's flags in etcd.options"))
				}
			}
		}
	}
}

func (r *reader) checkUsersHosts(added *butane.Additions) {
	entry := added.Entry(member.Hosts)
	if entry == nil || r.Network.HostsFile || r.Network.Advertise != AdvertiseDNS {
		return
	}
	text, _ := entry.Text()
	for _, fields := range settingLines(text) {
		if m, ok := r.misplacedMember(fields); ok {
			r.Warnings.Add(entry.Problem(member.Hosts+" gives "+m.Hostname+" another address than its private one, "+
				"and etcd checks a peer's address against its name", "delete that name, or correct the address"))
		}
	}
}

func (r *reader) checkUsersKernelArguments(added *butane.Additions) {
	for _, argument := range added.KernelArguments {
		switch {
		case !argument.Wanted && slices.Contains(r.KernelArguments, argument.Text):
			r.add(argument.Problem("this takes away an argument that kernelArguments adds", "delete one of the two"))
		case argument.Nested && r.LiveBoot() && r.OS == Flatcar:
			r.add(argument.Problem("a config that this file merges has kernel arguments, which stop Flatcar's live boot",
				"move them to kernelArguments in the cluster file"))
		}
	}
}

// checkUsersTime leaves a file at the same path to render, which reports the clash.
func (r *reader) checkUsersTime(added *butane.Additions) {
	if len(r.NTP) == 0 {
		return
	}
	daemon := "chronyd.service"
	switch r.TimeConfig() {
	case member.TimesyncdConfig:
		daemon = "systemd-timesyncd.service"
	case member.NtpdConfig:
		daemon = "ntpd.service"
	}
	if entry := masks(added, daemon); entry != nil {
		r.add(entry.Problem("this masks "+daemon+", which is what uses the servers in ntp", "delete one of the two"))
	}
}

func (r *reader) checkHostnamesDiffer(additions []*butane.Additions) {
	seen := map[string]bool{}
	for i, m := range r.Members {
		name := strings.ToLower(m.FromButane.Hostname)
		if name != "" && seen[name] {
			r.Warnings.Add(additions[i].Entry(member.Hostname).Problem(
				"several members get this host name, so their logs and prompts look alike",
				"delete it, and each is named after its member; or set it in each member's own butane"))
		}
		seen[name] = true
	}
}
