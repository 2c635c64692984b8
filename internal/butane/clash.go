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

// reservedPaths are filled after the first boot, so a config need not name them.
// The user may put other files into [member.TLSDir], such as a key for tokens.
var reservedPaths = []string{
	member.ListenEnv, member.EtcdData, member.WrittenFile, member.ButaneRecordFile,
	member.CACert, member.ServerCert, member.ServerKey, member.PeerCert, member.PeerKey,
	member.RevocationList, member.PEMRevocationList, member.NetworkRollbackUnit,
}

// checkSnippets refuses what would silently replace a part of ours, since in
// Ignition's merge the snippet wins, and then validates the merged whole.
func checkSnippets(ours types.Config, c Config) error {
	if len(c.Snippets) == 0 {
		return nil
	}
	owned := slices.Concat(leafPaths(ours), reservedPaths, c.Shared, c.Later)
	var problems problem.List
	merged := ours
	for _, s := range c.Snippets {
		before := len(problems)
		problems = append(problems, s.clashes(s.configTree, false, owned, c)...)
		if s.config.Ignition.Config.Replace.Source != nil {
			problems.Add(s.origin("replace", false).Problem("ignition.config.replace would drop the rest of this file",
				"use ignition.config.merge"))
		}
		if len(problems) > before {
			continue
		}
		next := v3_4.Merge(merged, Merge([]*Snippet{s}).Config)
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
func Resolved(p string) string {
	p = path.Clean(p)
	below, inVar := strings.CutPrefix(p, "/var/")
	if name, _, _ := strings.Cut(below, "/"); inVar && linksIntoVar[name] != "" {
		return linksIntoVar[name] + below[len(name):]
	}
	return p
}

// LinkIntoVar gives the one of those links that the path is or goes through, and where that leads.
func LinkIntoVar(p string) (link, target string) {
	for name, link := range linksIntoVar {
		if strings.HasPrefix(path.Clean(p)+"/", link+"/") {
			return link, "/var/" + name
		}
	}
	return "", ""
}

var linksIntoVar = map[string]string{
	"usrlocal": "/usr/local", "opt": "/opt", "home": "/home", "roothome": "/root", "srv": "/srv", "mnt": "/mnt",
}

func within(inner, outer string) bool {
	return strings.HasPrefix(Resolved(inner)+"/", Resolved(outer)+"/") || strings.HasPrefix(inner, outer+"/")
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

// clashes looks through a config and all that it merges, even the opaque ones.
func (s *Snippet) clashes(tree configTree, nested bool, owned []string, ours Config) (problems problem.List) {
	clash := func(value, what, hint string) {
		if nested {
			what = "in a config that this file merges, " + what
		}
		problems.Add(s.origin(value, nested).Problem(what, hint))
	}
	c := tree.config
	for _, theirs := range clashingPaths(c, owned) {
		value := strings.TrimPrefix(theirs, member.UnitDir)
		if !slices.ContainsFunc(c.Systemd.Units, func(u types.Unit) bool { return u.Name == value }) {
			value = theirs
		}
		hint := "use another path, or set it in the cluster file; a unit can be changed with a drop-in"
		if slices.Contains(ours.Shared, theirs) {
			hint = "give it under storage.files in the Butane file itself, and etcdgen joins your text with its own"
		}
		clash(value, theirs+" clashes with what etcdgen keeps there", hint)
	}
	for _, device := range ours.Devices {
		const oneOwner = "set the disk up either here or with dataDisk"
		for _, fs := range c.Storage.Filesystems {
			if fs.Device == device || valueOf(fs.Path) == member.DataDir {
				clash(fs.Device, "this file system clashes with dataDisk", oneOwner)
			}
		}
		if slices.ContainsFunc(c.Storage.Disks, func(disk types.Disk) bool { return disk.Device == device }) {
			clash(device, "this disk clashes with dataDisk", oneOwner)
		}
	}
	for _, child := range tree.children {
		problems.Absorb(s.clashes(child, true, owned, ours))
	}
	return problems
}
