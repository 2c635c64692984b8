package apply

import (
	"context"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// recordSecrets tells the machines and the lock file which secrets are current. It
// comes before any certificate is installed, so that an older checkout is refused
// even after a run that was cut off.
func recordSecrets(ctx context.Context, f *fleet.Fleet, machines []*fleet.Machine, changing bool) {
	hash := f.Secrets.Hash()
	err := fleet.Each(machines, func(m *fleet.Machine) error {
		record := m.State.Record
		if m.State.Unmounted || record.Secrets == hash && !changing {
			return nil
		}
		record.Secrets, record.AppliedBy, record.AppliedAt = hash, fleet.Operator(), time.Now().UTC().Truncate(time.Second)
		if err := m.Session.WriteRecord(ctx, record); err != nil {
			return err
		}
		m.State.Record = record
		return nil
	})
	// A full disk or a read-only checkout must not keep certificates from being renewed.
	for _, err := range []error{err, f.Store.RecordSecrets(f.Secrets)} {
		if err != nil {
			f.Progress.Logf("warning: cannot record which secrets are current: %s", problem.OneLine(err))
		}
	}
}

// lineageToRecord is the cluster to keep, going by a report; zero if the report does not tell.
func (p *Plan) lineageToRecord(report *health.Report) member.Lineage {
	switch {
	case p.options.AcceptCluster != 0:
		return report.Recorded
	case report.Unaccepted && report.Split && p.allBlank:
		return member.Replace(report.Foreign()[0].ClusterID, report.Records...)
	case report.Unaccepted:
		return member.Lineage{}
	case report.Recorded.ID != 0:
		return report.Recorded
	case report.Quorum && !report.Split:
		return member.Lineage{ID: report.ClusterID}
	}
	return member.Lineage{}
}

func allBlank(nodes Nodes) bool {
	return !slices.ContainsFunc(nodes, func(n *Node) bool { return n.Unreachable != nil || n.State.HasData })
}

func recordCluster(ctx context.Context, f *fleet.Fleet, lineage member.Lineage) {
	if lineage.ID == 0 {
		return
	}
	if err := f.RecordCluster(ctx, lineage); err != nil {
		f.Progress.Logf("warning: cannot record which cluster is current: %s", problem.OneLine(err))
	}
}
