//go:build linux

package heal

import (
	"context"
	"errors"
	"sync"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/clusterlock"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func hasKey(key string) func(context.Context, *clientv3.Client) error {
	return func(ctx context.Context, client *clientv3.Client) error {
		reply, err := client.Get(ctx, key)
		if err == nil && reply.Count == 0 {
			return errors.New("it lacks " + key)
		}
		return err
	}
}

// repeat sends a request without a pause, until it is stopped.
func (c cluster) repeat(m *testbed.Machine, request clientv3.Op) (stop func()) {
	running, cancel := context.WithCancel(c.T.Context())
	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() {
			for running.Err() == nil {
				_ = m.Ask(func(ctx context.Context, client *clientv3.Client) (err error) {
					for err == nil && running.Err() == nil {
						_, err = client.Do(ctx, request)
					}
					return err
				})
			}
		})
	}
	stop = func() { cancel(); clients.Wait() }
	c.T.Cleanup(stop)
	return stop
}

func TestAMemberThatHasLostTheLastWriteIsFoundWithoutAnother(t *testing.T) {
	onSeries(t, "3.6", func(t *testing.T, version string) {
		c := start(t, 3, version)
		leader, m, _ := c.roles()
		c.awaitWitnesses()
		m.MustRun("systemctl", "stop", "etcd-agent")
		c.put("last", "write")
		c.ask(m, "the write", hasKey("last"))
		m.LoseLastWrite()
		if m.Ask(hasKey("last")) == nil {
			t.Fatal("it still has the write")
		}
		c.Expect(3, "status FILE", "differs")

		t.Log("also while the log grows, with writes that only the others make")
		exists := []clientv3.Cmp{clientv3.Compare(clientv3.Version("last"), ">", 0)}
		stop := c.repeat(leader, clientv3.OpTxn(exists, []clientv3.Op{clientv3.OpPut("last", "again")}, nil))
		for range 2 {
			c.Expect(3, "status FILE", "differs")
		}
		stop()

		// Its next comparison could be a minute away.
		leader.MustRun("systemctl", "restart", "etcd-agent")
		m.MustRun("systemctl", "start", "etcd-agent")
		c.awaitRepair(m)
		c.ask(m, "the write", hasKey("last"))
	})
}

// loseAWrite leaves all agents stopped.
func (c cluster) loseAWrite(one, other *testbed.Machine) {
	c.T.Helper()
	for _, m := range c.Members() {
		m.MustRun("systemctl", "stop", "etcd-agent")
	}
	c.put("last", "write")
	for _, m := range c.Members() {
		c.ask(m, "the write", hasKey("last"))
	}
	one.LoseLastWrite()
	other.LoseLastWrite()
}

// They agree with each other, and with the agents' last agreement.
func TestTwoMembersThatHaveLostAWriteOutvoteNobody(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := start(t, 3, "3.6.17")
	sound, one, other := c.roles()
	c.awaitWitnesses()
	c.loseAWrite(one, other)
	for _, m := range c.Members() {
		m.MustRun("systemctl", "start", "etcd-agent")
	}
	c.awaitRefusal(sound, "more than one member may be corrupt")
	c.Expect(3, "status FILE", "no majority agrees")

	t.Log("nor later, under writes that hide which of them is ahead")
	c.repeat(one, clientv3.OpPut("other", "write"))
	c.compareNow()
	const doubt = "no majority has agreed"
	c.awaitRefusal(sound, doubt)
	c.Await(3, "status FILE", doubt, "--from-member "+sound.Name)
}

func TestAMemberThatIsAheadIsNotRepairedUnderConstantWrites(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := start(t, 3, "3.6.17")
	sound, one, other := c.roles()
	c.awaitWitnesses()
	c.loseAWrite(one, other)
	c.repeat(one, clientv3.OpPut("other", "write"))
	for _, m := range c.Members() {
		m.MustRun("systemctl", "start", "etcd-agent")
	}
	c.awaitRefusal(sound, "no majority has agreed")
	c.Await(3, "status FILE", "--from-member "+sound.Name)
	// The refusal leaves no hold.
	if err := one.Ask(func(ctx context.Context, client *clientv3.Client) error {
		lock, err := clusterlock.Read(ctx, client)
		if err == nil && lock.Holder != nil {
			return errors.New(lock.Holder.String())
		}
		return err
	}); err != nil {
		t.Error(err)
	}
}

// The hold has another revision there than on the others.
func TestAMemberThatIsAheadIsNotRepairedAfterItHasHeldTheLock(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := start(t, 3, "3.6.17")
	sound, one, other := c.roles()
	c.awaitWitnesses()
	c.loseAWrite(one, other)
	c.repeat(one, clientv3.OpPut("other", "write"))
	holder := observed.LockHolder{Name: sound.Name, Reason: observed.ForDefrag, MemberID: member.ID(c.status(sound).Header.MemberId)}
	c.ask(sound, "the lock", func(ctx context.Context, client *clientv3.Client) error {
		lock, err := clusterlock.Read(ctx, client)
		if err == nil {
			_, err = lock.Take(ctx, client, holder, clientv3.NoLease)
		}
		return err
	})
	for _, m := range c.Members() {
		m.MustRun("systemctl", "start", "etcd-agent")
	}
	sound.WaitForJournal("etcd-agent", "released the maintenance lock")
	c.awaitRefusal(sound, "no majority has agreed")
}

