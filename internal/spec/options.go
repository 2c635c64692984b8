package spec

import (
	_ "embed"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// etcd only warns of an unknown variable, so a misspelt or renamed option would
// be dropped in silence if it were not checked here.
//
//go:embed etcd-options.txt
var optionTable string

type option struct{ first, last, kind string }

func (o option) in(v Version) bool { return o.first <= v.Series() && v.Series() <= o.last }

var knownOptions = sync.OnceValue(func() map[string]option {
	options := map[string]option{}
	for line := range strings.Lines(optionTable) {
		if f := strings.Fields(line); f[0] != "#" {
			options[f[0]] = option{f[1], f[2], f[3]}
		}
	}
	return options
})

// ownedOptions are those on which binding, TLS or safe joining depend, with what to use instead.
var ownedOptions = []struct{ pattern, hint string }{
	{`^listen-|^advertise-|^initial-advertise-`, "use network, etcd.clientPort, etcd.peerPort and etcd.metricsPort"},
	{`^(peer|client)-(cert|key|crl|client|auto|trusted|skip)|` +
		`^(cert|key|trusted-ca)-file$|^auto-tls$|^self-signed-|-san-verification$`, "use certs"},
	{`^name$|^initial-cluster|^discovery|^proxy|^(strict-reconfig-check|max-learners|enable-grpc-gateway)$`,
		"delete it; members bootstrap and join the cluster automatically"},
	{`^force-new-cluster$`, "use `etcdgen restore`"},
	{`^log-outputs$`, "delete it; etcd logs to the journal"},
	{`^(data|wal)-dir$`, "use dataDisk"},
	{`^config-file$|^version$`, "delete it, and give each setting here by name"},
}

// featureGates maps each gate to the minor version that brought it.
var featureGates = map[string]int{
	"CompactHashCheck": 6, "InitialCorruptCheck": 6, "LeaseCheckpoint": 6, "LeaseCheckpointPersist": 6,
	"SetMemberLocalAddr": 6, "StopGRPCServiceOnDefrag": 6, "TxnModeWriteWithSharedBuffer": 6,
	"FastLeaseKeepAlive": 7, "PriorityRequest": 7,
}

// gateOfSwitch maps the switches of 3.5 to the gates that replaced them.
var gateOfSwitch = map[string]string{
	"experimental-compact-hash-check-enabled":        "CompactHashCheck",
	"experimental-initial-corrupt-check":             "InitialCorruptCheck",
	"experimental-enable-lease-checkpoint":           "LeaseCheckpoint",
	"experimental-enable-lease-checkpoint-persist":   "LeaseCheckpointPersist",
	"experimental-stop-grpc-service-on-defrag":       "StopGRPCServiceOnDefrag",
	"experimental-txn-mode-write-with-shared-buffer": "TxnModeWriteWithSharedBuffer",
}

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
		err := r.checkOptionName(name)
		if err == nil {
			options[name], err = r.optionValue(name, options[name])
		}
		if err != nil {
			r.fail(optionField(name), err.msg, err.hint)
		}
	}
	if slices.Contains([]string{"error", "panic", "fatal"}, options["log-level"]) {
		r.warn(optionField("log-level"),
			"hides the log line that tells a removed member to stay stopped, so it would crash-loop", "use warn")
	}
	r.checkOptionPairs()
	r.addDefaultOptions()
}

func (r *reader) checkOptionName(name string) *valueError {
	version, known := r.Etcd.Version, knownOptions()
	opt, exists := known[name]
	if !exists {
		for _, owned := range ownedOptions {
			if regexp.MustCompile(owned.pattern).MatchString(name) {
				return &valueError{"etcdgen sets this option itself", owned.hint}
			}
		}
	}
	if exists && !r.isValid("etcd.version") {
		return nil
	}
	unknown := "etcd " + version.Series() + " has no such option"
	gate, isSwitch := gateOfSwitch[name]
	switch {
	case isSwitch && version.HasFeatureGates() && (!opt.in(version) || gate == "InitialCorruptCheck"):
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
			strings.Join(slices.Compact([]string{opt.first, opt.last}), " to "))}
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(known)), func(n string) bool { return !known[n].in(version) })
	if meant, ok := nearest(name, names); ok {
		return &valueError{unknown, "did you mean " + meant + "?"}
	}
	return &valueError{unknown, "`etcd --help` lists the options"}
}

