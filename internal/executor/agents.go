package executor

import (
	"context"
	"errors"
	"fmt"

	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/planner"
)

// installAgents replaces running agents one at a time, so that a program which does not run
// ends only one of them. The other members have none to lose, and get theirs at once.
func (e *executor) installAgents(ctx context.Context, step planner.Step) error {
	e.awaitSecondMember(ctx)
	const outcome = "its agent runs"
	install := func(n *planner.Node) error {
		if err := e.waitForDisk(ctx, n); err != nil {
			return err
		}
		if err := e.cluster.Do(ctx, planner.Step{Kind: step.Kind, Members: []string{n.Name}}, e.report); err != nil {
			return err
		}
		return e.machine(n).Await(ctx, AgentAnswers)
	}
	running := e.membersOf(step).Where(func(n *planner.Node) bool { return n.State.Agent.Running })
	err := e.atOnce(e.membersOf(step).Where(func(n *planner.Node) bool { return !n.State.Agent.Running }), outcome, install)
	if err == nil {
		err = e.inTurn(running, outcome, install)
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	// etcd does not depend on the agent, so the other steps need not wait for it.
	e.miss(err)
	e.lacksAgents = true
	return nil
}

// awaitSecondMember is for work that would slow a founding down. After that it costs nothing,
// since etcd adds a third member only once the second has been connected for five seconds.
func (e *executor) awaitSecondMember(ctx context.Context) {
	if len(e.started) < 3 || e.report.Quorum || !e.expectsQuorum() {
		return
	}
	// A member that does not join is reported when all are waited for.
	_ = e.progress.WaitAtMost(ctx, fleet.SettleTime, func() error {
		for _, n := range e.started {
			if n != e.nodes[0] && e.machine(n).Is(ctx, Listens) {
				return nil
			}
		}
		return errors.New("none has joined")
	})
}

func (e *executor) switchToLock(ctx context.Context, step planner.Step) error {
	if e.lacksAgents {
		return nil // the members keep their weekly windows
	}
	return e.atOnce(e.membersOf(step), "reboots for updates under the maintenance lock", func(n *planner.Node) error {
		if err := e.machine(n).Await(ctx, AgentAnswers); err != nil {
			return fmt.Errorf("keeps its weekly window: %w", err)
		}
		file, _ := n.LockFile()
		return errors.Join(e.writeAlone(ctx, n, file), e.machine(n).Refresh(ctx))
	})
}
