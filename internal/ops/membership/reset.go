package membership

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// A Reset is a checked plan to have members join the recorded cluster without their data.
type Reset struct {
	fleet   *fleet.Fleet
	targets []*fleet.Machine
	// foreign are the other members of other clusters. A member joins the first cluster
	// that accepts it, so they are stopped first.
	foreign []*fleet.Machine
	discard bool
	report  *health.Report
}

// PrepareReset finds the members' machines, and fails if they may not be reset. It changes nothing.
func PrepareReset(ctx context.Context, f *fleet.Fleet, names []string, discard bool) (*Reset, error) {
	r := &Reset{fleet: f, discard: discard}
	for _, name := range names {
		m, err := machineOf(f, name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(r.targets, m) {
			r.targets = append(r.targets, m)
		}
	}
	if err := f.Progress.WaitAtMost(ctx, fleet.SettleTime/3, func() error { return r.observe(ctx) }); err != nil {
		return nil, err
	}
	if warning := r.report.StaleLock; warning != "" {
		f.Progress.Logf("warning: %s", warning)
	}
	for _, m := range f.Machines.Reached() {
		if r.report.Member(m.Name).Foreign && !slices.Contains(r.targets, m) && (m.State.Active || m.State.Hold == "") {
			r.foreign = append(r.foreign, m)
		}
	}
	for _, m := range r.targets {
		if err := r.checkRoom(ctx, m); err != nil {
			return nil, m.Wrap(err)
		}
	}
	return r, nil
}

// Names lists the members that are to be reset.
func (r *Reset) Names() (names []string) {
	for _, m := range r.targets {
		names = append(names, m.Name)
	}
	return names
}

// observe looks at the cluster afresh, and fails unless it allows the reset.
func (r *Reset) observe(ctx context.Context) error {
	r.report = r.fleet.Etcd.Observe(ctx)
	for _, m := range r.targets {
		if m.State.Hold.IsRestore() && !r.report.Quorum {
			return m.Wrap(problem.New("is held by a restore that has not finished",
				seeStatus(r.report)))
		}
	}
	return r.report.CheckReset(r.Names()...)
}

func (r *Reset) checkRoom(ctx context.Context, m *fleet.Machine) error {
	space, err := m.Session.Space(ctx)
	if err != nil || space == nil {
		return err
	}
	room, hint := space.Free, r.noRoomHint(m)
	if r.discard {
		room, hint = space.Free+space.Data, "free space in "+member.DataDir
	}
	if need := r.report.RoomToJoin(); room < need {
		return problem.New(fmt.Sprintf("has %s of room on its data disk, and needs %s to join again; nothing was changed",
			health.Size(room), health.Size(need)), hint)
	}
	return nil
}

func (r *Reset) noRoomHint(m *fleet.Machine) string {
	return "free space in " + member.DataDir + ", or delete the member's data with " +
		r.report.Hint("member reset", m.Name, "--discard-data")
}

// Question asks for consent to all that the reset does.
func (r *Reset) Question() string {
	names := strings.Join(r.Names(), " and ")
	question := fmt.Sprintf("Set the data of %s aside, and have it join %s again?", names, r.fleet.Cluster.Name)
	if r.discard {
		question = fmt.Sprintf("Delete the data of %s, and have it join %s again?", names, r.fleet.Cluster.Name)
	}
	return strings.Join(append(r.consequences(), question), "\n")
}

func (r *Reset) consequences() (lines []string) {
	for _, m := range r.targets {
		if seen := r.report.Member(m.Name); seen.Foreign {
			lines = append(lines, fmt.Sprintf(
				"%s leaves the cluster %s, whose writes the recorded cluster %s does not have.",
				m.Name, seen.ClusterID, r.report.ClusterID))
		} else if seen.Stopped != nil {
			lines = append(lines, fmt.Sprintf("%s %s. This starts it again.", m.Name, seen.Stopped))
		}
	}
	for _, m := range r.foreign {
		lines = append(lines, fmt.Sprintf("%s is in another cluster, and is stopped and held until %s.",
			m.Name, r.report.Hint("member reset", m.Name)))
	}
	return lines
}

// Run resets the members, and waits until they vote. Each step on a machine is one
// request, which the machine finishes even if etcdgen is killed.
func (r *Reset) Run(ctx context.Context) error {
	f := r.fleet
	if err := f.Etcd.AwaitLockToEvict(ctx, r.Names()...); err != nil {
		return err
	}
	if err := r.record(ctx); err != nil {
		return err
	}
	if err := shareRevocations(ctx, f, r.targets...); err != nil {
		return err
	}
	if err := r.stopOtherClusters(ctx); err != nil {
		return err
	}
	if err := r.prepareLeader(ctx); err != nil {
		return err
	}
	for _, m := range r.targets {
		if err := r.rejoin(ctx, m); err != nil {
			return m.Wrap(err)
		}
	}
	for _, m := range r.targets {
		f.Progress.Logf("%s: waiting for it to join", m.Name)
		if err := r.waitUntilVoter(ctx, m); err != nil {
			return m.Wrap(err)
		}
	}
	return errors.Join(f.Etcd.DisarmOrphans(ctx), checkRevocations(ctx, f, r.report, r.targets...))
}

// lineage is the record of the cluster to keep. Where there was none, that is the only cluster.
func (r *Reset) lineage() member.Lineage {
	if r.report.Recorded.ID != 0 {
		return r.report.Recorded
	}
	return member.Lineage{ID: r.report.ClusterID}
}

// record comes first, so that the decision outlasts a run that is cut off. It also
// finds a disk that takes no writes, before anything is stopped.
func (r *Reset) record(ctx context.Context) error {
	for _, m := range r.targets {
		record := m.State.Record
		record.Cluster = r.lineage()
		if err := m.Session.WriteRecord(ctx, record); err != nil && !r.discard {
			return m.Wrap(problem.New(err.Error()+"; its data was not touched", r.noRoomHint(m)))
		}
	}
	if err := r.fleet.RecordCluster(ctx, r.lineage()); err != nil {
		r.fleet.Progress.Logf("warning: cannot record the cluster: %s", problem.OneLine(err))
	}
	return nil
}

func (r *Reset) stopOtherClusters(ctx context.Context) error {
	if !r.report.Split {
		return nil
	}
	f := r.fleet
	for _, line := range r.consequences() {
		f.Progress.Logf("%s", line)
	}
	// The foreign targets stop too, so that what still serves afterwards is out of reach.
	stopping := slices.Concat(r.foreign, slices.DeleteFunc(slices.Clone(r.targets), func(m *fleet.Machine) bool {
		return !r.report.Member(m.Name).Foreign
	}))
	for _, m := range stopping {
		f.Etcd.Disconnect(m.Name)
	}
	err := fleet.Each(stopping, func(m *fleet.Machine) error { return retire(ctx, f.Progress, m, member.HeldAsForeign) })
	if err == nil && f.Etcd.Observe(ctx).OtherServes() {
		return problem.New("another cluster still serves from machines that etcdgen has no login on, and could be joined",
			"stop etcd on those machines, then run "+r.report.Hint("member reset", r.Names()...)+" again")
	}
	return err
}

// prepareLeader checks the quorum once more, and moves the leadership to a member
// that stays and has the right data: the leader is where a new member gets its copy.
func (r *Reset) prepareLeader(ctx context.Context) error {
	etcd := r.fleet.Etcd
	// Hashes that cannot be compared must not keep a corrupt member from being replaced.
	differing, _ := etcd.CompareHashes(ctx, r.report)
	if len(differing) == len(r.report.Serving()) {
		differing = nil
	}
	for _, name := range r.Names() {
		if r.report.Member(name).State == health.Voter && len(differing) > 0 && !slices.Contains(differing, name) {
			return problem.New(fmt.Sprintf("%s has the same data as most members, and %s has not", name, differing[0]),
				"run "+r.report.Hint("member reset", differing[0])+" first, unless "+r.report.Hint("status")+" doubts the majority")
		}
	}
	unfit := slices.Concat(r.Names(), differing)
	return r.fleet.Progress.WaitAtMost(ctx, fleet.SettleTime, func() error {
		if err := r.observe(ctx); err != nil || !slices.Contains(unfit, r.report.Leader) {
			return err
		}
		return etcd.TransferLeadership(ctx, r.report, r.report.Leader, unfit...)
	})
}

func (r *Reset) rejoin(ctx context.Context, m *fleet.Machine) error {
	f := r.fleet
	f.Etcd.Disconnect(m.Name)
	aside, err := m.Session.Rejoin(ctx, r.discard)
	switch {
	case err != nil && r.report.Member(m.Name).State == health.Voter:
		return errors.Join(err, f.Etcd.WaitUntilServing(ctx, m))
	case err != nil:
		return err
	case r.discard:
		f.Progress.Logf("%s: its data is deleted", m.Name)
	case aside != "":
		f.Progress.Logf("%s: its data is now in %s", m.Name, aside)
	}
	// On a disk that was full, there may be room for the record only now.
	if err := m.RecordCluster(ctx, r.lineage()); err != nil {
		f.Progress.Logf("warning: cannot record the cluster on %s: %s", m.Name, problem.OneLine(err))
	}
	return nil
}

// waitUntilVoter waits until the member votes in the recorded cluster, and not in just any.
func (r *Reset) waitUntilVoter(ctx context.Context, m *fleet.Machine) error {
	f, began := r.fleet, time.Now()
	return fleet.WaitForMember(ctx, f.Progress, m, func() error {
		answer := f.Etcd.Ask(ctx, m.Name)
		_, down := answer.Fault()
		switch {
		case answer.Status != nil && answer.ClusterID() != r.report.ClusterID:
			return fleet.Permanent(problem.New("has joined another cluster than the recorded one",
				seeStatus(r.report)))
		case down && !m.State.HasData && time.Since(began) > 2*fleet.SettleTime:
			began = time.Now()
			if err := r.checkOtherVoters(ctx); err != nil {
				return fleet.Permanent(err)
			}
		}
		return answer.CheckVotes()
	})
}

// checkOtherVoters fails if a voter is down that is not being reset: etcd may add no member then.
func (r *Reset) checkOtherVoters(ctx context.Context) error {
	for _, down := range r.fleet.Etcd.Observe(ctx).VotersDown() {
		if !slices.Contains(r.Names(), down.Name) {
			return problem.New("has not joined while the voter "+down.Name+" is down, and goes on trying",
				"run "+r.report.Hint("status")+" for the remedy")
		}
	}
	return nil
}
