package etcdconfig

import (
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/etcdgen/etcdgen/internal/scalar"
)

// checkOptionPairs refuses the combinations at which etcd would not start.
func (c *checker) checkOptionPairs(options Options) {
	c.checkTimeouts(options)
	c.checkGates(options)
	c.checkTracing(options)
	if _, ok := options.number("auto-compaction-retention"); !ok && options["auto-compaction-mode"] == "revision" {
		c.Fail(Field("auto-compaction-mode"), "revision needs a number of revisions to keep",
			"set auto-compaction-retention to one, such as 10000")
	}
	if options["enable-log-rotation"] == "true" {
		c.Fail(Field("enable-log-rotation"), "etcd rotates only a log file, and does not start without one",
			"delete it; etcd logs to the journal, whose size journald limits")
	}
	if stage := options["v2-deprecation"]; options["enable-v2"] == "true" && stage != "" && stage != "not-yet" {
		c.Fail(Field("v2-deprecation"), stage+" excludes enable-v2", "delete one of the two")
	}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if old := "experimental-" + name; options[old] != "" {
			c.Fail(Field(old), "is the old name of "+name+", which is set too", "delete this one")
		}
	}
}

func (c *checker) checkTimeouts(options Options) {
	milliseconds := func(name string, fallback int64) int64 {
		if n, ok := options.number(name); ok {
			return n
		}
		return fallback
	}
	heartbeat, election := milliseconds("heartbeat-interval", 100), milliseconds("election-timeout", 1000)
	if !c.IsValid(Field("heartbeat-interval"), Field("election-timeout")) ||
		heartbeat > 0 && heartbeat <= election/5 && election <= 50_000 {
		return
	}
	field := Field("election-timeout")
	if !c.Has(field) {
		field = Field("heartbeat-interval")
	}
	c.Fail(field, fmt.Sprintf("an election timeout of %d ms is incompatible with a heartbeat interval of %d ms",
		election, heartbeat),
		"make election-timeout at least 5 times heartbeat-interval, and at most 50000")
}

// etcd looks at these only if tracing is on. In 3.6 either name of each option counts.
func (c *checker) checkTracing(options Options) {
	if !slices.ContainsFunc(spellings("enable-distributed-tracing"), func(n string) bool { return options[n] == "true" }) {
		return
	}
	for _, name := range spellings("distributed-tracing-sampling-rate") {
		if rate, _ := options.number(name); rate < 0 || rate > 1_000_000 {
			c.Fail(Field(name), fmt.Sprintf("%d is out of range", rate), "use 0 to 1000000 samples per million spans")
		}
	}
	for _, name := range spellings("distributed-tracing-address") {
		// gRPC reads the address as the path of a URL.
		if _, err := url.Parse("dns:///" + options[name]); err != nil {
			c.Fail(Field(name), scalar.Quote(options[name])+" is not an address", "write one such as 10.20.0.5:4317")
		}
	}
}
