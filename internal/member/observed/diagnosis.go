package observed

import "github.com/etcdgen/etcdgen/internal/member"

// A Diagnosis is what a machine shows of why its etcd does not serve.
type Diagnosis struct {
	// Failure is how etcd last failed, unless it has got further since, and Cause is what it logged.
	Failure Failure
	Cause   string
	// Complaint is the latest error or plain line in its journal, whether or not etcd has failed of it.
	Complaint string
	// CommitIndex and Peers are those of an etcd that has had no quorum since it started.
	CommitIndex uint64
	Peers       []Peer
	// Space is nil if it could not be measured.
	Space     *Space
	Leftovers []member.Leftover
}

// A Failure is a kind of reason why etcd does not start.
type Failure int

// The failures.
const (
	NoFailure Failure = iota
	// Waiting is the member script's, before it starts etcd.
	Waiting
	// WaitingForApply is a wait for what only apply brings.
	WaitingForApply
	DiskFull
	CorruptDatabase
	CorruptLog
	// HashMismatch is etcd's check at its start. That fails if any one peer's hash
	// differs, so it does not tell which of the two is corrupt.
	HashMismatch
	// Panic is a crash of unknown cause that a wrong setting would not explain.
	Panic
	// Crash is any other.
	Crash
)

// Space is that of the data disk, in bytes.
type Space struct {
	Free int64
	// Data is what etcd's data takes, and Unpacked what an unfinished restore has left, which the next removes.
	Data, Unpacked int64
}
