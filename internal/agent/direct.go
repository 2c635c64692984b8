package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
)

const hashTimeout = 5 * time.Minute

// longestPause keeps a comparison that has timed out from putting off the next for a day or a week.
const longestPause = time.Hour

// hashPause keeps comparisons, which hold up a member's writes, to a small share of its time.
func hashPause(took time.Duration, report *health.Report) time.Duration {
	const shortest, longest = 15 * time.Second, time.Minute
	switch {
	case len(report.Alarms) > 0:
		return max(interval, 5*took)
	case report.IsLarge():
		return min(max(shortest, 200*took), longestPause)
	}
	return min(max(shortest, 200*took), longest)
}

// sparingPause follows a comparison with repair off, where it only serves the record.
func sparingPause(took time.Duration) time.Duration { return min(2000*took, longestPause) }

// idlePeriod is as long as etcd waits between compactions by default.
const idlePeriod = time.Hour

// An idleness is a time without writes.
type idleness struct {
	revision int64
	since    time.Time
}

// hasLasted is true once for each [idlePeriod] in which the revision has stayed the same.
func (i *idleness) hasLasted(revision int64, now time.Time) bool {
	same := revision == i.revision && !i.since.IsZero()
	if same && now.Sub(i.since) < idlePeriod {
		return false
	}
	*i = idleness{revision, now}
	return same
}

// direct is the leader's agent's part in repairs. It finds the members whose data differs, lets one
// suspect go ahead under an alarm, and clears CORRUPT once all agree. It returns why that alarm stays.
// With repair off it only compares.
func (a *agent) direct(ctx context.Context, self health.Answer, agents map[string]member.AgentNotes) error {
	permits := ""
	for _, name := range slices.Sorted(maps.Keys(agents)) {
		// A command may hold this machine's lock, and have no login on the suspect's.
		if a.settings.Repair && agents[name].Suspect && len(self.Alarms()) > 0 &&
			withMachineLock(ctx, "directing a repair", func(*root) error { return nil }) == nil {
			permits = name
			break
		}
	}
	a.board.update(func(n *notes) { n.permits = permits })

	isCorrupt := hasAlarm(self, health.Corrupt)
	if isCorrupt != a.wasCorrupt || !slices.Equal(a.listed, listedVoters(self)) {
		a.compare, a.wasCorrupt, a.listed = pace{}, isCorrupt, listedVoters(self)
		a.board.update(func(n *notes) { n.differing = nil })
	}
	if a.compare.isDue() {
		a.compareAll(ctx, self)
	}
	if isCorrupt {
		return a.compare.err
	}
	return nil
}

// listedVoters is sorted.
func listedVoters(self health.Answer) (ids []member.ID) {
	for _, peer := range self.Members {
		if !peer.IsLearner {
			ids = append(ids, peer.ID)
		}
	}
	return slices.Sorted(slices.Values(ids))
}

func (a *agent) compareAll(ctx context.Context, self health.Answer) {
	v, err := a.survey(ctx)
	if err != nil {
		_ = a.compare.wait(interval, err)
		return
	}
	defer v.close()
	began := time.Now()
	err = cmp.Or(a.compareServing(ctx, v, self), v.checkNoPause())
	pause := hashPause(time.Since(began), v.Report)
	if err == nil && a.settings.Repair && v.Alarmed(health.Corrupt) {
		err = a.disarm(ctx, v, health.Corrupt, fmt.Sprintf("all %d voters have the same hash", len(v.Voters())))
	}
	_ = a.compare.wait(pause, err)
}

// compareServing succeeds if every voter serves and all agree, or if it has no reason to ask.
func (a *agent) compareServing(ctx context.Context, v *survey, self health.Answer) error {
	if err := cmp.Or(health.Summary(v.CheckOneCluster()), v.CheckOneRelease()); err != nil {
		return err
	}
	if len(v.Voters()) == 1 {
		return errors.New("there is no other voter to compare its data with")
	}
	snapshots, err := a.noteSnapshots(ctx, v)
	if err != nil {
		return err
	}
	agreement := member.Agreement{Cluster: v.ClusterID, RaftIndex: self.Status.RaftIndex, Snapshots: snapshots}
	for _, m := range v.Voters() {
		agreement.Voters = append(agreement.Voters, m.ID)
	}
	slices.Sort(agreement.Voters)
	last := a.board.read().log.Agreement
	isNew := func(id member.ID) bool { return last.Cluster != v.ClusterID || !slices.Contains(last.Voters, id) }
	hasNewVoter := len(v.VotersDown()) == 0 && slices.ContainsFunc(agreement.Voters, isNew)
	if !a.wantsHashes(v.Report, hasNewVoter, v.self.Revision) {
		return nil
	}
	began := time.Now()
	defer func() { _ = a.hash.wait(sparingPause(time.Since(began)), nil) }()
	ctx, cancel := context.WithTimeout(ctx, hashTimeout)
	defer cancel()
	found, err := v.observer.AgreeOnHash(ctx, v.Report)
	if err != nil {
		return err
	}
	a.heardOfDifference = false
	a.board.update(func(n *notes) { n.differing = found.Differing })
	if len(found.Differing) > 0 {
		if err := a.noteChanges(ctx, v, found.Differing, found.Behind...); err != nil {
			return err
		}
	}
	if err := v.CheckAgreement(found.Differing); err != nil {
		return health.Summary(err)
	}
	// Leaving a voter out has raised the last one's index, which an idle cluster does not pass.
	if agreement.Hash = found.Hash; hasNewVoter && last.Cluster == v.ClusterID {
		agreement.RaftIndex = max(agreement.RaftIndex, last.RaftIndex+1)
	}
	a.noteAgreement(agreement)
	return nil
}

// wantsHashes weighs a comparison against the writes that wait for it.
func (a *agent) wantsHashes(report *health.Report, hasNewVoter bool, revision int64) bool {
	differs := len(a.board.read().differing) > 0
	if !a.settings.Repair {
		return !report.IsLarge() && (a.hash.isDue() || (hasNewVoter || a.heardOfDifference) && !differs)
	}
	// A large database is left to etcd's own check after each compaction, but there is none without writes.
	isIdle := a.idle.hasLasted(revision, time.Now())
	return !report.IsLarge() || report.Alarmed(health.Corrupt) || hasNewVoter || differs || a.heardOfDifference || isIdle
}
