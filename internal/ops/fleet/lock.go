package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// lockTime is enough for a member to finish the last request of a run that was killed.
const lockTime = 30 * time.Second

// lockAll takes a lock on each machine, not one in etcd, so that it works without
// a quorum. All runs take them in the same order, so one of two always wins.
func (f *Fleet) lockAll(ctx context.Context) error {
	for _, m := range slices.SortedFunc(slices.Values(f.Reached()), func(a, b *Machine) int { return cmp.Compare(a.Name, b.Name) }) {
		if err := f.lock(ctx, m); err != nil {
			return m.Blame(err)
		}
	}
	return nil
}

// lock also reads the state again, which the lock's last holder may have changed.
func (f *Fleet) lock(ctx context.Context, m *Machine) error {
	host, _ := os.Hostname() // it only helps to find the holder
	holder := fmt.Sprintf("%s, process %d on %s, since %s", f.Lock, os.Getpid(), host, time.Now().UTC().Format(time.RFC3339))
	err := m.Lock(ctx, 0, holder)
	if _, busy := errors.AsType[*remote.Refusal](err); busy {
		f.Say("%s: waiting for %s", m.Name, err)
		err = m.Lock(ctx, min(lockTime, f.Timeout), holder)
	}
	if _, busy := errors.AsType[*remote.Refusal](err); busy {
		return problem.New("is locked by "+err.Error(), "wait for that run; its lock ends with it")
	}
	if err != nil {
		return err
	}
	return m.Refresh(ctx)
}
