package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/clusterlock"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// patience is how long a suspicion must last. It lets a fault that passes do so, and one that spreads show.
const patience = 15 * time.Second

// repairIfCorrupt sets this member's data aside, if it has proof against it and the cluster can spare it. The
// member's own unit then joins again, as after `etcdgen member reset`. It returns why a suspect is not repaired.
//
// Two members never both get that far, since each needs all of the others to serve and to agree.
func (a *agent) repairIfCorrupt(ctx context.Context, self health.Answer, agents map[string]member.AgentNotes) error {
	s, err := suspect(ctx, self, agents)
	if s == nil {
		a.endSuspicion()
		return err
	}
	if a.suspectSince.IsZero() {
		a.suspectSince = time.Now()
		a.board.update(func(n *notes) { n.suspect = true })
	}
	if time.Since(a.suspectSince) < patience {
		return nil
	}
	v, _, err := a.surveyForRepair(ctx, s)
	if err != nil {
		return err
	}
	defer v.close()
	if !a.examine.isDue() {
		return a.examine.err
	}
	began := time.Now()
	evidence, err := a.prove(ctx, v, s)
	if err != nil {
		return a.examine.wait(hashPause(time.Since(began), v.Report), err)
	}
	// What keeps it now passes soon, unlike a lack of proof.
	return a.examine.wait(5*time.Since(began), withMachineLock(ctx, "repairing this member", func(r *root) error {
		return a.repair(ctx, r, s, v, evidence)
	}))
}

func (a *agent) endSuspicion() {
	a.suspectSince, a.examine = time.Time{}, pace{}
	a.board.update(func(n *notes) { n.suspect = false })
}

// surveyForRepair fails unless the cluster allows one now. Otherwise the caller closes the survey.
func (a *agent) surveyForRepair(ctx context.Context, s *suspicion) (*survey, clusterlock.State, error) {
	v, err := a.survey(ctx)
	if err != nil {
		return nil, clusterlock.State{}, err
	}
	a.learn(v.ClusterID, v.agents)
	lock, err := v.readLock(ctx)
	if err == nil {
		// The pause on this disk now follows the others' key, and this member's own may be wrong.
		v.agents[ownName()] = a.notes()
		err = v.checkRepair(s, lock.Maintenance, time.Now())
	}
	if err != nil {
		v.close()
		return nil, lock, err
	}
	return v, lock, nil
}

// witness is a voter other than this member. There is one in a cluster that passes [health.Report.CheckRepair].
func (v *survey) witness() health.Member {
	return v.Where(func(m health.Member) bool { return m.State == health.Voter && m.Name != v.self.Name })[0]
}

