package agent

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
)

// A difference is what the leader's agent has last said of members whose hash differs.
type difference struct {
	names []string
	heard time.Time
	// agreed is the raft index of the last agreement before it.
	agreed uint64
}

func (a *agent) hearDifferences(agents map[string]member.AgentNotes) {
	for _, told := range agents {
		if len(told.Differing) > 0 {
			a.heardOfDifference = true
			a.lastDifference = difference{told.Differing, time.Now(), a.board.read().log.Agreement.RaftIndex}
		}
	}
}

// checkNoDifference asks all agents, since only the leader's compares the hashes. Nobody tells of a difference
// while another agent takes that over, so it counts until all agree, or until that one has had time to compare.
func (a *agent) checkNoDifference(ctx context.Context) error {
	a.hearDifferences(a.askAgents(ctx))
	last := a.lastDifference
	if time.Since(last.heard) >= hashTimeout || a.board.read().log.Agreement.RaftIndex != last.agreed {
		return nil
	}
	return errors.New(oneLine("the data of " + strings.Join(last.names, " and ") + " differs from that of the other members"))
}
