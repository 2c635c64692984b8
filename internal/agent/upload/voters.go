package upload

import (
	"context"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// A roll notices that a voter has left. A corrupt member does so when it is repaired, reset or
// replaced, and a snapshot that it has uploaded keeps the damage, with a hash that agrees.
type roll struct {
	cluster uint64
	voters  []uint64
	// left is when one was last found gone, or zero if this agent has uploaded a snapshot since.
	left time.Time
	// ahead and objecting are the members that last answered so. They count while they are down, until a voter leaves.
	ahead, objecting memberSet
}

type memberSet []uint64

func (s *memberSet) set(id uint64, in bool) {
	if *s = slices.DeleteFunc(*s, func(other uint64) bool { return other == id }); in {
		*s = append(*s, id)
	}
}

func (r *roll) update(list *clientv3.MemberListResponse) {
	var voters []uint64
	for _, m := range list.Members {
		if !m.IsLearner {
			voters = append(voters, m.ID)
		}
	}
	isGone := func(id uint64) bool { return !slices.Contains(voters, id) }
	if r.cluster == list.Header.ClusterId && slices.ContainsFunc(r.voters, isGone) {
		r.left = time.Now()
	}
	if r.cluster != list.Header.ClusterId || slices.ContainsFunc(r.voters, isGone) {
		r.ahead, r.objecting = nil, nil
	}
	r.cluster, r.voters = list.Header.ClusterId, voters
}

// callRoll is for every agent, since the one that gets the turn next has to know who was there before.
func (t *turn) callRoll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// After a failure, the next call finds the same difference.
	if list, err := t.Client.MemberList(ctx, clientv3.WithSerializable()); err == nil {
		t.roll.update(list)
	}
}
