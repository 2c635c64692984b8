package butane

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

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

// unpack reads a config from [Builder.Build] or [Builder.Pack]. Both give the
// same result, in which each source is the content itself and not a URL.
func unpack(ignition []byte) (types.Config, error) {
	var config types.Config
	if err := json.Unmarshal(ignition, &config); err != nil {
		return config, err
	}
	references := &config.Ignition.Config
	errs := []error{decode(&references.Replace)}
	for i := range references.Merge {
		errs = append(errs, decode(&references.Merge[i]))
	}
	for i := range config.Storage.Files {
		errs = append(errs, decode(&config.Storage.Files[i].Contents))
	}
	switch err := errors.Join(errs...); {
	case err != nil:
		return config, err
	case references.Replace.Source != nil:
		return unpack([]byte(*references.Replace.Source))
	case len(config.Storage.Files) == 0 && len(references.Merge) > 0 && references.Merge[0].Source != nil:
		// Only our part is packed.
		ours, err := unpack([]byte(*references.Merge[0].Source))
		config.Storage, config.Systemd, config.KernelArguments = ours.Storage, ours.Systemd, ours.KernelArguments
		references.Merge = append([]types.Resource(nil), references.Merge[1:]...)
		return config, err
	}
	return config, nil
}

func decode(r *types.Resource) error {
	if r.Source == nil || strings.HasPrefix(*r.Source, referencePrefix) {
		return nil
	}
	content, err := locals{}.read(MaxSize, *r)
	*r = types.Resource{Source: new(string(content))}
	return err
}
