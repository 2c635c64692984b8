package member

import "strings"

// A Hold is the reason why etcd may not start on a machine, or empty if it may.
// The member prints it whenever it is told to start.
type Hold string

// The reasons.
const (
	// HeldForRestore is that of a member that a restore has stopped, and whose data is in place.
	HeldForRestore Hold = restorePrefix + "; if it was cut off, run etcdgen restore again, with --cancel to undo it"
	// HeldForRestoredData takes its place before the data is moved. From then on there is no way back.
	HeldForRestoredData Hold = restorePrefix + " and has moved the data; if it was cut off, run etcdgen restore --resume"

	HeldForReset  Hold = "held: a reset is under way; if it was cut off, run etcdgen member reset again"
	HeldAsRemoved Hold = "held: this member was removed; to bring it back, run etcdgen member reset"
	// HeldWithoutReason stands for an empty hold file, which release 1 could leave on a full disk.
	HeldWithoutReason Hold = "held: the hold file gives no reason"
)

// restorePrefix begins the hold of every restore, release 1's included.
const restorePrefix = "held: a restore is under way"

// IsRestore reports whether a restore placed the hold.
func (h Hold) IsRestore() bool { return strings.HasPrefix(string(h), restorePrefix) }
