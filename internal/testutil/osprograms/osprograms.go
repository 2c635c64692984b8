// Package osprograms lists the programs that each operating system ships, so
// that tests can hold the scripts to them. The lists, and where they come from,
// are the YAML files beside this one.
package osprograms

import (
	"embed"
	"maps"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/etcdgen/etcdgen/internal/spec"
)

//go:embed *.yaml
var files embed.FS

type list struct {
	Packages map[string][]string `yaml:"packages"`
	Lacks    []missingFeature    `yaml:"lacks"`
}

// A missingFeature is something that Debian's build of a program may have, and the system's does not.
type missingFeature struct {
	// Pattern is a regular expression that matches a use of the feature in a script.
	Pattern string `yaml:"pattern"`
	Reason  string `yaml:"reason"`
}

// Names returns the programs that scripts may run on a system, sorted.
func Names(system spec.OS) []string {
	return slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(read(system).Packages))...)))
}

// read panics on an error, since the files are compiled in.
func read(system spec.OS) (l list) {
	data, err := files.ReadFile(string(system) + ".yaml")
	if err == nil {
		err = yaml.Unmarshal(data, &l)
	}
	if err != nil {
		panic(err)
	}
	return l
}
