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
	writable = append(writable, added.MountPoints()...)
	for _, entry := range slices.Concat(added.Below("/"), added.Directories) {
		// All but the first are links into it.
		if isWithin(entry.Path, "/usr", "/bin", "/sbin", "/lib", "/lib64") && !isWithin(entry.Path, writable...) {
			l.problems.Add(entry.Problem(entry.Path+" is on the read-only /usr, so the machine would not finish its first boot",
				"put programs in "+programs+", and settings and units under /etc"))
		}
		if top, _, _ := strings.Cut(path.Clean(entry.Path)[1:], "/"); !l.Flatcar && top != "" && !slices.Contains(fcosTopLevel, top) {
			l.problems.Add(entry.Problem("Fedora CoreOS has no /"+top+" and its / is read-only, so the machine would not finish its first boot",
				"put data and mount points under /var, programs in "+programs+", and settings under /etc"))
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
