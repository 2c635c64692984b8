package agent

import (
	"context"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// healing is what one round of it leaves to the next. An agent that is started anew only loses time without it.
type healing struct {
	refresh, defragFull, compare, hash, examine, tidy pace
	// defragmented has what each member used after this agent has defragmented it, under the present alarm.
	defragmented map[member.ID]int64
	// compacted has how many entries the first of them had removed by then.
	compacted map[member.ID]int64
	// The leader's agent compares at once when the CORRUPT alarm or the listed voters change.
	wasCorrupt bool
	listed     []member.ID
	idle       idleness
	// heardOfDifference lasts until this agent has compared, so that a new leader takes up what the last has found.
	heardOfDifference bool
	// suspectSince is zero unless something points to this member's data.
	suspectSince time.Time
}

// A pace holds off work that costs etcd something, and has why it last came to nothing.
type pace struct {
	next time.Time
	err  error
}

func (p *pace) isDue() bool { return !time.Now().Before(p.next) }

func (p *pace) wait(pause time.Duration, err error) error {
	p.next, p.err = time.Now().Add(pause), err
	return err
}

func hasAlarm(self health.Answer, kind string) bool {
	return slices.ContainsFunc(self.Alarms(), func(alarm observed.Alarm) bool { return alarm.Kind == kind })
}

func isLeader(self health.Answer) bool { return self.Quorate && self.Status.Leader == self.MemberID() }

// heal is the work that goes on under an alarm, and while this member's etcd is down. The
// maintenance lock cannot be written under an alarm, so the leader's agent alone directs then.
func (a *agent) heal(ctx context.Context, self health.Answer) {
	leads := isLeader(self)
	var noRoom error
	if a.settings.Defrag && leads && hasAlarm(self, health.NoSpace) {
		noRoom = a.makeRoom(ctx)
	}
	// At once, since the next round may find a new alarm.
	if noRoom == nil {
		a.defragmented, a.compacted, a.refresh, a.defragFull = nil, nil, pace{}, pace{}
	}
	a.journal.waiting(member.WaitsForSpace, noRoom)

	// With repair off too, since status needs the agreements to tell which members have the right data.
	agents := a.askAgents(ctx)
	a.learn(self.ClusterID(), agents)
	a.hearDifferences(agents)
	var stillRaised error
	if leads {
		stillRaised = a.direct(ctx, self, agents)
		agents[self.Member] = a.notes()
	} else {
		a.compare = pace{}
		a.board.update(func(n *notes) { n.differing, n.permits = nil, "" })
	}
	if a.settings.Repair {
		a.journal.waiting(member.WaitsToDisarm, stillRaised)
		a.journal.waiting(member.WaitsToRepair, a.repairIfCorrupt(ctx, self, agents))
	}
}
