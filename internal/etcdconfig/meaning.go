package etcdconfig

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
)

// The options that a running cluster cannot take at every value.
const (
	QuotaOption     = "quota-backend-bytes"
	RetentionOption = "auto-compaction-retention"
	MinTLSOption    = "tls-min-version"
	MaxTLSOption    = "tls-max-version"
)

// DefaultQuota is etcd's.
const DefaultQuota = 2 << 30

// OptionsIn reads the options back from a member's [member.EtcdEnv].
func OptionsIn(env member.Env) Options {
	options := Options{}
	for variable, value := range env {
		if _, known := knownOptions()[OptionName(variable)]; known && strings.HasPrefix(variable, "ETCD_") {
			options[OptionName(variable)] = value
		}
	}
	return options
}

// Quota is the database size at which etcd stops taking writes. It is negative if there is none.
func (o Options) Quota() int64 {
	quota, _ := o.number(QuotaOption) // 0 if it is not set
	return cmp.Or(quota, DefaultQuota)
}

// Compacts reports whether etcd drops old revisions by itself.
func (o Options) Compacts() bool { return strings.Trim(o[RetentionOption], "0hms") != "" }

// MayKeepMoreThan reports whether the other options could drop history that these keep.
func (o Options) MayKeepMoreThan(other Options) bool {
	const mode = "auto-compaction-mode"
	return other.Compacts() && (!o.Compacts() || o[mode] != other[mode] || o.retention() > other.retention())
}

// retention counts a bare number as hours, as etcd's periodic mode does. Numbers of revisions keep their order.
func (o Options) retention() (hours float64) {
	if d, err := time.ParseDuration(o[RetentionOption]); err == nil {
		return d.Hours()
	}
	hours, _ = strconv.ParseFloat(o[RetentionOption], 64) // the reader admits nothing else
	return hours
}

// OnlyTLS is the one version of TLS that a release speaks with these options, or "" if it speaks both.
func (o Options) OnlyTLS(v Version) string {
	switch {
	case !v.hasTLS13(), o[MaxTLSOption] == "TLS1.2":
		return "TLS1.2"
	case o[MinTLSOption] == "TLS1.3":
		return "TLS1.3"
	}
	return ""
}
