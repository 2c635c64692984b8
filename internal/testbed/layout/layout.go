// Package layout names the paths, inside a testbed machine, at which the
// testbed and the machine's stand-in programs meet.
package layout

const (
	// State outlives the machine's disk.
	State = "/testbed"
	// Bin holds the stand-in programs.
	Bin = State + "/bin"
	// Hooks holds a test's own programs, which come before all others.
	Hooks = State + "/hooks"
	// Journal has one line an entry: the time, the unit, a colon and the text.
	Journal = State + "/journal"
	// JournalTime is the format of an entry's time, in UTC.
	JournalTime = "2006-01-02T15:04:05.000"
	// Registry has a folder of programs for each minor version of etcd.
	Registry = State + "/registry"
	// RegistryDown makes every pull fail while it exists.
	RegistryDown = State + "/registry-down"

	// SearchPath is the value of PATH.
	SearchPath = Hooks + ":" + Bin + ":/usr/local/bin:/usr/bin:/usr/sbin:/opt/bin"
)
