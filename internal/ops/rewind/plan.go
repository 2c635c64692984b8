// Package rewind puts the keys under one prefix back as they were, by ordinary
// writes to the running cluster.
package rewind

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member"
)

// An Action is what happens to one key.
type Action string

// The actions. A key is left if the lease that it had has ended: that lease's holder is gone,
// and a lock or a session that came back without it would stay for ever.
const (
	Create Action = "create"
	Change Action = "change"
	Delete Action = "delete"
	Leave  Action = "leave"
)

// A Step is one key that is not as it was.
type Step struct {
	Action Action
	Key    []byte
	// Then and Lease are what the key had. Now is its present value, if the plan keeps those.
	Then, Now []byte
	Lease     clientv3.LeaseID
	// modRevision is the key's in the plan, or 0 if it does not exist.
	modRevision int64
}

// A past gives the keys under the prefix as they were.
type past func(visit func(*mvccpb.KeyValue)) error

type presentKey struct {
	digest             [sha256.Size]byte
	lease, modRevision int64
	value              []byte
}

// compare holds the past against the present, and changes nothing. The steps are in the order of their keys.
func (j *Job) compare(ctx context.Context, then past) (steps []Step, err error) {
	present := map[string]presentKey{}
	err = j.read(ctx, 0, func(pair *mvccpb.KeyValue) {
		key := presentKey{digest: sha256.Sum256(pair.Value), lease: pair.Lease, modRevision: pair.ModRevision}
		if j.ShowValues {
			key.value = pair.Value
		}
		present[string(pair.Key)] = key
	})
	if err != nil {
		// Not wrapped: a compaction here says nothing of the past.
		return nil, fmt.Errorf("cannot read the keys as they are now: %s", err.Error())
	}
	err = then(func(pair *mvccpb.KeyValue) {
		now, exists := present[string(pair.Key)]
		delete(present, string(pair.Key))
		step := Step{Create, pair.Key, pair.Value, now.value, clientv3.LeaseID(pair.Lease), now.modRevision}
		if exists {
			step.Action = Change
		}
		if !exists || now.lease != pair.Lease || now.digest != sha256.Sum256(pair.Value) {
			steps = append(steps, step)
		}
	})
	if err != nil {
		return nil, err
	}
	for key, now := range present {
		steps = append(steps, Step{Action: Delete, Key: []byte(key), Now: now.value, modRevision: now.modRevision})
	}
	// The keys by which the agents coordinate are never rewound.
	steps = slices.DeleteFunc(steps, func(s Step) bool { return bytes.HasPrefix(s.Key, []byte(member.AgentKeys)) })
	slices.SortFunc(steps, func(a, b Step) int { return bytes.Compare(a.Key, b.Key) })
	return steps, j.leaveEndedLeases(ctx, steps)
}

func (j *Job) leaveEndedLeases(ctx context.Context, steps []Step) error {
	alive := map[clientv3.LeaseID]bool{clientv3.NoLease: true}
	for i, step := range steps {
		if _, known := alive[step.Lease]; !known {
			ctx, cancel := context.WithTimeout(ctx, j.timeout)
			reply, err := j.client.TimeToLive(ctx, step.Lease)
			cancel()
			if err != nil {
				return fmt.Errorf("cannot read the lease %s: %w", member.ID(step.Lease), err)
			}
			alive[step.Lease] = reply.TTL >= 0
		}
		if !alive[step.Lease] {
			steps[i].Action = Leave
		}
	}
	return nil
}
