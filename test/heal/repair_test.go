//go:build linux

package heal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

const logs = member.EtcdData + "/wal/*.wal"

func TestADamagedDatabaseIsRepairedOnceADay(t *testing.T) {
	onSeries(t, "3.7", func(t *testing.T, version string) {
		c := start(t, 3, version, "os: flatcar")
		writer := c.StartWriter()
		_, victim, next := c.roles()
		c.damage(victim, testbed.Database, 0)
		c.awaitRepair(victim)
		c.CheckWrites(writer, c.Members()...)
		must.Succeed(t, etcddb.CheckLog(must.Get(filepath.Glob(setAside(victim)[0] + "/wal/*.wal"))[0]))

		t.Log("the evidence is on record, and the old data is shown")
		const evidence = "snap/db is damaged"
		c.Expect(0, "history FILE", "repair ", evidence, "the other 2 voters agree")
		c.Await(0, "status FILE", victim.Name+" keeps", "of data that was set aside")
		must.Succeed(t, testbed.Lacks(c.agent(victim, "/metrics"), `etcdgen_actions_total{action="repair",result="success"} 1`, evidence))

		t.Log("the others know of it after a power cut, even if the member itself has forgotten")
		c.Eventually("the record to spread", func() error {
			return testbed.Lacks(next.Run("cat", member.ActionsFile).Stdout, evidence) // it may be its first
		})
		testbed.PowerOff(c.Members()...)
		victim.WriteFile(member.ActionsFile, "{damaged", 0o644)
		next.Damage(logs, 4096)
		testbed.PowerOn(c.Members()...)
		c.awaitRefusal(next, "at most one repair a day", victim)
		c.Await(3, "status FILE", "this member is not repaired: "+victim.Name+" was repaired at")

		t.Log("a day later, a damaged log is repaired too")
		c.letADayPass()
		next.WaitForJournal("etcd-agent", "repairing this member", ".wal is damaged")
		c.WaitForVoters(c.Members()...)
		c.CheckWrites(writer, c.Members()...)

		t.Log("old data is deleted once the cluster is healthy")
		dir := filepath.Dir(setAside(victim)[0])
		longAgo := time.Now().AddDate(0, 0, -member.DaysToKeep-1)
		must.Succeed(t, os.WriteFile(dir+"/noticed", nil, 0o644), os.Chtimes(dir+"/noticed", longAgo, longAgo))
		victim.MustRun("systemctl", "restart", "etcd-agent")
		victim.WaitForJournal("deleted old data")
		c.wantSetAside(next)
	})
}

func (c cluster) letADayPass() {
	for _, m := range c.Members() {
		m.MustRun("systemctl", "stop", "etcd-agent")
	}
	for _, m := range c.Members() {
		log, _ := member.ParseActionLog(m.ReadFile(member.ActionsFile)) // the agent too takes a damaged one for empty
		log.LastRepair.At = time.Now().Add(-25 * time.Hour)
		m.WriteFile(member.ActionsFile, log.Text(), 0o644)
		m.MustRun("systemctl", "start", "etcd-agent")
	}
}

func TestARottenLeaderIsRepairedUnderTheAlarm(t *testing.T) {
	onSeries(t, "3.6", func(t *testing.T, version string) {
		c := start(t, 3, version, "clients: [{name: app, write: [app/]}]")
		writer := c.StartWriter()
		leader, follower, _ := c.roles()
		c.awaitWitnesses()
		c.Expect(0, "maintenance pause FILE")
		c.rot(leader, canaryValue, rotten)
		c.makeLeader(leader) // it has stood still meanwhile
		c.awaitRefusal(leader, "paused")

		// A silent agent holds the repair up between the two pauses.
		follower.MustRun("systemctl", "stop", "etcd-agent")
		c.Expect(0, "maintenance resume FILE")
		c.raiseCorrupt(leader)
		c.Expect(0, "maintenance pause FILE")
		follower.MustRun("systemctl", "start", "etcd-agent")

		// The refusal alone could be left over from the first pause.
		c.Await(3, "status FILE", "the alarm CORRUPT is not cleared", "this member is not repaired: automatic maintenance is paused")
		c.wantSetAside()
		c.Expect(0, "maintenance resume FILE", "resumed")
		c.awaitRepair(leader)
		leader.WaitForJournal("etcd-agent", "transferred leadership")
		c.WaitForWrite(writer)
		c.CheckWrites(writer, c.Members()...)
		c.Await(0, "history FILE", "its hash differs", "CORRUPT: all")
	})
}

