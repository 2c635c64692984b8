package spec

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// etcd only warns of an unknown variable, so a misspelt or renamed option would
// be dropped in silence if it were not checked here.
//
//go:embed etcd-options.txt
var optionTable string

type option struct {
	first      Version
	last, kind string
}

// listKind is the kind of an option whose entries etcd separates with commas.
const listKind = "list"

// in reports whether the newest release of v's series has the option.
func (o option) in(v Version) bool { return o.first.Minor <= v.Minor && v.Series() <= o.last }

var knownOptions = sync.OnceValue(func() map[string]option {
	options := map[string]option{}
	for line := range strings.Lines(optionTable) {
		if f := strings.Fields(line); f[0] != "#" {
			first, _ := ParseVersion(f[1])
			options[f[0]] = option{first, f[2], f[3]}
		}
	}
	return options
})

// optionName folds --flag-name and ETCD_FLAG_NAME to flag-name.
func optionName(key string) string {
	name := strings.ToLower(strings.ReplaceAll(strings.TrimSpace(key), "_", "-"))
	return strings.TrimPrefix(strings.TrimLeft(name, "-"), "etcd-")
}

func optionField(name string) string { return "etcd.options." + printable(name) }

func (r *reader) checkOptions() {
	if r.Etcd.Options == nil {
		r.Etcd.Options = Options{}
	}
	options := r.Etcd.Options
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if r.stopped {
			return
		}
		if r.isOwnSetting(name, options[name]) {
			delete(options, name)
			continue
		}
		err := r.checkOptionName(name)
		if err == nil {
			options[name], err = r.optionValue(name, options[name])
		}
		if err != nil {
			r.fail(optionField(name), err.msg, err.hint)
		}
	}
	if r.isValid("etcd.version") {
		effective := r.effectiveOptions()
		r.checkOptionLimits(effective)
		r.checkOptionPairs(effective)
		r.checkTLSOptions(effective)
		r.checkAuthToken(effective["auth-token"])
		r.warnOfOptions(effective)
	}
	r.addDefaultOptions()
}

// effectiveOptions are the valid options that the release reads. It starts with
// the others too, whatever their values, so they only get a warning.
func (r *reader) effectiveOptions() Options {
	effective := Options{}
	for _, name := range slices.Sorted(maps.Keys(r.Etcd.Options)) {
		switch first := knownOptions()[name].first; {
		case !r.isValid(optionField(name)):
		case r.Etcd.Version.Compare(first) < 0:
			r.warn(optionField(name), fmt.Sprintf("etcd %s ignores this option, which came in %s", r.Etcd.Version, first),
				"set etcd.version to "+knownReleases[first.Minor].String()+", or delete the option")
		default:
			effective[name] = r.Etcd.Options[name]
		}
	}
	return effective
}

// number is the value of an option that is set to a whole number.
func (o Options) number(name string) (int64, bool) {
	n, err := strconv.ParseInt(o[name], 10, 64)
	return n, err == nil
}

// spellings are the two names that an option can have, the newer one first.
func spellings(name string) []string { return []string{name, "experimental-" + name} }

func (r *reader) checkOptionName(name string) *valueError {
	version, known := r.Etcd.Version, knownOptions()
	opt, exists := known[name]
	if !exists {
		if err := r.checkNotOwned(name); err != nil {
			return err
		}
	}
	if exists && !r.isValid("etcd.version") {
		return nil
	}
	unknown := "etcd " + version.Series() + " has no such option"
	gate, isSwitch := gateOfSwitch[name]
	switch {
	case isSwitch && version.HasFeatureGates() && !opt.in(version):
		return &valueError{"is a feature gate in etcd " + version.Series(), "write `feature-gates: " + gate + "=true`"}
	case exists && opt.in(version):
		return nil
	}
	for _, alternative := range []string{strings.TrimPrefix(name, "experimental-"), "experimental-" + name} {
		if known[alternative].in(version) {
			return &valueError{unknown, "in that version it is called " + alternative}
		}
	}
	if exists {
		return &valueError{unknown, fmt.Sprintf("only etcd %s has it; delete it, or change etcd.version",
			strings.Join(slices.Compact([]string{opt.first.Series(), opt.last}), " to "))}
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(known)), func(n string) bool { return !known[n].in(version) })
	if meant, ok := nearest(name, names); ok {
		return &valueError{unknown, "did you mean " + meant + "?"}
	}
	return &valueError{unknown, "`etcd --help` lists the options"}
}

// addDefaultOptions turns on compaction and the corruption checks, which etcd leaves off.
//
// Of the two periodic checks, this is the one that compares the hashes that members
// compute as they compact. It costs no scan, and skips a member that has joined or
// been restored since the compaction before.
func (r *reader) addDefaultOptions() {
	options := r.Etcd.Options
	defaults := Options{"auto-compaction-mode": "periodic", RetentionOption: "1h"}
	// The leader compacts for all, and how much history an adopted cluster keeps is not for a default to decide.
	if r.Etcd.Join != nil {
		delete(defaults, RetentionOption)
	}
	for _, name := range []string{"experimental-compact-hash-check-enabled", "experimental-initial-corrupt-check"} {
		gate, gates := gateOfSwitch[name], options["feature-gates"]
		switch {
		case !r.Etcd.Version.HasFeatureGates():
			defaults[name] = "true"
		// etcd 3.6 does not start with both a switch and its gate.
		case options[name] == "" && !strings.Contains(gates, gate+"="):
			options["feature-gates"] = strings.TrimSuffix(gate+"=true,"+gates, ",")
		}
	}
	maps.Copy(defaults, options)
	r.Etcd.Options = defaults
}
