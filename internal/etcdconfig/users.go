package etcdconfig

import (
	"maps"
	"regexp"
)

// WithoutOwned leaves those that a cluster file may have given.
func (o Options) WithoutOwned() Options {
	rest := maps.Clone(o)
	for _, owned := range ownedOptions {
		pattern := regexp.MustCompile(owned.pattern)
		maps.DeleteFunc(rest, func(name, _ string) bool { return pattern.MatchString(name) })
	}
	return rest
}
