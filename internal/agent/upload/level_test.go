//go:build linux

package upload

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// An otherMember has the uploader's key as its last write, or none at revision 0. The zero one is down.
type otherMember struct {
	clientv3.KV
	cluster         uint64
	lease, revision int64
}

// withID gives a member's answers an ID.
type withID struct {
	clientv3.KV
	id uint64
}

func (m withID) Get(ctx context.Context, key string, _ ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	reply, err := m.KV.Get(ctx, key)
	if err == nil {
		reply.Header.MemberId = m.id
	}
	return reply, err
}

func (m otherMember) Get(ctx context.Context, _ string, _ ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	if m.cluster == 0 {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return &clientv3.GetResponse{
		Header: &pb.ResponseHeader{ClusterId: m.cluster, Revision: m.revision},
		Count:  min(m.revision, 1), Kvs: []*mvccpb.KeyValue{{Lease: m.lease, ModRevision: m.revision}},
	}, nil
}

func clientsOf(members []clientv3.KV) func(context.Context) []*clientv3.Client {
	return func(context.Context) (others []*clientv3.Client) {
		for i, kv := range members {
			others = append(others, &clientv3.Client{KV: withID{kv, uint64(i + 1)}})
		}
		return others
	}
}

func TestAMemberWithOtherRevisionsGivesTheTurnUp(t *testing.T) {
	const cluster, lease, takenAt = 1, 2, 20
	at := func(revision int64) otherMember { return otherMember{nil, cluster, lease, revision} }
	down, same, ahead, behind := otherMember{}, at(takenAt), at(takenAt+1), at(takenAt-1)
	for name, c := range map[string]struct {
		others []clientv3.KV
		want   error
		waits  time.Duration
	}{
		"alone":                    {},
		"the last uploader is off": {others: []clientv3.KV{down, same}},
		"another is ahead":         {others: []clientv3.KV{ahead, same}},
		"another is behind":        {others: []clientv3.KV{behind, down}, waits: glanceTimeout},
		"another cluster":          {others: []clientv3.KV{otherMember{nil, cluster + 1, lease + 1, takenAt + 1}}},
		"behind all":               {others: []clientv3.KV{ahead, ahead}, want: errNotLevel},
		"behind all that answer":   {others: []clientv3.KV{ahead, down}, want: errNotLevel, waits: glanceTimeout},
		"taken only here":          {others: []clientv3.KV{otherMember{nil, cluster, lease + 1, takenAt}}, want: errNotLevel},
		"ahead of all":             {others: []clientv3.KV{behind, behind}, want: errNotLevel},
		"two of five are behind":   {others: []clientv3.KV{same, ahead, ahead, ahead}, want: errNotLevel},
		"two of four are behind":   {others: []clientv3.KV{same, ahead, ahead}, want: errNotLevel},
		"two of four are ahead":    {others: []clientv3.KV{same, behind, behind}},
		"two of five are off":      {others: []clientv3.KV{down, down, same, same}},
	} {
		synctest.Test(t, func(t *testing.T) {
			turn, began := &turn{clusterID: cluster, lease: lease, takenAt: takenAt}, time.Now()
			turn.Others = clientsOf(c.others)
			if err := turn.checkLevel(t.Context()); !errors.Is(err, c.want) || time.Since(began) != c.waits {
				t.Errorf("%s: %v after %s", name, err, time.Since(began))
			}
		})
	}
}

// oneLease is the only one that has not ended.
type oneLease struct {
	clientv3.Lease
	id clientv3.LeaseID
}

func (l oneLease) TimeToLive(_ context.Context, id clientv3.LeaseID, _ ...clientv3.LeaseOption) (*clientv3.LeaseTimeToLiveResponse, error) {
	if id != l.id {
		return &clientv3.LeaseTimeToLiveResponse{TTL: -1}, nil
	}
	return &clientv3.LeaseTimeToLiveResponse{GrantedTTL: turnSeconds}, nil
}

func (oneLease) Revoke(context.Context, clientv3.LeaseID) (*clientv3.LeaseRevokeResponse, error) {
	return nil, rpctypes.ErrLeaseNotFound
}

func TestNoTurnBeginsOnOneMemberAlone(t *testing.T) {
	const cluster, live, ended = 1, 2, 3
	down, free := otherMember{}, otherMember{cluster: cluster}
	held, stale := otherMember{nil, cluster, live, 20}, otherMember{nil, cluster, ended, 10}
	for name, c := range map[string]struct {
		seen, now otherMember
		others    []clientv3.KV
		may       bool
		want      error
	}{
		"alone":                         {free, free, nil, true, nil},
		"the last uploader is off":      {free, free, []clientv3.KV{down, free}, true, nil},
		"another was quicker":           {free, held, []clientv3.KV{held, held}, false, nil},
		"it has lost a turn's start":    {free, free, []clientv3.KV{held, down}, false, errNotLevel},
		"it has lost a turn's end":      {stale, stale, []clientv3.KV{free, down}, false, errNotLevel},
		"two have lost a turn's end":    {stale, stale, []clientv3.KV{stale, free, free, free}, false, errNotLevel},
		"most have lost a turn's end":   {stale, stale, []clientv3.KV{stale, free}, false, errNotLevel},
		"most have lost a turn's start": {free, free, []clientv3.KV{free, held}, false, errNotLevel},
		"another has lost a turn's end": {free, free, []clientv3.KV{stale, down}, true, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			turn := &turn{Uploader: &Uploader{}, clusterID: cluster}
			turn.Client, turn.Others = &clientv3.Client{KV: c.now, Lease: oneLease{id: live}}, clientsOf(c.others)
			holder := &mvccpb.KeyValue{Lease: c.seen.lease, ModRevision: c.seen.revision}
			if may, err := turn.mayTake(t.Context(), holder); may != c.may || !errors.Is(err, c.want) {
				t.Errorf("%s: %t, %v", name, may, err)
			}
			turn.Others = clientsOf([]clientv3.KV{down, down})
			if may, _ := turn.mayTake(t.Context(), holder); may != (c.want == nil) {
				t.Errorf("%s: %t once the others are down", name, may)
			}
		})
	}
}

func TestAMemberThatIsAheadCountsUntilItIsLevelOrHasLeft(t *testing.T) {
	const cluster, lease = 1, 2
	down, same, ahead := otherMember{}, otherMember{nil, cluster, lease, 20}, otherMember{nil, cluster, lease, 21}
	synctest.Test(t, func(t *testing.T) {
		turn := &turn{Uploader: &Uploader{}, clusterID: cluster, lease: lease}
		for i, step := range []struct {
			own, other otherMember
			otherID    uint64
			want       error
		}{
			{same, down, 1, nil},
			{same, ahead, 1, errNotLevel},
			{same, down, 1, errNotLevel},
			{same, same, 1, nil},
			{otherMember{cluster: cluster}, same, 1, errTurnLost},
			{same, down, 1, nil},
			{same, ahead, 1, errNotLevel},
			{same, down, 2, nil},
		} {
			turn.roll.update(&clientv3.MemberListResponse{
				Header: &pb.ResponseHeader{ClusterId: cluster}, Members: []*pb.Member{{ID: step.otherID}},
			})
			turn.Client, turn.Others = &clientv3.Client{KV: step.own}, clientsOf([]clientv3.KV{step.other})
			if err := turn.checkNoneAhead(t.Context()); !errors.Is(err, step.want) {
				t.Errorf("step %d: %v", i, err)
			}
		}
	})
}
