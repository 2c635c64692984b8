package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/clusterlock"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/problem"
)

const (
	// leaseTTL is how long a killed command keeps the agents waiting.
	leaseTTL      = 20 * time.Second
	renewInterval = 2 * time.Second
)

// Operator is the user and host that run this command.
func Operator() string {
	name := "an unknown user"
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname() // it only helps to find the person
	return name + "@" + host
}

// UsesLock reports whether any agent takes the maintenance lock. It also goes by the
// machines, since the file may have just dropped what their agents still do.
func (e *Etcd) UsesLock() bool {
	return e.machines.cluster.UsesLock() ||
		slices.ContainsFunc(e.machines.Reached(), func(m *Machine) bool { return m.State.Agent.Settings.UsesLock() })
}

// HasMaintenance is [Etcd.UsesLock] for anything that a pause would stop.
func (e *Etcd) HasMaintenance() bool {
	return e.machines.cluster.HasMaintenance() ||
		slices.ContainsFunc(e.machines.Reached(), func(m *Machine) bool { return m.State.Agent.Settings.HasMaintenance() })
}

// ReadLock also has a pause that only the machines know of. If the agents do no
// maintenance, a hold blocks nobody and is left out, but a pause still keeps old data.
func (e *Etcd) ReadLock(ctx context.Context, report *health.Report) (lock clusterlock.State, err error) {
	err = e.Send(ctx, report, "", func(ctx context.Context, client *clientv3.Client) (err error) {
		lock, err = clusterlock.Read(ctx, client)
		return err
	})
	if !e.HasMaintenance() {
		lock.Holder = nil
	}
	for _, m := range e.machines.Reached() {
		if stored := m.State.Pause; lock.Pause == nil && stored != nil && (!stored.EndsWithKey(report.ClusterID) || err != nil) {
			lock.Pause = &stored.Pause
		}
	}
	return lock, err
}

// HoldOffAgents takes the maintenance lock until the fleet is closed, if it can. It does not wait.
func (e *Etcd) HoldOffAgents(ctx context.Context, report *health.Report) {
	_, _ = e.claim(ctx, report) // AwaitLock tries again before a member is stopped
}

// AwaitLock waits until this command has the maintenance lock, and so may stop these
// members. It need not have it to repair one that is down, nor where nobody can take it.
func (e *Etcd) AwaitLock(ctx context.Context, names ...string) error {
	return e.awaitLock(ctx, names, false)
}

// AwaitLockToEvict is [Etcd.AwaitLock] for members that leave the cluster, which the holder itself always may.
func (e *Etcd) AwaitLockToEvict(ctx context.Context, names ...string) error {
	return e.awaitLock(ctx, names, true)
}

func (e *Etcd) awaitLock(ctx context.Context, names []string, evicts bool) error {
	if !e.UsesLock() {
		return nil
	}
	var announced observed.LockHolder
	return e.progress.Wait(ctx, func() error {
		report := e.Observe(ctx)
		holder, err := e.claim(ctx, report)
		needsLock := func(name string) bool {
			m := report.Member(name)
			return m.State == health.Voter && (!evicts || holder == nil || holder.MemberID != m.ID)
		}
		switch {
		case !slices.ContainsFunc(names, needsLock):
			return nil
		case err != nil:
			return fmt.Errorf("cannot take the maintenance lock: %w", err)
		case holder == nil:
			return nil
		case *holder != announced:
			announced = *holder
			e.progress.Logf("waiting: %s", holder)
		}
		return problem.New(holder.String(), "wait until it is done; if it never will be, run "+
			report.Hint("maintenance resume"))
	})
}

// claim returns the agent that has the lock. There is none if this command has it now, or if nobody can take it.
func (e *Etcd) claim(ctx context.Context, report *health.Report) (holder *observed.LockHolder, err error) {
	if !e.UsesLock() || !report.Quorum || len(report.Alarms) > 0 {
		return nil, nil
	}
	err = e.Send(ctx, report, "", func(ctx context.Context, client *clientv3.Client) error {
		lock, err := clusterlock.Read(ctx, client)
		switch {
		case err != nil:
			return err
		// The locks on the machines keep commands apart, so another's hold is left from one that was killed.
		case lock.Holder != nil && lock.Holder.Reason != observed.ForCommand:
			holder = lock.Holder
			return nil
		case lock.Holder != nil && *lock.Holder == e.held:
			return nil
		}
		return e.take(ctx, client, lock, report.Serving())
	})
	if errors.Is(err, rpctypes.ErrPermissionDenied) || errors.Is(err, rpctypes.ErrNoSpace) {
		return nil, nil
	}
	return holder, err
}

func (e *Etcd) take(ctx context.Context, client *clientv3.Client, lock clusterlock.State, via []health.Member) error {
	granted, err := client.Grant(ctx, int64(leaseTTL.Seconds()))
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%s (%s)", e.machines.options.Lock, Operator())
	taken, err := lock.Take(ctx, client, observed.LockHolder{Name: name, Reason: observed.ForCommand}, granted.ID)
	if err != nil {
		return err
	}
	if !taken {
		return errors.New("another has just taken it")
	}
	e.endLease()
	e.held, e.endLease = *lock.Holder, e.keep(granted.ID, via)
	return nil
}

// keep renews a lease in the background until it is ended. It stays with one
// member for as long as that answers, since the command may restart any.
func (e *Etcd) keep(id clientv3.LeaseID, members []health.Member) (end func()) {
	ctx, cancel := context.WithCancel(context.Background())
	current := 0
	send := func(ctx context.Context, request Request) {
		for range members {
			if err := e.SendTo(ctx, members[current], renewInterval, request); err == nil ||
				errors.Is(err, rpctypes.ErrLeaseNotFound) {
				return
			}
			current = (current + 1) % len(members)
		}
	}
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for {
			select {
			case <-time.After(renewInterval):
				send(ctx, func(ctx context.Context, client *clientv3.Client) error {
					_, err := client.KeepAliveOnce(ctx, id)
					return err
				})
			case <-ctx.Done():
				send(context.Background(), func(ctx context.Context, client *clientv3.Client) error {
					_, err := client.Revoke(ctx, id)
					return err
				})
				return
			}
		}
	})
	return func() {
		cancel()
		renewing.Wait()
	}
}
