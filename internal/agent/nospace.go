package agent

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
)

// fullBackoff follows a failed defragmentation while the cluster takes no writes.
const fullBackoff = 5 * time.Minute

// makeRoom is the leader's agent's work under NOSPACE. It looks at the cluster anew before each step.
func (a *agent) makeRoom(ctx context.Context) error {
	if !a.defragFull.isDue() {
		return a.defragFull.err
	}
	for {
		v, err := a.survey(ctx)
		if err != nil {
			return err
		}
		goesOn, err := a.stepToRoom(ctx, v)
		if v.close(); !goesOn || err != nil {
			return err
		}
	}
}

func (a *agent) stepToRoom(ctx context.Context, v *survey) (goesOn bool, err error) {
	if !v.self.Leader || !v.Alarmed(health.NoSpace) {
		return false, nil
	}
	if err := errors.Join(v.checkNoPause(), health.Summary(v.CheckOneCluster()), health.Summary(v.CheckDefrag())); err != nil {
		return false, err
	}
	first, compacted := v.firstToDefragment(ctx)
	due, err := planRoom(v.Report, a.defragmented)
	if err != nil {
		if !mayHaveGaps(first, compacted, a.compacted) {
			a.refreshSizes(ctx, v)
			return false, err
		}
		due = []health.Member{first}
	}
	if len(due) == 0 {
		return false, a.disarm(ctx, v, health.NoSpace, "every member that serves has room below its quota")
	}
	// All before the first, so that no member is stopped for nothing.
	for _, m := range due {
		told, answered := v.agents[m.Name]
		if !answered {
			return false, fmt.Errorf("the agent of %s does not answer, so its free disk space is not known", m.Name)
		}
		if err := checkDefrag(m, told); err != nil {
			// A compaction may have made the copy small enough.
			if lacksRoomForCopy(m, told) {
				a.refreshSizes(ctx, v)
			}
			return false, err
		}
	}
	err = a.unlessPaused(ctx, "defragmenting "+due[0].Name, func(*root) error { return a.defragmentFull(ctx, v, due[0]) })
	if err == nil && due[0].ID == first.ID {
		if a.compacted == nil {
			a.compacted = map[member.ID]int64{}
		}
		a.compacted[first.ID] = compacted
	}
	return true, err
}

// uncounted stands for the compacted entries of a member that does not tell.
const uncounted = -1

// firstToDefragment gives a follower if one serves, and how many entries its compactions have removed.
func (v *survey) firstToDefragment(ctx context.Context) (first health.Member, compacted int64) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	first = v.self
	if followers := slices.DeleteFunc(v.Serving(), func(m health.Member) bool { return m.Leader }); len(followers) > 0 {
		first = followers[0]
	}
	compacted, err := v.observer.AskCompactedKeys(ctx, first.Target)
	if err != nil {
		return first, uncounted
	}
	return first, compacted
}

// mayHaveGaps reports whether only a defragmentation can tell if there is room. etcd counts a page as used while
// any entry is left in it, so each one that was compacted since the last defragmentation may hide up to a page.
func mayHaveGaps(m health.Member, compacted int64, tried map[member.ID]int64) bool {
	const page = 4 << 10
	// The count begins at etcd's start, and says nothing of earlier gaps, or of those that came with a snapshot.
	atLastDefrag, wasTried := tried[m.ID]
	if !wasTried || compacted != uncounted && compacted < atLastDefrag {
		return true
	}
	m.DBSize = m.DBSizeInUse - (compacted-atLastDefrag)*page
	return compacted > atLastDefrag && !m.LacksRoom()
}

func (a *agent) defragmentFull(ctx context.Context, v *survey, m health.Member) error {
	client, err := v.observer.Client(m.Target)
	if err != nil {
		return err
	}
	if err := a.defragment(ctx, client, m, "the alarm NOSPACE is raised, and "); err != nil {
		return a.defragFull.wait(fullBackoff, fmt.Errorf("cannot defragment %s, and tries again in %s: %w", m.Name, fullBackoff, err))
	}
	if a.defragmented == nil {
		a.defragmented = map[member.ID]int64{}
	}
	a.defragmented[m.ID] = m.DBSizeInUse
	return nil
}

// planRoom lists the members to defragment, the leader last. It fails if that would not make room on all.
// A member that has been defragmented is due again only once a compaction has freed more.
func planRoom(report *health.Report, defragmented map[member.ID]int64) (due []health.Member, err error) {
	const worthwhile = 10 // percent
	// All have the same keys, so the smallest shows what they take.
	needed := int64(math.MaxInt64)
	for _, m := range report.Serving() {
		needed = min(needed, m.DBSizeInUse)
	}
	for _, m := range report.Serving() {
		after := m
		if used, done := defragmented[m.ID]; !done || m.DBSizeInUse < used {
			if after.DBSize = m.DBSizeInUse; after.LacksRoom() {
				after.DBSize = needed
			}
		}
		switch {
		case after.LacksRoom():
			return nil, fmt.Errorf("the keys and their history take %s on %s, and its quota is %s; the agent does not compact, "+
				"so wait for etcd's own compaction, delete keys, raise the quota or run `etcdgen defrag`",
				health.Size(after.DBSize), m.Name, health.Size(m.Quota))
		case m.LacksRoom() || (m.DBSize-after.DBSize)*100 >= max(m.Quota, m.DBSize)*worthwhile:
			due = append(due, m)
		}
	}
	if i := slices.IndexFunc(due, func(m health.Member) bool { return m.Leader }); i >= 0 {
		leader := due[i]
		due = append(slices.Delete(due, i, i+1), leader)
	}
	return due, nil
}

// refreshSizes has the members count the pages that a compaction has freed. They do that two
// commits later, and under the alarm there are none. A hash of the file commits, and changes no key.
func (a *agent) refreshSizes(ctx context.Context, v *survey) {
	if !a.refresh.isDue() {
		return
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, hashTimeout)
	defer cancel()
	for _, m := range slices.Repeat(v.Serving(), 2) {
		if client, err := v.observer.Client(m.Target); err == nil {
			// The size then stays as it was, until the next time.
			_, _ = pb.NewMaintenanceClient(client.ActiveConnection()).Hash(ctx, &pb.HashRequest{})
		}
	}
	_ = a.refresh.wait(2*time.Since(began), nil)
}
