package rewind

import (
	"context"
	"errors"
	"fmt"
	"io"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// A transaction stays within etcd's default limits. Under lower ones it is split.
const (
	transactionKeys  = 128
	transactionBytes = 1 << 20
)

// A result is how far a plan was carried out.
type result struct {
	written int
	// changed are the keys that someone wrote after the plan, and leaseEnded those whose lease ended after it.
	changed, leaseEnded [][]byte
	// tooLarge are those that etcd no longer takes.
	tooLarge [][]byte
}

// Run first prints the command that undoes it, and last what it has done.
func (j *Job) Run(ctx context.Context, out io.Writer) error {
	reading, cancel := context.WithTimeout(ctx, j.timeout)
	defer cancel()
	before, err := j.client.Get(reading, j.Prefix, clientv3.WithCountOnly())
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "revision %d undoes this: %s\n", before.Header.Revision,
		j.report.Hint("rewind", "--prefix", j.Prefix, "--at", fmt.Sprint(before.Header.Revision)))
	result, err := j.execute(ctx)
	for _, key := range result.leaseEnded {
		fmt.Fprintf(out, "left %s, whose lease has ended since the plan\n", showKey(key))
	}
	for _, key := range result.changed {
		fmt.Fprintf(out, "left %s, which has changed since the plan\n", showKey(key))
	}
	for _, key := range result.tooLarge {
		fmt.Fprintf(out, "left %s, which is too large for etcd\n", showKey(key))
	}
	fmt.Fprintf(out, "wrote %d keys\n", result.written)
	switch {
	case err != nil:
		return problem.New("the rewind stopped partway: "+err.Error(), "run the same command again, which plans the rest")
	case len(result.tooLarge) > 0:
		return problem.New(fmt.Sprintf("%d keys are larger than etcd takes now, and were not rewound", len(result.tooLarge)),
			"raise etcd.options.max-request-bytes, apply that, and run the same command again")
	case len(result.changed) > 0:
		return problem.New(fmt.Sprintf("%d keys changed after the plan, and were not rewound", len(result.changed)),
			"to rewind them too, run the same command again")
	}
	return nil
}

// execute writes each key only if it is still as the plan found it. The result also holds after an error.
func (j *Job) execute(ctx context.Context) (result result, err error) {
	steps := j.toWrite()
	for len(steps) > 0 && err == nil {
		count, size := 0, 0
		for _, step := range steps[:min(len(steps), transactionKeys)] {
			if size += 2*len(step.Key) + len(step.Then); count > 0 && size > transactionBytes {
				break
			}
			count++
		}
		err = j.write(ctx, steps[:count], &result)
		steps = steps[count:]
	}
	return result, err
}

// write halves a transaction that etcd refuses, until it has found the keys that are the cause.
func (j *Job) write(ctx context.Context, steps []Step, result *result) error {
	written, err := j.commit(ctx, steps)
	if len(steps) == 1 && isTooLarge(err) {
		written, err = j.commitAlone(ctx, steps[0])
	}
	leaseEnded, tooLarge := errors.Is(err, rpctypes.ErrLeaseNotFound), isTooLarge(err)
	switch {
	case written:
		result.written += len(steps)
	case len(steps) > 1 && (err == nil || leaseEnded || tooLarge):
		if err := j.write(ctx, steps[:len(steps)/2], result); err != nil {
			return err
		}
		return j.write(ctx, steps[len(steps)/2:], result)
	case leaseEnded:
		result.leaseEnded = append(result.leaseEnded, steps[0].Key)
	case tooLarge:
		result.tooLarge = append(result.tooLarge, steps[0].Key)
	case err == nil:
		result.changed = append(result.changed, steps[0].Key)
	default:
		return err
	}
	return nil
}

func isTooLarge(err error) bool {
	// etcd's other errors with this code, such as a full database, have types of their own.
	return errors.Is(err, rpctypes.ErrTooManyOps) || errors.Is(err, rpctypes.ErrRequestTooLarge) ||
		status.Code(err) == codes.ResourceExhausted
}

// writer lacks the client library's own limit of 2 MiB for a request.
func (j *Job) writer() clientv3.KV {
	return clientv3.NewKVFromKVClient(clientv3.RetryKVClient(j.client), nil)
}

func (s Step) op() clientv3.Op {
	if s.Action == Delete {
		return clientv3.OpDelete(string(s.Key))
	}
	return clientv3.OpPut(string(s.Key), string(s.Then), clientv3.WithLease(s.Lease))
}

func (j *Job) commit(ctx context.Context, steps []Step) (bool, error) {
	var unchanged []clientv3.Cmp
	var writes []clientv3.Op
	for _, step := range steps {
		unchanged = append(unchanged, clientv3.Compare(clientv3.ModRevision(string(step.Key)), "=", step.modRevision))
		writes = append(writes, step.op())
	}
	ctx, cancel := context.WithTimeout(ctx, j.timeout)
	defer cancel()
	reply, err := j.writer().Txn(ctx).If(unchanged...).Then(writes...).Commit()
	return err == nil && reply.Succeeded, err
}

// commitAlone is for a value so near etcd's limit that no condition fits beside it. It checks just before it writes.
func (j *Job) commitAlone(ctx context.Context, step Step) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, j.timeout)
	defer cancel()
	now, err := j.writer().Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(string(step.Key)), "=", step.modRevision)).Commit()
	if err != nil || !now.Succeeded {
		return false, err
	}
	_, err = j.writer().Do(ctx, step.op())
	return err == nil, err
}
