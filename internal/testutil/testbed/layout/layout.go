// Package layout names the paths, inside a testbed machine, at which the
// testbed and the machine's fake programs meet.
package layout

const (
	// State outlives the machine's disk.
	State = "/testbed"
	// Bin holds the fake programs.
	Bin = State + "/bin"
	// Etcdgen is the program under test, relative to Bin. A fake has its name there.
	Etcdgen = "real/etcdgen"
	// Hooks holds a test's own programs, which come before all others.
	Hooks = State + "/hooks"
	// Journal has one line an entry: the time, the unit, a colon and the text.
	Journal = State + "/journal"
	// JournalTime is the format of an entry's time, in UTC.
	JournalTime = "2006-01-02T15:04:05.000"
	// Registry has a directory of programs for each minor version of etcd.
	Registry = State + "/registry"
	// RegistryDown makes every pull fail while it exists.
	RegistryDown = State + "/registry-down"
	// Shipped has a link to each program that the machine's operating system ships.
	Shipped = State + "/shipped"
	// NotFound has a line for each time that one of etcdgen's scripts or units did not find a program.
	NotFound = State + "/not-found"

	// RestrictedPath is the value of PATH for etcdgen's scripts and units on a member.
	RestrictedPath = Hooks + ":" + Shipped + ":/usr/local/bin:/opt/bin"
	// Restricted is a variable that etcdgen and all that it starts have, also through ssh and sudo.
	Restricted = "TESTBED_RESTRICTED"
	// SearchPath is the value of PATH for everything else.
	SearchPath = Hooks + ":" + Bin + ":/usr/local/bin:/usr/bin:/usr/sbin:/opt/bin"
)
