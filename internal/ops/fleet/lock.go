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

// A locker takes a lock on each machine, not one in etcd, so that it works without a quorum.
type locker struct {
	// command is empty for one that only reads, and takes no lock.
	command  string
	progress Progress
}

// lockAll goes by name. All runs take the locks in the same order, so one of two always wins.
func (l locker) lockAll(ctx context.Context, machines []*Machine) error {
	if l.command == "" {
		return nil
	}
	byName := func(a, b *Machine) int { return cmp.Compare(a.Name, b.Name) }
	for _, m := range slices.SortedFunc(slices.Values(machines), byName) {
		if err := l.lock(ctx, m); err != nil {
			return m.Wrap(err)
		}
	}
	return nil
}

// lock also reads the state again, which the lock's last holder may have changed.
func (l locker) lock(ctx context.Context, m *Machine) error {
	host, _ := os.Hostname() // it only helps to find the holder
	since := time.Now().UTC().Format(time.RFC3339)
	holder := fmt.Sprintf("%s, process %d on %s, since %s", l.command, os.Getpid(), host, since)
	err := m.Session.Lock(ctx, 0, holder)
	if _, busy := errors.AsType[*remote.CommandError](err); busy {
		l.progress.Logf("%s: waiting for %s", m.Name, err)
		err = m.Session.Lock(ctx, min(lockTimeout, l.progress.Timeout), holder)
	}
	if _, busy := errors.AsType[*remote.CommandError](err); busy {
		return problem.New("is locked by "+err.Error(), "wait for that run; its file lock on the machine ends with it")
	}
	if err != nil {
		return err
	}
	return m.Refresh(ctx)
}
