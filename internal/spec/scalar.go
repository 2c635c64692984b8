package spec

import (
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/metadata"
)

func isScalar(t reflect.Type) bool {
	switch t {
	case reflect.TypeFor[netip.Addr](), reflect.TypeFor[netip.Prefix](), reflect.TypeFor[Version](),
		reflect.TypeFor[Window]():
		return true
	}
	return !slices.Contains([]reflect.Kind{reflect.Struct, reflect.Pointer, reflect.Slice, reflect.Map}, t.Kind())
}

func setScalar(v reflect.Value, tag reflect.StructTag, text string) (err *valueError) {
	switch target := v.Addr().Interface().(type) {
	case *bool:
		*target, err = parseBool(text)
	case *int:
		*target, err = parseInt(text, tag)
	case *time.Duration:
		*target, err = parseDuration(text)
	case *Interval:
		*target, err = parseInterval(text)
	case *netip.Addr:
		*target, err = parseAddr(text)
	case *netip.Prefix:
		*target, err = parsePrefix(text)
	case *Version:
		*target, err = parseVersion(text)
	case *Window:
		*target, err = parseWindow(text)
	default:
		if choices := choicesOf(tag); choices != nil {
			text, err = parseChoice(text, choices)
		} else {
			text, err = formats[tag.Get("as")](text)
		}
		v.SetString(text)
	}
	return err
}

func choicesOf(tag reflect.StructTag) []string {
	switch list := tag.Get("enum"); list {
	case "":
		return nil
	case "platforms":
		return metadata.Names()
	default:
		return strings.Split(list, ",")
	}
}

// otherNames are what the systems themselves call some of the choices.
var otherNames = map[string]string{
	"x86_64": "amd64", "aarch64": "arm64",
	"fedora-coreos": "fcos",
	"ec2":           "aws", "gce": "gcp", "linode": "akamai", "oraclecloud": "oracle",
	"lacp": "802.3ad",
	// YAML 1.1 tools rewrite off as false.
	"false": "off",
}

func parseChoice(text string, choices []string) (string, *valueError) {
	for _, name := range []string{strings.ToLower(text), otherNames[strings.ToLower(text)]} {
		if slices.Contains(choices, name) {
			return name, nil
		}
	}
	return "", invalid(text, "a choice here", suggest(text, choices))
}

func parseBool(text string) (bool, *valueError) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, invalid(text, "true or false", "write true or false")
}

func rangeOf(tag reflect.StructTag) (low, high int) {
	lowText, highText, _ := strings.Cut(tag.Get("range"), ",")
	low, _ = strconv.Atoi(lowText)
	high, _ = strconv.Atoi(highText)
	return low, high
}

var wholeNumber = regexp.MustCompile(`^\+?(-?[0-9][0-9_]*)(\.0*)?$`)

func parseWhole(text string) (int64, *valueError) {
	// Programs that write JSON or YAML give a large number an exponent.
	if f, err := strconv.ParseFloat(text, 64); err == nil && strings.ContainsAny(text, "eE") && math.Abs(f) < 1<<53 {
		text = strconv.FormatFloat(f, 'f', -1, 64)
	}
	m := wholeNumber.FindStringSubmatch(text)
	if m == nil {
		return 0, invalid(text, "a whole number", "write digits only, with no unit")
	}
	digits := strings.ReplaceAll(m[1], "_", "")
	if len(digits) > 1 && digits[0] == '0' {
		return 0, &valueError{quote(text) + " could be octal or decimal", "drop the leading zeros"}
	}
	if m[2] == ".000" {
		return 0, &valueError{quote(text) + " could have decimals or thousands", "write digits only"}
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return 0, &valueError{quote(text) + " is too large", "use a smaller number"}
	}
	return n, nil
}

func parseInt(text string, tag reflect.StructTag) (int, *valueError) {
	n, err := parseWhole(text)
	low, high := rangeOf(tag)
	switch {
	case err != nil:
		return 0, err
	case n >= int64(low) && n <= int64(high):
		return int(n), nil
	case low == high:
		return 0, &valueError{fmt.Sprintf("this etcdgen reads only version %d, not %d", low, n),
			"upgrade etcdgen; etcd's version goes in etcd.version"}
	}
	return 0, &valueError{fmt.Sprintf("%d is out of range", n), fmt.Sprintf("use %d to %d", low, high)}
}
