package day2

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// A change is a value that a checkout has brought to the cluster.
type change struct {
	value, by string
	// successors are values with which a checkout that knew of it has begun to replace it.
	successors []string
}

// changes have the latest one of each fact. They follow what the checkouts did, and never read etcdgen's generations.
type changes map[string]*change

// knowledge is the changes that a checkout has made, pulled or overwritten.
type knowledge map[*change]bool

// An attempt is one run of a command that brings a file's settings.
type attempt struct {
	by    string
	knows knowledge
	file  facts
	// overwrites is true if --overwrite was accepted, and inForce if an apply exited with 0.
	overwrites, inForce bool
	// moved has each fact that was seen to get another value on some member meanwhile.
	moved []fact
}

type fact struct{ name, value string }

// note fails if the attempt has undone a change of which its checkout did not know.
func (cs changes) note(a attempt) error {
	for name, c := range cs {
		if a.overwrites || c.value == a.file[name] || slices.Contains(c.successors, a.file[name]) {
			a.knows[c] = true
		}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(cs)), maps.Keys(a.file))
	slices.Sort(names)
	var errs []error
	for _, name := range slices.Compact(names) {
		c, value := cs[name], a.file[name]
		arrived := a.inForce || slices.Contains(a.moved, fact{name, value})
		switch {
		case c != nil && c.value == value:
		case c != nil && !a.knows[c] && arrived:
			errs = append(errs, fmt.Errorf("%s has set %s to %q, and did not know that %s had made it %q",
				a.by, name, value, c.by, c.value))
		case arrived:
			cs[name] = &change{value: value, by: a.by}
			a.knows[cs[name]] = true
		case c != nil && a.knows[c]:
			c.successors = append(c.successors, value)
		}
	}
	return errors.Join(errs...)
}

// moved compares two looks at the same places. A place that only one of them saw tells nothing.
func moved(before, after map[string]facts) (all []fact) {
	for place, now := range after {
		earlier, wasSeen := before[place]
		if !wasSeen {
			continue
		}
		for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(earlier)), maps.Keys(now)) {
			if f := (fact{name, now[name]}); earlier[name] != f.value && !slices.Contains(all, f) {
				all = append(all, f)
			}
		}
	}
	return all
}
