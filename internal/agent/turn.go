package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// abandonAfter is how long after its last consent a reboot counts as called off. Zincati
// either reboots at once, or asks again within six minutes.
const abandonAfter = 20 * time.Minute

// takeTurn gets the lock, if the cluster can do without this member, and hands the leadership over.
func (a *agent) takeTurn(ctx context.Context, s *session, reason observed.LockReason) error {
	ctx, cancel := context.WithTimeout(ctx, 3*requestTimeout)
	defer cancel()
	heldBefore := s.holds(reason)
	switch paused := s.checkNoPause(); {
	case paused != nil:
		return paused
	case s.lock.Holder != nil && !heldBefore:
		return errors.New(s.lock.Holder.String())
	case heldBefore:
		return a.stepBack(ctx, s)
	}
	// Before the lock too, so that an unhealthy cluster is not written to at each attempt.
	if _, err := a.observeHealthy(ctx, s); err != nil {
		return err
	}
	holder := observed.LockHolder{Name: s.self.Member, Reason: reason, MemberID: s.self.MemberID(), BootID: a.bootID}
	if taken, err := s.lock.Take(ctx, s.client, holder, clientv3.NoLease); err != nil {
		return fmt.Errorf("cannot take the maintenance lock: %w", err)
	} else if !taken {
		return errors.New("another has just taken the maintenance lock")
	}
	if err := a.stepBack(ctx, s); err != nil {
		// Should this fail, the next round does it.
		a.calledOff = true
		return errors.Join(err, s.lock.Release(ctx, s.client))
	}
	return nil
}

// stepBack is for the holder of the lock: only what it sees now cannot be undone by another.
func (a *agent) stepBack(ctx context.Context, s *session) error {
	answers, err := a.observeHealthy(ctx, s)
	if err != nil {
		return err
	}
	self, others := answers[0].Status, answers[1:]
	if self.Leader != self.MemberID || len(others) == 0 {
		return nil
	}
	next := slices.MaxFunc(others, func(x, y health.Answer) int {
		return cmp.Compare(x.Status.RaftAppliedIndex, y.Status.RaftAppliedIndex)
	})
	return a.transferLeadership(ctx, s.client, next.Member, next.MemberID())
}

func (a *agent) transferLeadership(ctx context.Context, own *clientv3.Client, name string, id health.ID) error {
	if _, err := own.MoveLeader(ctx, uint64(id)); err != nil {
		return fmt.Errorf("cannot transfer leadership to %s: %w", name, err)
	}
	a.journal.say("transferred leadership to " + name)
	return nil
}

// observeHealthy asks every member that the cluster lists. This one's answer is first.
func (a *agent) observeHealthy(ctx context.Context, s *session) ([]health.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answers := s.observer.Observe(ctx, []health.Endpoint{s.self.Endpoint})
	return answers, checkHealthy(a.settings.Members, answers)
}

// checkHealthy fails unless the cluster has the expected members, and all of its members vote and have caught up.
func checkHealthy(expected []string, answers []health.Answer) error {
	self := answers[0]
	if fault, found := self.Fault(); found {
		return errors.New("this member: " + fault.Cause)
	}
	if alarms := self.Alarms(); len(alarms) > 0 {
		return fmt.Errorf("the alarm %s is raised", alarms[0].Kind)
	}
	for _, name := range expected {
		if !slices.ContainsFunc(self.Members, func(m *observed.Peer) bool { return m.Name == name }) {
			return errors.New(name + " has not joined; if it has left the cluster file, run `etcdgen apply`")
		}
	}
	for _, m := range self.Members {
		name := cmp.Or(m.Name, "a new member")
		// By ID, since a name may lead to another machine.
		isServing := func(answer health.Answer) bool {
			return answer.MemberID() == m.ID && answer.ClusterID() == self.ClusterID() && answer.Quorate
		}
		switch {
		case m.IsLearner:
			return errors.New(name + " is still a learner")
		case slices.ContainsFunc(answers, isServing):
		case self.StopOf(m.ID) != nil:
			return errors.New(name + " " + self.StopOf(m.ID).String())
		default:
			return errors.New(name + " does not serve")
		}
	}
	if len(answers) != len(self.Members) {
		return errors.New("the membership has just changed")
	}
	return nil
}

// releaseIfDone is called only while this member votes and has caught up.
func (a *agent) releaseIfDone(ctx context.Context, s *session) error {
	var outcome string
	switch {
	case s.holds(observed.ForDefrag):
		outcome = "it serves again"
	case s.holds(observed.ForRepair):
		outcome = "no repair is under way"
	case !s.holds(observed.ForReboot):
		return nil
	case s.lock.Holder.BootID != a.bootID:
		outcome = "it has rebooted and caught up"
	case a.calledOff || time.Since(a.lastConsent) > abandonAfter:
		outcome = "no reboot is under way"
	default:
		return nil
	}
	if err := s.lock.Release(ctx, s.client); err != nil {
		return fmt.Errorf("cannot release the maintenance lock: %w", err)
	}
	a.journal.say("released the maintenance lock: " + outcome)
	return nil
}
