// Package executor carries out a plan, and no step that the plan did not show. It decides
// nothing but whether it is still safe to go on, and it reaches the members only through [Cluster].
package executor

import (
	"context"
	"errors"
	"net/netip"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/planner"
)

// A Cluster is the members that a plan is for.
type Cluster interface {
	// Machine is that of a member which has a login.
	Machine(n *planner.Node) Machine
	Observe(ctx context.Context) *health.Report
	// AwaitLock takes the maintenance lock, for the restart of that member.
	AwaitLock(ctx context.Context, name string) error
	// TransferLeadership does nothing unless that member leads.
	TransferLeadership(ctx context.Context, report *health.Report, name string) error
	SetPeerURL(ctx context.Context, report *health.Report, name, url string) error
	// Record notes which cluster is the one to keep.
	Record(ctx context.Context, lineage member.Lineage)
	// Do carries out a step that neither restarts etcd nor has a rollback, once the run is ready for it.
	Do(ctx context.Context, step planner.Step, report *health.Report) error
}

// A Machine is one member's.
type Machine interface {
	// Refresh reads the machine's state and files into its node.
	Refresh(ctx context.Context) error
	// Install does all of an update but restart etcd. It fails if a unit of the user's does, or if nobody could log in any more.
	Install(ctx context.Context, u planner.Update) error
	// RollBack puts all that is pending back as it was. It stays pending.
	RollBack(ctx context.Context, changed member.ChangedFiles) error
	// Commit forgets what the pending files were.
	Commit(ctx context.Context) error
	// Restart starts etcd anew, on any new network settings among the files.
	Restart(ctx context.Context, changed member.ChangedFiles) error
	// Is looks once.
	Is(ctx context.Context, condition Condition) bool
	// Await gives up early if etcd keeps failing.
	Await(ctx context.Context, condition Condition) error
	Resolve(ctx context.Context, host string) ([]netip.Addr, error)
	WriteHosts(ctx context.Context, text string) error
	// DataSeries is the series of etcd that its data is in; zero if that is unknown.
	DataSeries(ctx context.Context) etcdconfig.Version
}

// A Condition is something that holds of a member, or is waited for.
type Condition int

// The conditions.
const (
	HasDisk Condition = iota
	Listens
	// Serves is with a quorum, as seen on the machine.
	Serves
	// Answers is with a quorum or as a learner, as seen by etcdgen.
	Answers
	Votes
	// IsSpare holds if the others are a quorum without it, as seen on their machines.
	IsSpare
	// IsConnected holds if it exchanges messages with each voter that serves, and not only with the leader.
	IsConnected
	HasNoWatches
	AgentAnswers
)

// ErrMayYetStart is in the error of a restart that systemd goes on trying, as on a machine that has no address yet.
var ErrMayYetStart = errors.New("etcd has not started")
