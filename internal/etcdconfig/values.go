package etcdconfig

import (
	"strconv"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/types"

	"github.com/etcdgen/etcdgen/internal/scalar"
)

// optionValue checks a value and spells it as etcd reads it.
func (c *checker) optionValue(name, text string) (string, *scalar.Error) {
	kind := knownOptions()[name].kind
	switch {
	case text == "" || scalar.HasControl(text) || kind == listKind && len(listEntries(text)) == 0:
		return "", scalar.NewError("its value is empty, or has a line break or control character",
			"give one line of text, or delete the option")
	case name == "feature-gates":
		return c.gatesValue(text)
	case name == "cipher-suites":
		return cipherSuitesValue(text)
	case name == "auth-token":
		return strings.Join(listEntries(text), ","), nil
	case name == "cors":
		return text, checkOrigins(text)
	case name == "v2-deprecation":
		return c.v2DeprecationValue(text)
	case name == "auto-compaction-retention":
		if n, err := scalar.ParseWhole(text); err == nil && n >= 0 {
			return strconv.FormatInt(n, 10), nil
		}
		fallthrough
	case kind == "duration":
		if d, err := time.ParseDuration(text); err == nil && d >= 0 {
			return shortDuration(d), nil
		}
		d, err := scalar.ParseDuration(text)
		return shortDuration(d), err
	case kind == "bool":
		b, err := scalar.ParseBool(text)
		return strconv.FormatBool(b), err
	case kind == "int" || kind == "uint":
		n, err := scalar.ParseWhole(text)
		if unit := unitOf(name); err != nil && unit != "" {
			err.Hint = "write the number of " + unit + " in digits, with no unit"
		}
		if n < 0 && kind == "uint" {
			err = scalar.NewError("cannot be negative", "use 0 or more")
		}
		return strconv.FormatInt(n, 10), err
	case kind == "text" || kind == listKind:
		return text, nil
	}
	return scalar.ParseChoice(text, strings.Split(kind, "|"))
}

// shortDuration is 1h where Go would write 1h0m0s.
func shortDuration(d time.Duration) string {
	return strings.Replace(strings.Replace(d.String(), "m0s", "m", 1), "h0m", "h", 1)
}

// listEntries splits a list at its commas, without the spaces that etcd would take for part of an entry.
func listEntries(text string) []string {
	var entries []string
	for entry := range strings.SplitSeq(text, ",") {
		if entry = strings.TrimSpace(entry); entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}

func checkOrigins(text string) *scalar.Error {
	if _, err := types.NewURLs(strings.Split(text, ",")); err != nil && text != "*" {
		return scalar.Invalid(text, "a list of origins that etcd accepts",
			"give each a scheme and a port but no path, as in https://app.example.com:8443, or write '*' alone")
	}
	return nil
}

// firstWithSkipCheck holds the release of each series that brought the stage write-only-skip-check.
var firstWithSkipCheck = map[int]Version{5: {5, 32}, 6: {6, 13}}

func (c *checker) v2DeprecationValue(text string) (string, *scalar.Error) {
	const skipCheck = "write-only-skip-check"
	version := c.Version
	stage, err := scalar.ParseChoice(text, []string{"not-yet", "write-only", skipCheck, "write-only-drop-data", "gone"})
	switch first := firstWithSkipCheck[version.Minor]; {
	case stage == "not-yet" && version.Minor > 5:
		return "", scalar.NewError("etcd "+version.Series()+" has no v2 API, and refuses not-yet", "delete the option")
	case stage == skipCheck && version.Compare(first) < 0:
		return "", scalar.NewError("etcd "+version.String()+" refuses "+skipCheck,
			"set etcd.version to "+first.String()+" or later")
	}
	return stage, err
}

// unitOf is empty for an option that is only a count.
func unitOf(option string) string {
	switch {
	case option == "heartbeat-interval", option == "election-timeout":
		return "milliseconds"
	case strings.HasSuffix(option, "-bytes"):
		return "bytes"
	}
	return ""
}
