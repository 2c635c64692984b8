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

// lockTimeout is enough for a member to finish the last request of a run that was killed.
const lockTimeout = 30 * time.Second

// lockAll takes a lock on each machine, not one in etcd, so that it works without a quorum.
// All runs take the locks in the order of the names, so one of two always wins.
func (ms *Machines) lockAll(ctx context.Context) error {
	if ms.options.Lock == "" {
		return nil
	}
	byName := func(a, b *Machine) int { return cmp.Compare(a.Name, b.Name) }
	for _, m := range slices.SortedFunc(slices.Values(ms.Reached()), byName) {
		if err := ms.lock(ctx, m); err != nil {
			return m.Wrap(err)
		}
	}
	return nil
}

// lock also reads the state again, which the lock's last holder may have changed.
func (ms *Machines) lock(ctx context.Context, m *Machine) error {
	host, _ := os.Hostname() // it only helps to find the holder
	since := time.Now().UTC().Format(time.RFC3339)
	holder := fmt.Sprintf("%s, process %d on %s, since %s", ms.options.Lock, os.Getpid(), host, since)
	err := m.Session.Lock(ctx, 0, holder)
	if _, busy := errors.AsType[*remote.CommandError](err); busy {
		ms.progress.Logf("%s: waiting for %s", m.Name, err)
		err = m.Session.Lock(ctx, min(lockTimeout, ms.progress.Timeout), holder)
	}
	if _, busy := errors.AsType[*remote.CommandError](err); busy {
		return problem.New("is locked by "+err.Error(), "wait for that run; its file lock on the machine ends with it")
	}
	if err != nil {
		return err
	}
	return m.Refresh(ctx)
}
