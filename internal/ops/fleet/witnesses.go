package fleet

import (
	"context"
	"fmt"
	"sync"

	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// LastAgreement is the agents' last, without the voters that can no longer vouch against those whose
// hash differs. It is zero if nothing is known. With an error, it has what was found until then.
func (e *Etcd) LastAgreement(ctx context.Context, report *health.Report, differing []string) (member.Agreement, error) {
	var mu sync.Mutex
	agents := map[string]member.AgentStatus{}
	if agent := e.machines.cluster.Agent; agent != nil && e.via != route.Kube {
		asking, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		atOnce(report.Serving(), func(_ int, m health.Member) {
			m.Target.Port, m.Target.IsOtherPort = agent.MetricsPort, true
			if status, err := e.observer.AskAgent(asking, m.Target); err == nil {
				mu.Lock()
				defer mu.Unlock()
				agents[m.Name] = status
			}
		})
	}
	return e.checkAgreement(ctx, report, report.LastAgreement(agents), differing)
}

// ComparesAfterJoins reports whether the agents renew their agreement once a member has joined or received a snapshot.
func (e *Etcd) ComparesAfterJoins(report *health.Report) bool {
	cluster := e.machines.cluster
	return cluster.Agent != nil && (cluster.Maintenance.Repair == spec.RepairAuto || !report.IsLarge())
}

// checkAgreement asks what an agent would before a repair, since the agents may not have noticed it yet.
func (e *Etcd) checkAgreement(
	ctx context.Context, report *health.Report, last member.Agreement, differing []string,
) (member.Agreement, error) {
	// Without agents, a snapshot since etcd's start is the only trace of a copy.
	if e.machines.cluster.Agent == nil {
		last = member.Agreement{Cluster: report.ClusterID}
		for _, m := range report.Voters() {
			last.Voters = append(last.Voters, m.ID)
		}
	}
	if last.Cluster == 0 {
		return last, nil
	}
	marks := member.SnapshotMarks{}
	for _, m := range report.Serving() {
		mark, err := e.observer.AskSnapshotMark(ctx, m.Target)
		if err != nil {
			return last, fmt.Errorf("cannot tell whether %s has received a snapshot: %w", m.Name, err)
		}
		marks[m.ID] = mark
	}
	return e.observer.WithoutChanged(ctx, report, last.WithoutCopies(marks), differing)
}
