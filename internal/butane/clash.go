package butane

import (
	"path"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/coreos/ignition/v2/config/validate"
	"github.com/coreos/vcontext/report"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// tlsPaths are etcdgen's part of [member.TLSDir]. The user may put other files there, such as a key for tokens.
var tlsPaths = []string{
	member.CACert, member.ServerCert, member.ServerKey, member.PeerCert, member.PeerKey,
	member.RevocationList, member.PEMRevocationList,
}

// reservedPaths are filled after the first boot, so a config need not name them.
var reservedPaths = append([]string{member.ListenEnv, member.EtcdData, member.WrittenFile, member.ButaneRecordFile}, tlsPaths...)

// checkSnippets refuses what would silently replace a part of ours, since in
// Ignition's merge the snippet wins, and then validates the merged whole.
func checkSnippets(ours types.Config, c Config) error {
	if len(c.Snippets) == 0 {
		return nil
	}
	owned := append(leafPaths(ours), reservedPaths...)
	var problems problem.List
	merged := ours
	for _, s := range c.Snippets {
		before := len(problems)
		s.findClashes(owned, c.Devices, &problems)
		if len(problems) > before {
			continue
		}
		next := v3_4.Merge(merged, s.config)
		for _, e := range validate.ValidateWithContext(next, nil).Entries {
			if e.Kind == report.Error {
				problems.Add(s.problem(s.root, fieldName(e.Context.Path), "once merged: "+e.Message,
					"make this file agree with those before it"))
			}
		}
		if len(problems) == before {
			merged = next
		}
	}
	return problems.Err()
}

// leafPaths is every path at which the config puts something other than a directory.
func leafPaths(c types.Config) []string {
	var paths []string
	for _, f := range c.Storage.Files {
		paths = append(paths, f.Path)
	}
	for _, l := range c.Storage.Links {
		paths = append(paths, l.Path)
	}
	for _, u := range c.Systemd.Units {
		// An entry with drop-ins only leaves the unit's own file alone.
		if u.Contents != nil || u.Mask != nil && *u.Mask || u.Enabled != nil && !*u.Enabled {
			paths = append(paths, member.UnitDir+u.Name)
		}
	}
	return paths
}

// Resolved follows the links by which Fedora CoreOS makes these directories writable.
func Resolved(p string) string { return writableLinks.Replace(path.Clean(p)) }

var writableLinks = strings.NewReplacer("/var/usrlocal/", "/usr/local/", "/var/opt/", "/opt/")

func within(inner, outer string) bool {
	return strings.HasPrefix(Resolved(inner)+"/", Resolved(outer)+"/")
}

// clashingPaths are the config's entries that would take the place of an owned file, or of its directory.
func clashingPaths(c types.Config, owned []string) []string {
	paths := slices.DeleteFunc(leafPaths(c), func(leaf string) bool {
		return !slices.ContainsFunc(owned, func(own string) bool { return within(leaf, own) || within(own, leaf) })
	})
	for _, d := range c.Storage.Directories {
		if slices.ContainsFunc(owned, func(own string) bool { return within(d.Path, own) }) {
			paths = append(paths, d.Path)
		}
	}
	return paths
}

func (s *Snippet) findClashes(owned, devices []string, problems *problem.List) {
	clash := func(value, what, hint string) {
		problems.Add(s.problem(s.find(value), "", what, hint))
	}
	const elsewhere = "use another path, or set it in the cluster file; a unit can be changed with a drop-in"
	for _, theirs := range clashingPaths(s.config, owned) {
		value := strings.TrimPrefix(theirs, member.UnitDir)
		if !slices.ContainsFunc(s.config.Systemd.Units, func(u types.Unit) bool { return u.Name == value }) {
			value = theirs
		}
		clash(value, theirs+" clashes with what etcdgen keeps there", elsewhere)
	}
	for _, device := range devices {
		const oneOwner = "set the disk up either here or with dataDisk"
		for _, fs := range s.config.Storage.Filesystems {
			if fs.Device == device || fs.Path != nil && *fs.Path == member.DataDir {
				clash(fs.Device, "this file system clashes with dataDisk", oneOwner)
			}
		}
		for _, disk := range s.config.Storage.Disks {
			if disk.Device == device {
				clash(disk.Device, "this disk clashes with dataDisk", oneOwner)
			}
		}
	}
	if s.config.Ignition.Config.Replace.Source != nil {
		clash("replace", "ignition.config.replace would drop the rest of this file", "use ignition.config.merge")
	}
}
