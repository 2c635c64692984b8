package butane

import (
	"maps"
	"reflect"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/etcdgen/etcdgen/internal/member"
)

// Differences names the parts of a machine in which two Ignition configs
// differ: paths of files and units, or a few words. It never gives content.
func Differences(before, after []byte) []string {
	old, current := parts(before), parts(after)
	var names []string
	for name, part := range current {
		if !reflect.DeepEqual(part, old[name]) {
			names = append(names, name)
		}
		delete(old, name)
	}
	names = slices.AppendSeq(names, maps.Keys(old))
	slices.Sort(names)
	return names
}

// A part holds one named piece of a config, and nothing else.
type part = types.Config

func parts(ignition []byte) map[string]part {
	c, err := unpack(ignition)
	if err != nil {
		return nil // so that every part differs
	}
	named := map[string]part{}
	for _, f := range c.Storage.Files {
		named[f.Path] = part{Storage: types.Storage{Files: []types.File{f}}}
	}
	for _, l := range c.Storage.Links {
		named[l.Path] = part{Storage: types.Storage{Links: []types.Link{l}}}
	}
	for _, u := range c.Systemd.Units {
		named[member.UnitDir+u.Name] = part{Systemd: types.Systemd{Units: []types.Unit{u}}}
	}
	if len(c.Passwd.Users) > 0 {
		named["SSH keys"] = part{Passwd: c.Passwd}
	}
	if len(c.KernelArguments.ShouldExist) > 0 {
		named["kernel arguments"] = part{KernelArguments: c.KernelArguments}
	}
	if len(c.Ignition.Config.Merge) > 0 {
		named["your Butane"] = part{Ignition: c.Ignition}
	}
	return named
}