// optionValue checks a value and spells it as etcd reads it.
func (r *reader) optionValue(name, text string) (string, *valueError) {
	kind := knownOptions()[name].kind
	switch {
	case text == "" || hasControl(text):
		return "", &valueError{"its value is empty, or has a line break or control character",
			"give one line of text, or delete the option"}
	case name == "feature-gates":
		return r.gatesValue(text)
	case name == "auto-compaction-retention":
		if n, err := parseWhole(text); err == nil && n >= 0 {
			return strconv.FormatInt(n, 10), nil
		}
		fallthrough
	case kind == "duration":
		if d, err := time.ParseDuration(text); err == nil && d >= 0 {
			return shortDuration(d), nil
		}
		d, err := parseDuration(text)
		return shortDuration(d), err
	case kind == "bool":
		b, err := parseBool(text)
		return strconv.FormatBool(b), err
	case kind == "int" || kind == "uint":
		n, err := parseWhole(text)
		if n < 0 && kind == "uint" {
			err = &valueError{"cannot be negative", "use 0 or more"}
		}
		return strconv.FormatInt(n, 10), err
	case kind == "text":
		return text, nil
	}
	choices := strings.Split(kind, "|")
	if i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, text) }); i >= 0 {
		return choices[i], nil
	}
	return "", invalid(text, "a choice here", suggest(text, choices))
}

// shortDuration is 1h where Go would write 1h0m0s.
func shortDuration(d time.Duration) string {
	return strings.Replace(strings.Replace(d.String(), "m0s", "m", 1), "h0m", "h", 1)
}

func (r *reader) gatesValue(text string) (string, *valueError) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(featureGates)),
		func(n string) bool { return featureGates[n] > r.Etcd.Version.Minor })
	var gates []string
	for setting := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(setting, "=")
		name = strings.TrimSpace(name)
		i := slices.IndexFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
		if i < 0 {
			return "", invalid(name, "a feature gate of etcd "+r.Etcd.Version.Series(), suggest(name, names))
		}
		on, err := parseBool(strings.TrimSpace(value))
		if err != nil {
			return "", &valueError{names[i] + " is not set to true or false", "write " + names[i] + "=true"}
		}
		gates = append(gates, names[i]+"="+strconv.FormatBool(on))
	}
	return strings.Join(gates, ","), nil
}

// checkOptionPairs refuses the combinations at which etcd would not start.
func (r *reader) checkOptionPairs() {
	options := r.Etcd.Options
	milliseconds := func(name string, fallback int) int {
		if n, err := strconv.Atoi(options[name]); err == nil {
			return n
		}
		return fallback
	}
	heartbeat, election := milliseconds("heartbeat-interval", 100), milliseconds("election-timeout", 1000)
	if r.isValid(optionField("heartbeat-interval"), optionField("election-timeout")) &&
		(heartbeat == 0 || election < 5*heartbeat || election > 50_000) {
		field := optionField("election-timeout")
		if !r.has(field) {
			field = optionField("heartbeat-interval")
		}
		r.fail(field, fmt.Sprintf("an election timeout of %d ms is incompatible with a heartbeat interval of %d ms",
			election, heartbeat),
			"make election-timeout at least 5 times heartbeat-interval, and at most 50000")
	}
	if options["tls-min-version"] == "TLS1.3" && options["cipher-suites"] != "" {
		r.fail(optionField("cipher-suites"), "cannot be chosen for TLS 1.3", "delete it, or lower tls-min-version")
	}
	if options["tls-min-version"] == "TLS1.3" && options["tls-max-version"] == "TLS1.2" {
		r.fail(optionField("tls-max-version"), "is below tls-min-version", "delete one of the two")
	}
	if _, err := strconv.Atoi(options["auto-compaction-retention"]); err != nil &&
		options["auto-compaction-mode"] == "revision" {
		r.fail(optionField("auto-compaction-mode"), "revision needs a number of revisions to keep",
			"set auto-compaction-retention to one, such as 10000")
	}
	for name := range options {
		if alternative := "experimental-" + name; options[alternative] != "" && r.isValid(optionField(name)) {
			r.fail(optionField(alternative), "is the old name of "+name+", which is set too", "delete this one")
		}
	}
}

// addDefaultOptions turns on compaction and the corruption checks, which etcd leaves off.
//
// Of the two periodic checks, this is the one that compares the hashes that members
// compute as they compact. It costs no scan, and skips a member that has joined or
// been restored since the compaction before.
func (r *reader) addDefaultOptions() {
	options := r.Etcd.Options
	defaults := Options{"auto-compaction-mode": "periodic", "auto-compaction-retention": "1h"}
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