// In a large database, a lost write can go unnoticed for two hours.
func TestAMemberThatIsBehindDoesNotGetAheadByHoldingTheLock(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := start(t, 3, "3.6.17", "clients: [{name: app, write: [app/]}]")
	leader, m, _ := c.roles()
	c.awaitWitnesses()
	leader.MustRun("systemctl", "stop", "etcd-agent")
	c.put("last", "write")
	c.ask(m, "the write", hasKey("last"))
	m.LoseLastWrite()
	for _, request := range []string{testbed.PreReboot, testbed.SteadyState, testbed.PreReboot, testbed.SteadyState} {
		c.Eventually(request, func() error {
			if granted, reply := m.AskFleetLock(request); !granted {
				return errors.New(reply)
			}
			return nil
		})
	}
	if own, theirs := c.status(m).Header.Revision, c.status(leader).Header.Revision; own >= theirs {
		t.Fatalf("it is at revision %d, and the others at %d", own, theirs)
	}
	c.repeat(leader, clientv3.OpPut("other", "write"))
	leader.MustRun("systemctl", "start", "etcd-agent")
	c.awaitRepair(m)
	c.ask(m, "the write", hasKey("last"))
}

// An agent stores a newer agreement with each action, so after a power cut the disks have different ones.
func TestALateAgentsAgreementRestoresNoTrustInAMajority(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := start(t, 3, "3.6.17")
	sound, one, other := c.roles()
	c.awaitWitnesses()
	for range 5 {
		c.put("earlier", "write")
	}
	c.raiseCorrupt(one)
	sound.WaitForJournal("etcd-agent", "cleared the alarm")
	c.loseAWrite(one, other)
	c.makeLeader(one)
	one.MustRun("systemctl", "start", "etcd-agent")
	other.MustRun("systemctl", "start", "etcd-agent")
	c.Eventually("the doubt to be on record", func() error {
		return testbed.Lacks(c.agent(other, member.AgentStatusPath), `"changed":true`)
	})

	c.repeat(one, clientv3.OpPut("other", "write"))
	c.compareNow()
	c.awaitRefusal(sound, "no majority has agreed")
}

func TestAMemberThatWasBehindWhileAThirdWasDownOutvotesNobody(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := start(t, 3, "3.6.17")
	sound, one, other := c.roles()
	c.awaitWitnesses()
	c.loseAWrite(one, other)
	other.MustRun("systemctl", "stop", "etcd-member")
	sound.MustRun("systemctl", "start", "etcd-agent")
	one.MustRun("systemctl", "start", "etcd-agent")
	c.Eventually("the difference to be known", func() error {
		return testbed.Lacks(c.agent(sound, member.AgentStatusPath), `"knownToDiffer":["`)
	})

	c.repeat(one, clientv3.OpPut("other", "write"))
	other.MustRun("systemctl", "start", "etcd-member")
	c.WaitForVoters(c.Members()...)
	c.compareNow()
	c.awaitRefusal(sound, "no majority has agreed")
}

// It refuses a compaction to a revision that it lacks, so no hash of its own covers the same revisions as theirs.
func TestAMemberThatHasFallenBehindACompactionIsFoundUnderWrites(t *testing.T) {
	onlyInSoak(t)
	onSeries(t, "3.6", func(t *testing.T, version string) {
		c := start(t, 3, version)
		leader, m, _ := c.roles()
		c.awaitWitnesses()
		m.MustRun("systemctl", "stop", "etcd-agent")
		c.put("last", "write")
		c.ask(m, "the write", hasKey("last"))
		m.LoseLastWrite()
		exists := []clientv3.Cmp{clientv3.Compare(clientv3.Version("last"), ">", 0)}
		c.repeat(leader, clientv3.OpTxn(exists, []clientv3.Op{clientv3.OpPut("last", "again")}, nil))
		c.repeat(leader, clientv3.OpPut("other", "write"))
		c.ask(leader, "a compaction", func(ctx context.Context, client *clientv3.Client) error {
			revision := c.status(leader).Header.Revision
			if revision < c.status(m).Header.Revision+1000 {
				return errors.New("no member is far behind yet")
			}
			_, err := client.Compact(ctx, revision)
			return err
		})
		for range 2 {
			c.Expect(3, "status FILE", "differs")
		}

		// Its next comparison could be a minute away.
		leader.MustRun("systemctl", "restart", "etcd-agent")
		m.MustRun("systemctl", "start", "etcd-agent")
		c.awaitRepair(m)
		c.ask(m, "the write", hasKey("last"))
	})
}
