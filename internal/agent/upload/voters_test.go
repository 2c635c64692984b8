package upload

import (
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

func TestOnlyAVoterThatLeavesCallsForASnapshot(t *testing.T) {
	list := func(cluster uint64, members ...*pb.Member) *clientv3.MemberListResponse {
		return &clientv3.MemberListResponse{Header: &pb.ResponseHeader{ClusterId: cluster}, Members: members}
	}
	a, b, learner, promoted := &pb.Member{ID: 1}, &pb.Member{ID: 2}, &pb.Member{ID: 3, IsLearner: true}, &pb.Member{ID: 3}
	for name, c := range map[string]struct {
		next *clientv3.MemberListResponse
		want bool
	}{
		"a join":          {list(1, a, b, promoted), false},
		"a failed join":   {list(1, a, b), false},
		"another cluster": {list(2, promoted), false},
		"a removal":       {list(1, a), true},
		"a replacement":   {list(1, a, promoted), true},
	} {
		var r roll
		r.update(list(1, a, b, learner))
		if r.update(c.next); r.left.IsZero() == c.want {
			t.Errorf("after %s, a snapshot follows: %t", name, !c.want)
		}
	}
}
