package spec

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/agent/settings"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/scalar"
	"github.com/etcdgen/etcdgen/metadata"
)

const day = 24 * time.Hour

func isScalar(t reflect.Type) bool {
	switch t {
	case reflect.TypeFor[netip.Addr](), reflect.TypeFor[netip.Prefix](), reflect.TypeFor[etcdconfig.Version](),
		reflect.TypeFor[settings.Window]():
		return true
	}
	return !slices.Contains([]reflect.Kind{reflect.Struct, reflect.Pointer, reflect.Slice, reflect.Map}, t.Kind())
}

func setScalar(v reflect.Value, tag reflect.StructTag, text string) (err *scalar.Error) {
	switch target := v.Addr().Interface().(type) {
	case *bool:
		*target, err = scalar.ParseBool(text)
	case *int:
		*target, err = parseInt(text, tag)
	case *time.Duration:
		*target, err = scalar.ParseDuration(text)
	case *Interval:
		*target, err = parseInterval(text)
	case *netip.Addr:
		*target, err = parseAddr(text)
	case *netip.Prefix:
		*target, err = parsePrefix(text)
	case *etcdconfig.Version:
		*target, err = etcdconfig.ReadVersion(text)
	case *settings.Window:
		*target, err = settings.ParseWindow(text)
	default:
		if choices := choicesOf(tag); choices != nil {
			text, err = oneOf(choices...)(text)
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

func oneOf(choices ...string) format {
	return func(text string) (string, *scalar.Error) {
		if name := otherNames[strings.ToLower(text)]; slices.Contains(choices, name) {
			return name, nil
		}
		return scalar.ParseChoice(text, choices)
	}
}

func rangeOf(tag reflect.StructTag) (low, high int) {
	lowText, highText, _ := strings.Cut(tag.Get("range"), ",")
	low, _ = strconv.Atoi(lowText)
	high, _ = strconv.Atoi(highText)
	return low, high
}

func parseInt(text string, tag reflect.StructTag) (int, *scalar.Error) {
	n, err := scalar.ParseWhole(text)
	low, high := rangeOf(tag)
	switch {
	case err != nil:
		return 0, err
	case n >= int64(low) && n <= int64(high):
		return int(n), nil
	case low == high:
		return 0, scalar.NewError(fmt.Sprintf("this etcdgen reads only version %d, not %d", low, n),
			"upgrade etcdgen; etcd's version goes in etcd.version")
	}
	return 0, scalar.NewError(fmt.Sprintf("%d is out of range", n), fmt.Sprintf("use %d to %d", low, high))
}

// An Interval is the time between two runs of something, or 0 if that is off.
type Interval time.Duration

func parseInterval(text string) (Interval, *scalar.Error) {
	if _, err := oneOf("off")(text); err == nil {
		return 0, nil
	}
	d, err := scalar.ParseDuration(text)
	if err == nil && d < time.Second {
		err = scalar.NewError(scalar.Quote(text)+" is less than a second", "use a duration such as 10s, or off")
	}
	return Interval(d), err
}