// The next leader's agent has no other reason to compare so large a database.
func TestADifferenceInALargeDatabaseOutlastsAChangeOfLeader(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := start(t, 3, "3.6.17")
	leader, next, _ := c.roles()
	c.awaitWitnesses()
	c.Expect(0, "maintenance pause FILE")
	c.rot(leader, canaryValue, rotten)
	c.makeLeader(leader)
	c.awaitRefusal(leader, "paused")
	for c.status(leader).DbSize < health.HashLimit {
		c.put("large", strings.Repeat("x", 1<<20))
	}
	c.makeLeader(next)
	time.Sleep(12 * time.Second) // for two of the agents' rounds
	c.Expect(0, "maintenance resume FILE")
	c.awaitRepair(leader)
}

// Both fail etcd's check at the start, and only the hashes of the others tell them apart.
func TestOfTwoMembersThatRestartOnlyTheCorruptOneIsRepaired(t *testing.T) {
	onSeries(t, "3.5", func(t *testing.T, version string) {
		// etcd 3.5 knows of no peer to ask until it has taken a raft snapshot.
		c := start(t, 3, version+", options: {snapshot-count: 100}")
		writer := c.StartWriter()
		_, corrupt, sound := c.roles()
		c.awaitWitnesses()
		c.Expect(0, "maintenance pause FILE")
		c.rot(corrupt, canaryValue, rotten)
		c.restartUntilTheCheckFails(sound)
		c.Await(3, "status FILE", "either may be the corrupt one", "do not reset it")
		sound.WaitForJournal("found different hash values")
		c.Expect(0, "maintenance resume FILE")
		c.awaitRefusal(sound, "more than one member may be corrupt")
		c.awaitRefusal(corrupt, sound.Name+" does not serve")

		corrupt.MustRun("systemctl", "stop", "etcd-member")
		c.ask(sound, "the right value", servesCanary(canaryValue))
		c.restartUntilTheCheckFails(corrupt)
		c.awaitRepair(corrupt)
		corrupt.WaitForJournal("repairing this member: etcd does not start, since its hash differs")
		c.CheckWrites(writer, c.Members()...)
	})
}

// restartUntilTheCheckFails allows for a peer that is slow to give its hash, which etcd's check skips.
func (c cluster) restartUntilTheCheckFails(m *testbed.Machine) {
	c.T.Helper()
	m.MustRun("systemctl", "restart", "etcd-member")
	c.Eventually(m.Name+" to fail etcd's check", func() error {
		err := testbed.Lacks(m.Journal(), "found data inconsistency with peers")
		if err != nil && m.Ask(servesCanary("")) == nil {
			m.MustRun("systemctl", "restart", "etcd-member")
		}
		return err
	})
}

func TestNothingIsRepairedWithoutAMajorityOfSoundMembers(t *testing.T) {
	onlyInSoak(t)
	onSeries(t, "3.7", func(t *testing.T, version string) {
		c := start(t, 3, version)
		c.awaitAgreement()
		sound, first, second := c.roles()

		t.Log("a partition")
		c.Partition(second)
		c.rot(first, canaryValue, rotten)
		c.awaitRefusal(first, second.Name+" does not serve")

		t.Log("two are corrupt")
		other := strings.Repeat("?", len(canaryValue))
		c.rot(second, canaryValue, other)
		c.Heal()
		for _, m := range c.Members() {
			c.awaitRefusal(m, "more than one member may be corrupt")
		}

		t.Log("two have the same damage, and outvote the sound one")
		c.rot(second, other, rotten)
		c.awaitRefusal(sound, "has changed since all members had the same")
	})
}

func TestAFollowerThatCatchesUpFromARottenLeaderIsNoWitness(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := start(t, 3, "3.6.17, options: {snapshot-count: 20, snapshot-catchup-entries: 10}")
	c.awaitAgreement()
	leader, behind, sound := c.roles()
	c.copyLeader(leader, behind, func() { c.rot(leader, canaryValue, rotten) })
	c.ask(behind, "the leader's value", servesCanary(rotten))
	c.awaitRefusal(sound, "may have copied damaged data")
}

func TestTheAdviceOfStatusSavesASoundMemberThatIsOutvoted(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := start(t, 3, "3.6.17")
	first, second, sound := c.roles()
	for _, m := range c.Members() {
		m.MustRun("systemctl", "stop", "etcd-agent")
	}
	c.rot(first, canaryValue, rotten)
	c.rot(second, canaryValue, rotten)

	restore := "restore FILE --from-member " + sound.Name
	c.Await(3, "status FILE", "may have copied damaged data", "`sudo systemctl stop etcd-member`", "--from-member "+sound.Name)
	c.Expect(1, restore+" --yes", "has a quorum")
	first.MustRun("systemctl", "stop", "etcd-member")
	second.MustRun("systemctl", "stop", "etcd-member")
	c.Expect(0, restore+" --yes")
	for _, m := range c.Members() {
		c.ask(m, "the right value", servesCanary(canaryValue))
	}
}