// readLock also finds out whether a member could join, and brings the pause on this disk up to date.
func (v *survey) readLock(ctx context.Context) (lock clusterlock.State, err error) {
	if err := v.CheckRepair(v.self.Name); err != nil {
		return lock, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if v.Auth, err = v.observer.AskAuth(ctx, v.Report); err != nil {
		return lock, fmt.Errorf("cannot tell whether etcd's authentication is on: %w", err)
	}
	client, err := v.observer.Client(v.witness().Target)
	if err != nil {
		return lock, err
	}
	switch lock, err = clusterlock.Read(ctx, client); {
	case err == nil:
		keepPause(ctx, client, v.ClusterID, lock)
	case !v.Alarmed(health.Corrupt):
		return lock, fmt.Errorf("cannot read the maintenance lock: %w", err)
	}
	return lock, nil
}

// checkRepair has every condition but the proof.
func (v *survey) checkRepair(s *suspicion, lock observed.Maintenance, now time.Time) error {
	if err := cmp.Or(v.CheckRepair(v.self.Name), v.checkNoPause()); err != nil {
		return err
	}
	switch holder := lock.Holder; {
	case lock.Pause != nil:
		return errors.New(lock.Pause.String())
	// Under an alarm a command's hold cannot expire. One that still runs has the machines' locks.
	case holder != nil && holder.MemberID != v.self.ID && (holder.Reason != observed.ForCommand || len(v.Alarms) == 0):
		return errors.New(holder.String())
	case s.serves() && v.self.State != health.Voter, !s.serves() && v.self.Answered:
		return errors.New("its etcd has just started or stopped")
	}
	for _, m := range v.Voters() {
		told, answered := v.agents[m.Name]
		switch {
		case !answered:
			return fmt.Errorf("the agent of %s does not answer, and may know of a pause or a repair", m.Name)
		case told.Busy != "":
			return errors.New(m.Name + " " + oneLine(told.Busy))
		}
		if err := health.CheckRepairInterval(told.LastRepair, now); err != nil {
			return errors.New(oneLine(err.Error()))
		}
	}
	if free, need := v.agents[v.self.Name].DiskFree, v.RoomToJoin(); free != nil && *free < need {
		return fmt.Errorf("its data disk needs %s of room for a new copy, and the agent deletes no data to make it", health.Size(need))
	}
	if len(v.Alarms) > 0 && v.agents[v.Leader].Permits != v.self.Name {
		return fmt.Errorf("an alarm is raised, and the agent of the leader %s has not let it go ahead", v.Leader)
	}
	return nil
}

// repair has the machine's lock. It looks once more, since the proof has taken time.
func (a *agent) repair(ctx context.Context, r *root, s *suspicion, proven *survey, evidence string) error {
	v, lock, err := a.surveyForRepair(ctx, s)
	if err != nil {
		return err
	}
	defer v.close()
	if !slices.EqualFunc(v.Voters(), proven.Voters(), func(x, y health.Member) bool { return x.ID == y.ID }) {
		return errors.New("the membership has just changed")
	}
	// Writes may have hidden from the proof that this member is ahead, and none can show it now.
	if s.serves() && len(v.Alarms) > 0 && len(proven.Alarms) == 0 {
		return errors.New("an alarm has just been raised")
	}
	if v.self.Leader {
		return a.stepDown(ctx, v)
	}
	client, err := v.observer.Client(v.witness().Target)
	if err != nil {
		return err
	}
	// The hold is void once this member has left, and until it votes again no other finds the cluster healthy.
	if len(v.Alarms) == 0 {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		// Before the hold, so that a refusal leaves none.
		if s.serves() {
			if err := a.checkNotAhead(ctx, v, client); err != nil {
				return err
			}
		}
		holder := observed.LockHolder{Name: v.self.Name, Reason: observed.ForRepair, MemberID: v.self.ID, BootID: a.bootID}
		if taken, err := lock.Take(ctx, client, holder, clientv3.NoLease); err != nil || !taken {
			return fmt.Errorf("cannot take the maintenance lock: %w", cmp.Or(err, errors.New("another has just taken it")))
		}
	}
	// An open connection would delay etcd's stop.
	v.observer.Disconnect(v.self.Target)
	proven.observer.Disconnect(v.self.Target)
	return a.setAside(ctx, r, newAction(member.Repaired, v.self.Name, evidence))
}

// stepDown comes before a leader's repair, since the leader is where a new member gets its copy.
func (a *agent) stepDown(ctx context.Context, v *survey) error {
	client, err := v.observer.Client(v.self.Target)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return a.transferLeadership(ctx, client, v.witness().Name, v.witness().ID)
}

// awaitEarlierRepair lets one end that outlasts the agent which began it, before its record is told or overwritten.
func (a *agent) awaitEarlierRepair(ctx context.Context) {
	a.mu.Lock()
	defer a.mu.Unlock()
	last := a.board.read().log.LastRepair
	if last.Error != member.Unfinished || last.By != ownName() {
		return
	}
	// The repair has the machine's lock until it ends.
	for time.Since(last.At).Abs() < rootTimeout && ctx.Err() == nil &&
		withMachineLock(ctx, "reading the outcome of a repair", func(*root) error { return nil }) != nil {
		time.Sleep(time.Second)
	}
	a.readActions()
}

func (a *agent) setAside(ctx context.Context, r *root, action member.AgentAction) error {
	a.journal.say("repairing this member: " + action.Evidence)
	log, begun := a.board.read().log, action
	begun.Error = member.Unfinished
	// The request runs to its end anyway, and only its reply tells what to record.
	aside, err := r.ask(context.WithoutCancel(ctx), "repair", log.With(begun).Text()+"\t"+log.With(action).Text())
	// A request that was refused has recorded nothing, and does not count as the day's repair.
	if stored, _ := readActionLog(); err == nil || stored.LastRepair.Is(action) {
		a.record(ctx, action, err)
	}
	if err != nil {
		return err
	}
	a.journal.say("its data is now in " + aside + ", and it joins again")
	a.endSuspicion()
	return nil
}
