package etcdconfig

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// checkOptionLimits refuses the values that etcd parses, and then cannot start or serve with.
func (c *checker) checkOptionLimits(options Options) {
	c.checkQuota(options)
	c.checkRequestSize(options)
	if n, _ := options.number("max-concurrent-streams"); n > math.MaxUint32 {
		c.Fail(Field("max-concurrent-streams"), "is too large", fmt.Sprintf("use at most %d", math.MaxUint32))
	}
	for _, name := range spellings("compact-hash-check-time") {
		if options[name] == "0s" {
			c.Fail(Field(name), "must be more than zero", "use a duration such as 1m, or delete the option")
		}
	}
	for _, name := range spellings("watch-progress-notify-interval") {
		// etcd adds up to a tenth, and panics at a watch if the sum overflows.
		if d, _ := time.ParseDuration(options[name]); d+d/10 < 0 {
			c.Fail(Field(name), "is so long that a watch would crash etcd", "use a duration such as 10m")
		}
	}
	// etcd divides by a tenth of the retention.
	if d, _ := time.ParseDuration(options["auto-compaction-retention"]); d > 0 && d/10 == 0 {
		c.Fail(Field("auto-compaction-retention"), "is so short that etcd would crash", "use a duration such as 1h")
	}
}

func (c *checker) checkQuota(options Options) {
	const (
		emptyDatabase = 20 << 10
		suggested     = 8 << 30
		addressSpace  = 1 << 47
		hint          = "give the size in bytes, such as 8589934592 for 8 GiB"
	)
	field := Field("quota-backend-bytes")
	switch quota, _ := options.number("quota-backend-bytes"); {
	case quota > 0 && quota <= emptyDatabase:
		c.Fail(field, fmt.Sprintf("an empty database takes %d bytes, so etcd would refuse every write", emptyDatabase),
			hint)
	// etcd maps a tenth more than the quota. Where that sum overflows, it maps only what it needs.
	case quota > 0 && quota+quota/10 >= addressSpace:
		c.Fail(field, "is more than etcd can map into memory", hint)
	case quota > 0 && quota < 256<<10:
		c.Warn(field, fmt.Sprintf("%d bytes are full after a few writes", quota), hint)
	case quota > suggested:
		c.Warn(field, "is more than the 8 GiB that etcd suggests as a maximum",
			"make sure that each member has that much memory, or use 8589934592")
	}
}

// A member is ready once it has published its name and client URL, in a request like any other.
func (c *checker) checkRequestSize(options Options) {
	const (
		envelope     = 40
		grpcOverhead = 512 << 10
		hint         = "give the size in bytes, such as 10485760 for 10 MiB"
	)
	size, set := options.number("max-request-bytes")
	if !set {
		return
	}
	needed := 0
	for _, m := range c.Members {
		needed = max(needed, envelope+len(m.Name)+len(m.ClientURL))
	}
	switch field := Field("max-request-bytes"); {
	case size < int64(needed):
		c.Fail(field, fmt.Sprintf("%d bytes are too few for etcd's own requests", size), hint)
	case size > math.MaxInt64-grpcOverhead:
		c.Fail(field, "is so large that it overflows in etcd, which then refuses every request", hint)
	case size < 64<<10:
		c.Warn(field, fmt.Sprintf("etcd will refuse every write of more than %d bytes", size), hint)
	}
}

// warnOfOptions covers the values with which etcd starts, and does harm later.
func (c *checker) warnOfOptions(options Options) {
	warnIf := func(condition bool, name, msg, hint string) {
		if condition && c.IsValid(Field(name)) {
			c.Warn(Field(name), msg, hint)
		}
	}
	warnIf(slices.Contains([]string{"error", "panic", "fatal"}, options["log-level"]), "log-level",
		"hides the log line that tells a removed member to stay stopped, so it would crash-loop", "use warn")
	warnIf(options["log-format"] == "console", "log-format",
		"members read etcd's log as JSON, so they could not tell why a join has failed", "use json")
	warnIf(options["unsafe-no-fsync"] == "true", "unsafe-no-fsync",
		"a power failure can lose acknowledged writes and corrupt the database", "delete it, except in a test cluster")
	// With experimental-enable-v2v3, the v2 API keeps its keys in the v3 store.
	warnIf(options["enable-v2"] == "true" && options["experimental-enable-v2v3"] == "", "enable-v2",
		"keys written through the v2 API are in no backup, and etcd 3.6 does not start while any exist",
		"move the clients to the v3 API and delete the v2 keys; `etcdutl check v2store` finds what is left")
	warnIf(options["max-txn-ops"] == "0", "max-txn-ops",
		"etcd will refuse every transaction, and so locks and Kubernetes", "delete it, or use 128 or more")
	warnIf(options["max-concurrent-streams"] == "1", "max-concurrent-streams",
		"one watch would block every other request of its client", "delete it, or use 100 or more")

	hours, _ := options.number("auto-compaction-retention")
	warnIf(options["auto-compaction-mode"] != "revision" && hours > int64(math.MaxInt64/time.Hour),
		"auto-compaction-retention", "counts hours, and so many overflow in etcd, which may then keep no history",
		"to keep that many revisions, set auto-compaction-mode to revision")
	for _, name := range spellings("compaction-batch-limit") {
		limit, _ := options.number(name)
		warnIf(limit < 0, name, "with a negative limit no compaction ever finishes", "delete it, or use 1000")
	}
	for _, name := range spellings("memory-mlock") {
		warnIf(options[name] == "true", name,
			"etcd crashes once its database outgrows the container's limit on locked memory",
			"delete it; the members have no swap unless you add some")
	}
}
