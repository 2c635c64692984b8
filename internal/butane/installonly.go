package butane

import (
	"encoding/json"
	"path"
	"reflect"
	"slices"
	"strings"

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
// unit that names either, which one of these parts provides.
func (d *Delivery) Needs(entry member.Entry, parts []member.InstallPart) bool {
	return slices.ContainsFunc(d.provided, func(p provision) bool {
		if !slices.Contains(parts, p.part) {
			return false
		}
		if p.part == member.Users {
			return entry.User == p.name || entry.Group == p.name || names(entry, "User="+p.name) || names(entry, "Group="+p.name) ||
				within(entry.Path, "/home/"+p.name) || within(entry.Path, "/var/home/"+p.name)
		}
		return within(entry.Path, p.name) || names(entry, p.name)
	})
}

// names reports whether the entry is a unit, a drop-in or a quadlet whose text has this word, or a path below it.
func names(e member.Entry, word string) bool {
	return slices.ContainsFunc(Words(e), func(own string) bool {
		return own == word || strings.HasPrefix(own, word+"/")
	})
}

// Words are the paths and names in a unit, a drop-in, a quadlet or etcd's settings, and each of its lines. Other entries have none.
func Words(e member.Entry) []string {
	if e.Kind != member.File || !strings.HasPrefix(e.Path, member.UnitDir) && !strings.HasPrefix(e.Path, member.QuadletDir) &&
		e.Path != member.EtcdEnv {
		return nil
	}
	var words []string
	for line := range strings.Lines(e.Text()) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") {
			continue
		}
		words = append(words, line)
		for _, word := range strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t=:;,'\"", r) }) {
			words = append(words, strings.TrimLeft(word, "-+!@")) // systemd's prefixes
		}
	}
	return words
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
