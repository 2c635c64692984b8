package etcdclient

import (
	"context"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// A Request is one call of etcd's API.
type Request func(context.Context, *clientv3.Client) error

// Disarm clears what [health.Report.AlarmsToClear] has listed, and returns those that are gone even if it fails.
func Disarm(report *health.Report, alarms []observed.Alarm, send func(Request) error) (cleared []observed.Alarm, err error) {
	for i, alarm := range alarms {
		err := send(func(ctx context.Context, client *clientv3.Client) error { return disarmOne(ctx, client, alarm) })
		if err != nil {
			return alarms[:i], fmt.Errorf("cannot clear the alarm %s: %w", alarm.Kind, err)
		}
	}
	return alarms, send(func(ctx context.Context, client *clientv3.Client) error {
		return report.RenewNoSpace(alarms, func(alarm observed.Alarm) error { return disarmOne(ctx, client, alarm) })
	})
}

func disarmOne(ctx context.Context, client *clientv3.Client, alarm observed.Alarm) error {
	kind := pb.AlarmType(pb.AlarmType_value[alarm.Kind])
	_, err := client.AlarmDisarm(ctx, &clientv3.AlarmMember{MemberID: uint64(alarm.MemberID), Alarm: kind})
	return err
}
