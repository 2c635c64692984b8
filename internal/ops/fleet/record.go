package fleet

import (
	"context"
	"fmt"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// RecordCluster writes which cluster is the one to keep: on every member that was
// reached, and then in the lock file. It fails if a member cannot store it, but
// only after it has tried all the rest. From then on the fleet's reports go by it.
func (f *Fleet) RecordCluster(ctx context.Context, cluster member.Lineage) error {
	err := Each(f.Machines.Reached(), func(m *Machine) error { return m.RecordCluster(ctx, cluster) })
	if err := f.Store.RecordCluster(cluster); err != nil {
		f.Progress.Logf("warning: %v", err)
	}
	f.Etcd.setLock(cluster)
	return err
}

// RecordCluster writes the cluster to keep into the machine's record, and keeps the record's other fields.
func (m *Machine) RecordCluster(ctx context.Context, cluster member.Lineage) error {
	if err := m.Refresh(ctx); err != nil {
		return err
	}
	record := m.State.Record
	record.Cluster = cluster
	if record.Text() == m.State.Record.Text() {
		return nil
	}
	if err := m.Session.WriteRecord(ctx, record); err != nil {
		return err
	}
	m.State.Record = record
	return nil
}

// checkAccepted fails unless some member is in the cluster that --accept-cluster names.
func (f *Fleet) checkAccepted(ctx context.Context, id member.ID) error {
	var found []string
	for _, m := range f.Etcd.Observe(ctx).Members {
		if m.ClusterID == id {
			return nil
		}
		if m.ClusterID != 0 {
			found = append(found, fmt.Sprintf("%s is in %s", m.Name, m.ClusterID))
		}
	}
	hint := fmt.Sprintf("`etcdgen status %s` shows the clusters", f.Cluster.File)
	if len(found) > 0 {
		hint = strings.Join(found, ", ")
	}
	return problem.New(fmt.Sprintf("--accept-cluster: no member is in the cluster %s; nothing was changed", id), hint)
}
