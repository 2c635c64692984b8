package etcdclient

import (
	"slices"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

func TestAlarmsAreReadFromTheStatus(t *testing.T) {
	got := statusOf(&pb.StatusResponse{Header: &pb.ResponseHeader{}, Errors: []string{
		"etcdserver: no leader",
		(&pb.AlarmMember{MemberID: 2, Alarm: pb.AlarmType_CORRUPT}).String(),
		(&pb.AlarmMember{Alarm: pb.AlarmType_NOSPACE}).String(),
	}}).Alarms
	if want := []observed.Alarm{{Kind: health.Corrupt, MemberID: 2}, {Kind: health.NoSpace}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
