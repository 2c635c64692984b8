//go:build linux

package heal

import (
	"context"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestTheMetricsFollowAMemberDuringItsDefragmentation(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := startSmall(t, 1, "3.6.17")
	m := c.Members()[0]
	m.MustRun("systemctl", "stop", "etcd-agent")
	c.fillQuota(m)
	// A snapshot that nobody reads makes the defragmentation last.
	ctx, endSnapshot := context.WithCancel(t.Context())
	defer endSnapshot()
	must.Get(must.Get(pb.NewMaintenanceClient(c.Client(m).ActiveConnection()).Snapshot(ctx, &pb.SnapshotRequest{})).Recv())
	m.MustRun("systemctl", "start", "etcd-agent")
	m.WaitForJournal("defragmenting")
	c.awaitMetric(m, "etcdgen_member_serving 0")
	endSnapshot()
	c.awaitMetric(m, "etcdgen_member_serving 1")
}
