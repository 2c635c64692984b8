package etcdclient

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
)

// askStops needs no quorum. A member that does not tell, as to a client without the permission, has none.
func (o *Observer) askStops(ctx context.Context, a *health.Answer) {
	if a.Members == nil || a.IsJoin {
		return
	}
	link, err := o.link(a.Target)
	if err != nil {
		return
	}
	const most = 64
	reply, _ := pb.NewKVClient(link.client.ActiveConnection()).Range(ctx, &pb.RangeRequest{
		Key: []byte(member.StopKeys), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(member.StopKeys)), Serializable: true, Limit: most,
	})
	a.Stops = map[string]member.Stop{}
	for _, pair := range reply.GetKvs() {
		if stop := member.ParseStop(string(pair.Value)); stop != nil {
			a.Stops[string(pair.Key[len(member.StopKeys):])] = *stop
		}
	}
}
