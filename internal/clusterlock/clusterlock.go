// Package clusterlock is the maintenance lock: one key in etcd that keeps reboots,
// defragmentation and the operator's commands apart, and one that pauses the first two.
//
// An agent's hold has no lease, so a member that does not come back blocks the
// others. A command's hold has one, and so ends soon after the command does.
package clusterlock

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// The keys, which agents of different releases share.
const (
	lockKey  = member.AgentKeys + "maintenance/lock"
	pauseKey = member.AgentKeys + "maintenance/pause"
)

// State is both keys at one moment.
type State struct {
	observed.Maintenance

	clusterID member.ID
	// The values are nil for a key that does not exist.
	lockValue, pauseValue *string
}

// Read needs a quorum. A hold that is void counts as none.
func Read(ctx context.Context, client *clientv3.Client) (State, error) {
	reply, err := client.Txn(ctx).Then(clientv3.OpGet(lockKey), clientv3.OpGet(pauseKey)).Commit()
	if err != nil {
		return State{}, err
	}
	state := State{clusterID: member.ID(reply.Header.ClusterId)}
	// A value that cannot be read still counts, since it may be a later release's.
	for _, pair := range reply.Responses[1].GetResponseRange().Kvs {
		state.Pause, state.pauseValue = &observed.Pause{By: "an unknown user"}, new(string(pair.Value))
		_ = json.Unmarshal(pair.Value, state.Pause)
	}
	for _, pair := range reply.Responses[0].GetResponseRange().Kvs {
		state.Holder = &observed.LockHolder{Name: "an unknown holder", ClusterID: state.clusterID}
		state.lockValue = new(string(pair.Value))
		_ = json.Unmarshal(pair.Value, state.Holder)
	}
	if state.Holder == nil {
		return state, nil
	}
	// After the lock, so that the list is not older than its holder.
	list, err := client.MemberList(ctx)
	if err != nil {
		return State{}, err
	}
	isHolder := func(m *pb.Member) bool { return member.ID(m.ID) == state.Holder.MemberID }
	wasRemoved := state.Holder.MemberID != 0 && !slices.ContainsFunc(list.Members, isHolder)
	if wasRemoved || state.Holder.ClusterID != state.clusterID {
		state.Holder = nil
	}
	return state, nil
}

// Take makes that holder's the lock, unless either key has changed since the state was read.
func (s *State) Take(ctx context.Context, kv clientv3.KV, holder observed.LockHolder, lease clientv3.LeaseID) (bool, error) {
	holder.ClusterID, holder.Since = s.clusterID, now()
	reply, err := kv.Txn(ctx).If(unchanged(lockKey, s.lockValue), unchanged(pauseKey, s.pauseValue)).
		Then(clientv3.OpPut(lockKey, encode(holder), clientv3.WithLease(lease))).Commit()
	if err != nil || !reply.Succeeded {
		return false, err
	}
	s.Holder, s.lockValue = &holder, new(encode(holder))
	return true, nil
}

// Release ends the hold that the state has, and no later one.
func (s *State) Release(ctx context.Context, kv clientv3.KV) error {
	_, err := kv.Txn(ctx).If(unchanged(lockKey, s.lockValue)).Then(clientv3.OpDelete(lockKey)).Commit()
	if err == nil {
		s.Holder, s.lockValue = nil, nil
	}
	return err
}

// SetPause keeps the agents from taking the lock. One that has it goes on.
func SetPause(ctx context.Context, kv clientv3.KV, by string) error {
	_, err := kv.Txn(ctx).If(unchanged(pauseKey, nil)).Then(clientv3.OpPut(pauseKey, encode(observed.Pause{By: by, Since: now()}))).Commit()
	return err
}

// EndPause undoes [SetPause].
func EndPause(ctx context.Context, kv clientv3.KV) error {
	_, err := kv.Delete(ctx, pauseKey)
	return err
}

// unchanged goes by the value, which has its time in it. A member that has lost a write gives
// the key another revision, so a comparison of that would hold on one side only, and move it ahead.
func unchanged(key string, value *string) clientv3.Cmp {
	if value == nil {
		return clientv3.Compare(clientv3.ModRevision(key), "=", 0)
	}
	return clientv3.Compare(clientv3.Value(key), "=", *value)
}

func encode[T observed.LockHolder | observed.Pause](value T) string {
	text, _ := json.Marshal(value) // their fields all have a JSON form
	return string(text)
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }
