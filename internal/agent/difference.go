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

// knownToDiffer lists the members of the last difference while it counts. Nobody finds it anew while another
// agent takes the comparisons over, so it counts until all agree, or until that one has had time to compare.
func (n notes) knownToDiffer() []string {
	last := n.lastDifference
	if time.Since(last.heard) >= hashTimeout || n.log.Agreement.RaftIndex != last.agreed {
		return nil
	}
	return last.names
}

// hearDifferences comes after [agent.learn].
func (a *agent) hearDifferences(agents map[string]member.AgentNotes) {
	for _, told := range agents {
		names := told.Differing
		// Only once after a start, or the agents would keep reminding each other.
		if len(names) == 0 && a.board.read().lastDifference.heard.IsZero() {
			names = told.KnownToDiffer
		}
		if len(names) > 0 {
			a.heardOfDifference = true
			a.board.update(func(n *notes) { n.lastDifference = difference{names, time.Now(), n.log.Agreement.RaftIndex} })
		}
	}
}

// checkNoDifference asks all agents, since only the leader's compares the hashes.
func (a *agent) checkNoDifference(ctx context.Context, cluster member.ID) error {
	agents := a.askAgents(ctx)
	a.learn(cluster, agents)
	a.hearDifferences(agents)
	names := a.board.read().knownToDiffer()
	if len(names) == 0 {
		return nil
	}
	return errors.New(oneLine("the data of " + strings.Join(names, " and ") + " differs from that of the other members"))
}
