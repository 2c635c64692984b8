//go:build linux

package heal

import (
	"context"
	"fmt"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestTheMetricsFollowAMemberDuringItsDefragmentation(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := startSmall(t, 1, "3.6.17")
	m := c.Members()[0]
	m.MustRun("systemctl", "stop", "etcd-agent")
	n := 0
	c.ask(m, "the alarm", func(ctx context.Context, client *clientv3.Client) (err error) {
		for ; err == nil; n++ {
			_, err = client.Put(ctx, fmt.Sprint("burst/", n), strings.Repeat("x", 512<<10))
		}
		return testbed.Lacks(err.Error(), rpctypes.ErrNoSpace.Error())
	})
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
