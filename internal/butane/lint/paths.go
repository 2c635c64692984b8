package lint

import (
	"path"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
)

// fcosTopLevel is what Fedora CoreOS has in /, where nothing can be added, not even a mount point.
var fcosTopLevel = strings.Fields("afs bin boot dev etc home lib lib64 media mnt opt ostree proc root run sbin srv sys sysroot tmp usr var")

// checkWritable refuses what Ignition would fail to write, which stops the first boot before there is SSH.
func (l *linter) checkWritable(added *butane.Additions) {
	writable, programs := []string{"/usr/local"}, member.FCOSBinDir
	if l.Flatcar {
		writable, programs = []string{"/usr/share/oem"}, member.FlatcarBinDir
	}
	mounts := added.MountPoints()
	// No other mount point can be made in /usr, and one that exists would hide a part of the system.
	if l.Flatcar && slices.ContainsFunc(mounts, func(m *butane.Entry) bool { return m.Path == "/usr/local" }) {
		writable = append(writable, "/usr/local")
	}
	for _, entry := range slices.Concat(added.Below("/"), added.Directories, mounts) {
		// All but the first are links into it.
		if isWithin(entry.Path, "/usr", "/bin", "/sbin", "/lib", "/lib64") && !isWithin(entry.Path, writable...) {
			l.problems.Add(entry.Problem(entry.Path+" is on the read-only /usr, so the machine would not finish its first boot",
				"put programs in "+programs+", settings and units under /etc, and mount points under /var"))
		}
		if top, _, _ := strings.Cut(path.Clean(entry.Path)[1:], "/"); !l.Flatcar && top != "" && !slices.Contains(fcosTopLevel, top) {
			l.problems.Add(entry.Problem("Fedora CoreOS has no /"+top+" and its / is read-only, so the machine would not finish its first boot",
				"put data and mount points under /var, programs in "+programs+", and settings under /etc"))
		}
	}
}

// checkLinksIntoVar follows Ignition, which mounts nothing through a link, takes none for a directory,
// and stops at two entries that lead to one place.
func (l *linter) checkLinksIntoVar(added *butane.Additions) {
	if l.Flatcar {
		return
	}
	mounts := added.MountPoints()
	for i, entry := range slices.Concat(mounts, added.Directories) {
		if link, target := butane.LinkIntoVar(entry.Path); link != "" && (i < len(mounts) || entry.Path == link) {
			l.problems.Add(entry.Problem(link+" is a link on Fedora CoreOS, so the machine would not finish its first boot",
				"write "+target+strings.TrimPrefix(entry.Path, link)+", which is the same place"))
		}
	}
	entries, named := slices.Concat(added.Below("/"), added.Directories), map[string]bool{}
	for _, entry := range entries {
		named[entry.Path] = true
	}
	for _, entry := range entries {
		if other := butane.Resolved(entry.Path); other != entry.Path && named[other] {
			l.problems.Add(entry.Problem(entry.Path+" is the same as "+other+", so the machine would not finish its first boot",
				"write it the same way in both entries"))
		}
	}
}

// checkCertificatesAreOpen knows that etcd's container sees only their own directory, and the agent those above it too.
func (l *linter) checkCertificatesAreOpen(added *butane.Additions) {
	for _, d := range added.Directories {
		if (d.Path == member.TLSDir || l.HasAgent && isWithin(member.TLSDir, d.Path)) && added.ClosesDirectory(d.Path) {
			l.problems.Add(d.Problem("this closes "+d.Path+" to user 232, as whom etcd and the agent read the member's certificates",
				"give that entry `group: {id: 232}` and mode 0750"))
		}
	}
}

func isWithin(file string, directories ...string) bool {
	return slices.ContainsFunc(directories, func(directory string) bool {
		return strings.HasPrefix(path.Clean(file)+"/", path.Clean(directory)+"/")
	})
}

// checkKeyFiles follows Flatcar's update-ssh-keys, which runs as core, and builds
// authorized_keys and every file in authorized_keys.d anew.
func (l *linter) checkKeyFiles(added *butane.Additions) {
	if !l.Flatcar {
		return
	}
	directory := path.Dir(member.SSHKeys)
	const hint = "list the keys in sshKeys, or in a file in /home/core/.ssh/authorized_keys.d that core can read"
	for _, entry := range added.Below("/home/core/.ssh/") {
		switch {
		case entry.Path == member.OtherSSHKeys, path.Dir(entry.Path) == directory && entry.Target != "":
			l.warnings.Add(entry.Problem("Flatcar's update-ssh-keys replaces "+entry.Path+", so it does not stay as it is here", hint))
		case !isWithin(entry.Path, directory):
		case path.Dir(entry.Path) != directory, entry.Mode != 0 && entry.Mode&0o004 == 0 && !added.HasOwner(entry.Path):
			l.warnings.Add(entry.Problem("Flatcar's update-ssh-keys cannot read "+entry.Path+
				" as one of core's key files, and then gives sshd no keys at all", hint))
		}
	}
}
