// Package etcdconfig knows etcd's releases and options: which release has which option, how a
// value is spelt, and with which values etcd does not start or does harm.
package etcdconfig

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/etcdgen/etcdgen/internal/scalar"
)

// Options maps etcd's flag names, without dashes in front, to their values.
type Options map[string]string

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

// OptionName folds --flag-name and ETCD_FLAG_NAME to flag-name.
func OptionName(key string) string {
	name := strings.ToLower(strings.ReplaceAll(strings.TrimSpace(key), "_", "-"))
	return strings.TrimPrefix(strings.TrimLeft(name, "-"), "etcd-")
}

// Field is the place of an option in the cluster file.
func Field(name string) string { return "etcd.options." + scalar.Printable(name) }

// TakesOneValue is false for an option that takes a list, and for a name that is no option.
func TakesOneValue(name string) bool {
	opt, known := knownOptions()[name]
	return known && opt.kind != listKind
}

// Descriptions has a line on each option that a file may set, for editors.
func Descriptions() map[string]string {
	lines := map[string]string{}
	for name, opt := range knownOptions() {
		lines[name] = "In etcd " + opt.first.String() + " to " + opt.last + ": " + strings.ReplaceAll(opt.kind, "|", " or ") + "."
	}
	for name, value := range fixedOptions {
		lines[name] = "Always " + value + "; no other value is accepted."
	}
	return lines
}

// A Cluster is what the rules depend on, apart from the options.
type Cluster struct {
	Version Version
	Image   string
	Members []Member
	// Adopts is true if the members join a cluster that etcdgen did not create.
	Adopts bool
	// TLSDirIsLink is true if that directory leads to the data disk, which Ignition cannot write.
	TLSDirIsLink bool
	// ButaneWrites reports whether every member's Butane writes a file.
	ButaneWrites func(path string) bool
	// ButaneCloses gives the file, or a directory above it, that a member's Butane closes to etcd, if there is one.
	ButaneCloses func(path string) (closed string, certain bool)
}

// A Member has the settings that differ between members.
type Member struct{ Name, ClientURL, PeerURL string }

// A File is the cluster file as it is being read. It places each finding at a field.
type File interface {
	Fail(field, msg, hint string)
	Warn(field, msg, hint string)
	// Has reports whether the file itself gives the field.
	Has(field string) bool
	// IsValid reports whether none of the fields has had a problem.
	IsValid(fields ...string) bool
	// HasStopped is true once the file takes no more findings.
	HasStopped() bool
}

type checker struct {
	Cluster
	File
	options Options
}

// Check reports to file what is wrong with the options. It returns them as etcd spells them, with etcdgen's defaults.
func Check(given Options, cluster Cluster, file File) Options {
	options := Options{}
	maps.Copy(options, given)
	c := &checker{cluster, file, options}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if c.HasStopped() {
			return options
		}
		if c.isOwnSetting(name, options[name]) {
			delete(options, name)
			continue
		}
		err := c.checkOptionName(name)
		if err == nil {
			options[name], err = c.optionValue(name, options[name])
		}
		if err != nil {
			c.Fail(Field(name), err.Msg, err.Hint)
		}
	}
	if c.IsValid("etcd.version") {
		effective := c.effectiveOptions()
		c.checkOptionLimits(effective)
		c.checkOptionPairs(effective)
		c.checkTLSOptions(effective)
		c.checkAuthToken(effective["auth-token"])
		c.warnOfOptions(effective)
	}
	return c.withDefaults()
}

// effectiveOptions are the valid options that the release reads. It starts with
// the others too, whatever their values, so they only get a warning.
func (c *checker) effectiveOptions() Options {
	effective := Options{}
	for _, name := range slices.Sorted(maps.Keys(c.options)) {
		switch first := knownOptions()[name].first; {
		case !c.IsValid(Field(name)):
		case c.Version.Compare(first) < 0:
			c.Warn(Field(name), fmt.Sprintf("etcd %s ignores this option, which came in %s", c.Version, first),
				"set etcd.version to "+knownReleases[first.Minor].String()+", or delete the option")
		default:
			effective[name] = c.options[name]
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

func (c *checker) checkOptionName(name string) *scalar.Error {
	version, known := c.Version, knownOptions()
	opt, exists := known[name]
	if !exists {
		if err := c.checkNotOwned(name); err != nil {
			return err
		}
	}
	if exists && !c.IsValid("etcd.version") {
		return nil
	}
	unknown := "etcd " + version.Series() + " has no such option"
	gate, isSwitch := gateOfSwitch[name]
	switch {
	case isSwitch && version.HasFeatureGates() && !opt.in(version):
		return scalar.NewError("is a feature gate in etcd "+version.Series(), "write `feature-gates: "+gate+"=true`")
	case exists && opt.in(version):
		return nil
	}
	for _, alternative := range []string{strings.TrimPrefix(name, "experimental-"), "experimental-" + name} {
		if known[alternative].in(version) {
			return scalar.NewError(unknown, "in that version it is called "+alternative)
		}
	}
	if exists {
		return scalar.NewError(unknown, fmt.Sprintf("only etcd %s has it; delete it, or change etcd.version",
			strings.Join(slices.Compact([]string{opt.first.Series(), opt.last}), " to ")))
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(known)), func(n string) bool { return !known[n].in(version) })
	if meant, ok := scalar.Nearest(name, names); ok {
		return scalar.NewError(unknown, "did you mean "+meant+"?")
	}
	return scalar.NewError(unknown, "`etcd --help` lists the options")
}

// withDefaults turns on compaction and the corruption checks, which etcd leaves off.
//
// Of the two periodic checks, this is the one that compares the hashes that members
// compute as they compact. It costs no scan, and skips a member that has joined or
// been restored since the compaction before.
func (c *checker) withDefaults() Options {
	options := c.options
	defaults := Options{"auto-compaction-mode": "periodic", RetentionOption: "1h"}
	// The leader compacts for all, and how much history an adopted cluster keeps is not for a default to decide.
	if c.Adopts {
		delete(defaults, RetentionOption)
	}
	for _, name := range []string{"experimental-compact-hash-check-enabled", "experimental-initial-corrupt-check"} {
		gate, gates := gateOfSwitch[name], options["feature-gates"]
		switch {
		case !c.Version.HasFeatureGates():
			defaults[name] = "true"
		// etcd 3.6 does not start with both a switch and its gate.
		case options[name] == "" && !strings.Contains(gates, gate+"="):
			options["feature-gates"] = strings.TrimSuffix(gate+"=true,"+gates, ",")
		}
	}
	maps.Copy(defaults, options)
	return defaults
}