func TestACrashIsNoProof(t *testing.T) {
	onlyInSoak(t)
	onSeries(t, "3.6", func(t *testing.T, version string) {
		bed := testbed.New(t, config(3, version))
		m := bed.Machine("etcd-3")
		m.LimitDataDisk("400m")
		c := boot(bed)
		writer := c.StartWriter()
		restart := func() { m.MustRun("systemctl", "restart", "etcd-member") }

		t.Log("a bad option")
		settings := m.ReadFile(member.EtcdEnv)
		m.WriteFile(member.EtcdEnv, settings+"ETCD_AUTH_TOKEN=bad\n", 0o644)
		restart()
		c.awaitRefusal(m, "etcd fails for a reason other than its data")
		m.WriteFile(member.EtcdEnv, settings, 0o644)

		// The testbed cannot limit a container's memory, so these are the Go runtime's and etcd's words alone.
		for _, line := range []string{"fatal error: runtime: out of memory", "panic: failed to open database"} {
			t.Log(line)
			m.Hook("podman", `[[ $1 = run ]] && { echo '`+line+`'; exit 2; }; real "$@"`)
			restart()
			c.awaitRefusal(m, "its files can be read, so they may not be why etcd fails: "+line)
		}
		m.Hook("podman", "")
		c.WaitForVoters(c.Members()...)

		t.Log("a full disk")
		m.Run("sh", "-c", "head -c 400m /dev/zero >"+member.DataDir+"/filler")
		// The database file has up to 16 MiB to spare.
		for range 20 {
			c.put("large", strings.Repeat("x", 1<<20))
		}
		m.WaitForJournal("no space left")
		c.awaitRefusal(m, "etcd fails for a reason other than its data")
		m.MustRun("rm", member.DataDir+"/filler")
		c.WaitForVoters(c.Members()...)
		c.wantSetAside()
		c.CheckWrites(writer, c.Members()...)
	})
}

func TestASingleMemberIsDefragmentedWhenFullAndNeverRepaired(t *testing.T) {
	onSeries(t, "3.5", func(t *testing.T, version string) {
		c := startSmall(t, 1, version, withRepair)
		m, writer := c.Members()[0], c.StartWriter()
		c.burst()
		c.endBurst()
		c.WaitForWrite(writer)
		c.CheckWrites(writer, m)
		writer.Stop()

		t.Log("what runs as root takes only its own requests, and only from etcd's user")
		ask := func(user, requests string) string {
			result := m.Run("sh", "-c", `printf "$1" | setpriv --reuid=$0 --regid=$0 --clear-groups socat -t 20 - UNIX:$2`,
				user, requests, member.MaintenanceSocket)
			return result.Stdout + result.Stderr
		}
		must.Succeed(t, testbed.Lacks(ask("232", `rejoin discard\n$(reboot)\n\nrepair {}\n`), "unknown request", "needs the machine's lock"))
		m.WriteFile(member.HoldFile, "for a test\n", 0o644)
		c.Eventually("the lock", func() error { return testbed.Lacks(ask("232", `lock x\nrepair {}\n`), "has a hold") })
		m.Remove(member.HoldFile)
		if !layout.OnlyRoot() {
			must.Succeed(t, testbed.Lacks(ask("1000", `failures\n`), "Permission denied"))
		}

		t.Log("only a person clears CORRUPT where there is nothing to compare")
		c.raiseCorrupt(m)
		m.WaitForJournal("the alarm CORRUPT is not cleared: there is no other voter")
		c.Expect(0, "alarm disarm FILE --yes")

		c.damage(m, testbed.Database, 0)
		c.awaitRefusal(m, "no quorum")
	})
}

// BenchmarkRepair gives the time from the damage until the member votes again. Each takes a cluster of its own.
func BenchmarkRepair(b *testing.B) {
	for _, version := range versions {
		for name, strike := range map[string]func(cluster, *testbed.Machine){
			"database": func(c cluster, m *testbed.Machine) { c.damage(m, testbed.Database, 0) },
			"value":    func(c cluster, m *testbed.Machine) { c.rot(m, canaryValue, rotten) },
		} {
			b.Run(version+"/"+name, func(b *testing.B) {
				var longest time.Duration
				for b.Loop() {
					c := start(b, 3, version)
					writer := c.StartWriter()
					leader, _, _ := c.roles()
					c.awaitWitnesses()
					began := time.Now()
					strike(c, leader)
					c.awaitRepair(leader)
					longest = max(longest, time.Since(began))
					c.CheckWrites(writer, c.Members()...)
					writer.Stop()
					testbed.PowerOff(c.Members()...)
				}
				b.ReportMetric(longest.Seconds(), "s-until-it-votes")
			})
		}
	}
}
