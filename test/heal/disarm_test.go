//go:build linux

package heal

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// startBeforeDisarm holds the leader's agent between its comparison under CORRUPT and the machine's lock, until goOn.
func startBeforeDisarm(t *testing.T) (c cluster, leader, follower *testbed.Machine, goOn func()) {
	c = start(t, 2, "3.6.17")
	for _, m := range c.Members() {
		m.Hook("flock", `if [[ $* == "-n 9" ]]; then
			touch /run/has-compared; until [[ -e /run/may-lock ]]; do sleep 0.1; done
		fi; real "$@"`)
		m.MustRun("systemctl", "restart", member.MaintenanceUnit)
	}
	c.raiseCorrupt(c.Members()[0])
	c.Eventually("a comparison", func() error {
		for i, m := range c.Members() {
			if strings.Contains(m.Run("ls", "/run").Stdout, "has-compared") {
				leader, follower = m, c.Members()[1-i]
				return nil
			}
		}
		return errors.New("no agent has asked for its machine's lock")
	})
	return c, leader, follower, func() { leader.MustRun("touch", "/run/may-lock") }
}

func TestAPauseThatBeginsDuringAComparisonKeepsTheAlarm(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c, leader, _, goOn := startBeforeDisarm(t)
	c.Expect(0, "maintenance pause FILE")
	goOn()
	c.Eventually("the agent to refuse", func() error {
		if strings.Contains(leader.Journal(), "cleared the alarm") {
			t.Fatal("it has cleared the alarm during the pause")
		}
		return testbed.Lacks(leader.Journal(), "automatic maintenance is paused")
	})
}

func TestHistoryHasADisarmThatTakesEffectLate(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	for name, isKilled := range map[string]bool{"its agent gives up": false, "its agent is killed": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, leader, follower, goOn := startBeforeDisarm(t)
			// The request reaches the leader's log, and is committed once the follower is back.
			etcd := follower.ProcessWithFile(testbed.Database)
			must.Succeed(t, etcd.Signal(syscall.SIGSTOP))
			goOn()
			if isKilled {
				time.Sleep(3 * time.Second)
				must.Succeed(t, leader.AgentProcess().Kill())
			} else {
				c.awaitMetric(leader, `etcdgen_actions_total{action="disarm",result="failure"} 1`)
			}
			for _, m := range c.Members() {
				m.MustRun("systemctl", "stop", "etcd-agent")
			}
			must.Succeed(t, etcd.Signal(syscall.SIGCONT))
			c.put("after", "the alarm")
			c.Expect(0, "history FILE", "the same hash; "+member.Unfinished)
		})
	}
}

func TestMembersStillAgreeWhenOneRestartsAfterBothAlarms(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := startSmall(t, 2, "3.5.36", "maintenance: {repair: auto, defrag: off}")
	first, second := c.Members()[0], c.Members()[1]
	// A burst may pass the quota, and then every member refuses a small write whatever it enforces.
	c.raise(first, pb.AlarmType_NOSPACE)
	c.raiseCorrupt(first)
	c.Eventually("the agent to clear it", func() error {
		return testbed.Lacks(first.Journal()+second.Journal(), "cleared the alarm CORRUPT")
	})
	c.wantSameWritesAfterRestart()
}

func TestMembersStillAgreeIfNoSpaceReturnsWhileBothAlarmsAreCleared(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := startSmall(t, 2, "3.5.36", "maintenance: {repair: auto, defrag: off}")
	first, second := c.Members()[0], c.Members()[1]
	running, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	// etcd makes this request for each write that finds no room.
	raise := &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_NOSPACE, MemberID: c.status(first).Header.MemberId}
	for range 4 {
		clients.Go(func() {
			_ = first.Ask(func(_ context.Context, client *clientv3.Client) error {
				for running.Err() == nil {
					_, _ = pb.NewMaintenanceClient(client.ActiveConnection()).Alarm(running, raise)
				}
				return nil
			})
		})
	}
	c.Eventually("NOSPACE", func() error { return testbed.Lacks(strings.Join(c.status(first).Errors, " "), "NOSPACE") })
	c.raiseCorrupt(first)
	c.Eventually("the agent to clear it", func() error {
		return testbed.Lacks(first.Journal()+second.Journal(), "cleared the alarm CORRUPT")
	})
	stop()
	c.wantSameWritesAfterRestart()
}

func TestDefragFailsIfCorruptComesToKeepNoSpaceRaised(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := cluster{testbed.Start(t, testbed.Config(1, "etcd: {version: 3.5.36}")).Console()}
	m := c.Members()[0]
	// These keep a snapshot from fitting into the buffers on its way.
	for i := range 64 {
		c.put(fmt.Sprint("large/", i), strings.Repeat("x", 1<<20))
	}
	c.raise(m, pb.AlarmType_NOSPACE)
	// A defragmentation cannot end while a snapshot is being read.
	reading, endSnapshot := context.WithCancel(t.Context())
	defer endSnapshot()
	snapshot := must.Get(pb.NewMaintenanceClient(c.Client(m).ActiveConnection()).Snapshot(reading, &pb.SnapshotRequest{}))
	must.Get(snapshot.Recv())

	var said strings.Builder
	defrag := c.From.Command("etcdgen", testbed.Words("defrag FILE --yes")...)
	defrag.Stdout, defrag.Stderr = &said, &said
	must.Succeed(t, defrag.Start())
	defer func() { _ = defrag.Process.Kill() }() // it has ended, unless the test fails
	c.Eventually("the copy", func() error {
		return testbed.Lacks(fmt.Sprint(must.Get(filepath.Glob(m.Path(testbed.Database+".tmp*")))), ".tmp")
	})
	must.Succeed(t, defrag.Process.Signal(syscall.SIGSTOP))
	endSnapshot()
	c.raiseCorrupt(m)
	must.Succeed(t, defrag.Process.Signal(syscall.SIGCONT))
	if err := defrag.Wait(); defrag.ProcessState.ExitCode() != 1 || !strings.Contains(said.String(), "the alarm NOSPACE stays raised") {
		t.Errorf("defrag ends with %v, and says:\n%s", err, &said)
	}
}

func (c cluster) wantSameWritesAfterRestart() {
	t := c.T
	c.Members()[1].MustRun("systemctl", "restart", "etcd-member")
	c.WaitForVoters(c.Members()...)
	for _, m := range c.Members() {
		t.Log("a small write through", m.Name, "gives", m.Ask(func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.Put(ctx, "small/"+m.Name, "")
			return err
		}))
	}
	var counts [2]int64
	for i, m := range c.Members() {
		c.ask(m, "a read", func(ctx context.Context, client *clientv3.Client) error {
			reply, err := client.Get(ctx, "small/", clientv3.WithPrefix())
			if err == nil {
				counts[i] = reply.Count
			}
			return err
		})
	}
	if counts[0] != counts[1] {
		t.Errorf("the members have %v of these keys", counts)
	}
}
