package butane

import (
	"encoding/json"
	"path"
	"reflect"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/etcdgen/etcdgen/internal/member"
)

// A provision is an account, a path or a unit that comes with a part that only Ignition sets up.
type provision struct {
	part member.InstallPart
	name string
}

func (d *Delivery) provide(part member.InstallPart, name string) {
	d.provided = append(d.provided, provision{part, name})
}

// leaveToIgnition adds a piece of an Ignition config to what the part's hash covers.
func (d *Delivery) leaveToIgnition(part member.InstallPart, piece any) {
	text, _ := json.Marshal(piece) // Ignition's types always can be
	d.installOnly[part] = append(d.installOnly[part], text...)
}

func leaveAllToIgnition[T any](d *Delivery, part member.InstallPart, pieces []T) {
	for _, piece := range pieces {
		d.leaveToIgnition(part, piece)
	}
}

func (d *Delivery) addInstallOnly(c types.Config) {
	leaveAllToIgnition(d, member.Disks, c.Storage.Disks)
	leaveAllToIgnition(d, member.Disks, c.Storage.Raid)
	leaveAllToIgnition(d, member.Disks, c.Storage.Luks)
	for _, fileSystem := range c.Storage.Filesystems {
		d.leaveToIgnition(member.FileSystems, fileSystem)
		if fileSystem.Path != nil {
			d.provide(member.FileSystems, *fileSystem.Path)
		}
	}
	for _, user := range c.Passwd.Users {
		if user.Name == "core" {
			for _, key := range user.SSHAuthorizedKeys {
				d.SSHKeys = append(d.SSHKeys, string(key))
			}
			user.SSHAuthorizedKeys = nil // apply delivers them along with sshKeys
		} else {
			d.provide(member.Users, user.Name)
		}
		if !reflect.DeepEqual(user, types.PasswdUser{Name: "core"}) {
			d.leaveToIgnition(member.Users, user)
		}
	}
	for _, group := range c.Passwd.Groups {
		d.leaveToIgnition(member.Users, group)
		d.provide(member.Users, group.Name)
	}
	if arguments := c.KernelArguments; len(arguments.ShouldExist)+len(arguments.ShouldNotExist) > 0 {
		d.leaveToIgnition(member.KernelArguments, arguments)
	}
}

// mountsSomething reports whether a unit belongs with the file systems. Started on a
// running machine it could hide etcd's data, and without its disk it would stop the next boot.
func mountsSomething(unit string) bool {
	return slices.Contains([]string{".mount", ".automount", ".swap"}, path.Ext(unit))
}

// endangersEtcd reports whether the entry would replace what etcd or etcdgen keeps on a running machine.
// Not all of it is a clash: a first boot finds nothing there.
func endangersEtcd(e member.Entry) bool {
	state := []string{member.StateDir, member.UndoDir, member.RunDir, member.OwnedFiles, member.OriginalsDir, member.InstalledEnv}
	return slices.ContainsFunc(slices.Concat(reservedPaths, state), func(path string) bool {
		return within(e.Path, path) || e.Kind != member.Directory && within(path, e.Path)
	})
}

// Needs reports whether the entry belongs to an account, lies below a path, or is a
// unit or a link that names either, which one of these parts provides.
func (d *Delivery) Needs(entry member.Entry, parts []member.InstallPart) bool {
	return slices.ContainsFunc(d.provided, func(p provision) bool {
		if !slices.Contains(parts, p.part) {
			return false
		}
		if p.part == member.Users {
			return entry.User == p.name || entry.Group == p.name || Names(entry, "User="+p.name) || Names(entry, "Group="+p.name) ||
				within(entry.Path, "/home/"+p.name)
		}
		return within(entry.Path, p.name) || Names(entry, p.name)
	})
}

// LeftToIgnition are the files and links that only Ignition can write.
func (d *Delivery) LeftToIgnition() (paths []string) {
	for _, p := range d.provided {
		if p.part == member.RemoteContent || p.part == member.SpecialFiles {
			paths = append(paths, p.name)
		}
	}
	return paths
}

// IsHardLinked reports whether a hard link leads to the file, and would keep its content if the file were replaced.
func (d *Delivery) IsHardLinked(file string) bool {
	return slices.ContainsFunc(d.Config.Storage.Links, func(link types.Link) bool {
		return valueOf(link.Hard) && Resolved(valueOf(link.Target)) == Resolved(file)
	})
}
