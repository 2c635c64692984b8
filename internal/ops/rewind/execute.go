package rewind

import (
	"context"
	"errors"
	"slices"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A transaction stays within etcd's default limits. Under lower ones it is split.
const (
	transactionKeys  = 128
	transactionBytes = 1 << 20
)

// A Result is how far a plan was carried out.
type Result struct {
	Written int
	// Changed are the keys that someone wrote after the plan, and LeaseEnded those whose lease ended after it.
	Changed, LeaseEnded [][]byte
}

// Execute writes each key only if it is still as the plan found it. The result also holds after an error.
func (c Cluster) Execute(ctx context.Context, steps []Step) (result Result, err error) {
	steps = slices.DeleteFunc(slices.Clone(steps), func(s Step) bool { return s.Action == Leave })
	for len(steps) > 0 && err == nil {
		count, size := 0, 0
		for _, step := range steps[:min(len(steps), transactionKeys)] {
			if size += 2*len(step.Key) + len(step.Then); count > 0 && size > transactionBytes {
				break
			}
			count++
		}
		err = c.write(ctx, steps[:count], &result)
		steps = steps[count:]
	}
	return result, err
}

// write halves a transaction that etcd refuses, until it has found the keys that are the cause.
func (c Cluster) write(ctx context.Context, steps []Step, result *Result) error {
	written, err := c.commit(ctx, steps)
	leaseEnded := errors.Is(err, rpctypes.ErrLeaseNotFound)
	tooLarge := errors.Is(err, rpctypes.ErrTooManyOps) || errors.Is(err, rpctypes.ErrRequestTooLarge) ||
		status.Code(err) == codes.ResourceExhausted
	switch {
	case written:
		result.Written += len(steps)
	case len(steps) > 1 && (err == nil || leaseEnded || tooLarge):
		if err := c.write(ctx, steps[:len(steps)/2], result); err != nil {
			return err
		}
		return c.write(ctx, steps[len(steps)/2:], result)
	case leaseEnded:
		result.LeaseEnded = append(result.LeaseEnded, steps[0].Key)
	case err == nil:
		result.Changed = append(result.Changed, steps[0].Key)
	default:
		return err
	}
	return nil
}

func (c Cluster) commit(ctx context.Context, steps []Step) (bool, error) {
	var unchanged []clientv3.Cmp
	var writes []clientv3.Op
	for _, step := range steps {
		key := string(step.Key)
		unchanged = append(unchanged, clientv3.Compare(clientv3.ModRevision(key), "=", step.modRevision))
		if step.Action == Delete {
			writes = append(writes, clientv3.OpDelete(key))
		} else {
			writes = append(writes, clientv3.OpPut(key, string(step.Then), clientv3.WithLease(step.Lease)))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	reply, err := c.Client.Txn(ctx).If(unchanged...).Then(writes...).Commit()
	return err == nil && reply.Succeeded, err
}
