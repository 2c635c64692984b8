package agent

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
)

// A difference is what the leader's agent has last said of members whose hash differs.
type difference struct {
	names []string
	heard time.Time
	// agreed has each agent's last agreement before it. This one learns of none while its etcd is down.
	agreed []member.Agreement
}

// knownToDiffer lists the members of the last difference while it counts. Nobody finds it anew while another
// agent takes the comparisons over, so it counts until all agree, or until that one has had time to compare.
func (n notes) knownToDiffer() []string {
	last, now := n.lastDifference, n.log.Agreement
	isStillLast := func(then member.Agreement) bool {
		// Leaving a witness out raises the index too.
		return now.RaftIndex == then.RaftIndex || now.Hash == then.Hash && len(now.Voters) < len(then.Voters)
	}
	if time.Since(last.heard) >= hashTimeout || !slices.ContainsFunc(last.agreed, isStillLast) {
		return nil
	}
	return last.names
}

// hearDifferences comes after [agent.learn].
func (a *agent) hearDifferences(agents map[string]member.AgentNotes) {
	agreed := []member.Agreement{a.board.read().log.Agreement}
	for _, told := range agents {
		agreed = append(agreed, told.Agreement)
	}
	for _, told := range agents {
		names := told.Differing
		// Only once after a start, or the agents would keep reminding each other.
		if len(names) == 0 && a.board.read().lastDifference.heard.IsZero() {
			names = told.KnownToDiffer
		}
		if len(names) > 0 {
			a.heardOfDifference = true
			a.board.update(func(n *notes) { n.lastDifference = difference{names, time.Now(), agreed} })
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
