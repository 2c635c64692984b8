package etcdconfig

import (
	"math"
	"slices"
	"time"
)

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
