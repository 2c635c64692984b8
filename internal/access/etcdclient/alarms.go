package etcdclient

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// Disarm clears one alarm.
func Disarm(ctx context.Context, client *clientv3.Client, alarm observed.Alarm) error {
	kind := pb.AlarmType(pb.AlarmType_value[alarm.Kind])
	_, err := client.AlarmDisarm(ctx, &clientv3.AlarmMember{MemberID: uint64(alarm.MemberID), Alarm: kind})
	return err
}
