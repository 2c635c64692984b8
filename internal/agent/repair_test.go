package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testdb"
)

// A scene is a cluster of a, b and c, which a leads.
type scene struct {
	answers  []health.Answer
	evidence health.Evidence
	agents   map[string]member.AgentNotes
	lock     observed.Maintenance
}

func newScene() *scene {
	s := &scene{answers: healthy(), agents: map[string]member.AgentNotes{"a": {}, "b": {}, "c": {}}}
	for i, peer := range s.answers[0].Members {
		s.answers[i].Member, s.answers[i].Status.Version = peer.Name, "3.6.17"
	}
	return s
}

func (s *scene) down(i int) { s.answers[i] = health.Answer{Endpoint: s.answers[i].Endpoint} }

func (s *scene) raise(kind string) {
	for _, answer := range s.answers {
		if answer.Status != nil {
			answer.Status.Alarms = []observed.Alarm{{Kind: kind, MemberID: 3}}
		}
	}
}

func (s *scene) report() *health.Report { return health.Survey(s.answers, s.evidence, "104857600") }

func wantRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestWhatKeepsAMemberFromItsRepair(t *testing.T) {
	now := time.Date(2026, 5, 5, 0, 0, 0, 0, time.UTC)
	repaired := func(ago time.Duration) func(*scene) {
		return func(s *scene) {
			s.agents["b"] = member.AgentNotes{LastRepair: member.AgentAction{At: now.Add(-ago), Member: "a"}}
		}
	}
	holder := func(id member.ID, reason observed.LockReason) *observed.LockHolder {
		return &observed.LockHolder{Name: "someone", MemberID: id, Reason: reason}
	}
	permitted := func(s *scene) { s.raise(health.Corrupt); s.agents["a"] = member.AgentNotes{Permits: "c"} }
	for name, test := range map[string]struct {
		change func(*scene)
		want   string
	}{
		"nothing":          {func(*scene) {}, ""},
		"another is down":  {func(s *scene) { s.down(1) }, "b does not serve"},
		"it is alone":      {func(s *scene) { s.down(0); s.down(1) }, "no quorum"},
		"a learner":        {func(s *scene) { s.answers[0].Members[1].IsLearner = true }, "b does not serve"},
		"it was removed":   {func(s *scene) { s.answers[0].Members[2].Name = "d" }, "no voter"},
		"another cluster":  {func(s *scene) { s.evidence.Lock.ID = 8 }, "recorded cluster"},
		"a downgrade":      {func(s *scene) { s.answers[0].Status.StorageSeries, s.answers[0].Status.DowngradeTo = 5, 5 }, "downgrade"},
		"an upgrade":       {func(s *scene) { s.answers[1].Status.Version = "3.7.4" }, "hashes prove nothing"},
		"no way to join":   {func(s *scene) { s.evidence.Auth.BlocksJoins = true }, "could not join again"},
		"a pause in etcd":  {func(s *scene) { s.lock.Pause = &observed.Pause{} }, "paused"},
		"a pause on disk":  {func(s *scene) { s.agents["b"] = member.AgentNotes{Paused: "paused\x1b[2J"} }, "paused [2J"},
		"a silent agent":   {func(s *scene) { delete(s.agents, "b") }, "the agent of b does not answer"},
		"a hold":           {func(s *scene) { s.agents["a"] = member.AgentNotes{Busy: "is on hold"} }, "a is on hold"},
		"a full disk":      {func(s *scene) { s.agents["c"] = member.AgentNotes{DiskFree: new(int64(1 << 20))} }, "room"},
		"a repair today":   {repaired(23 * time.Hour), "one repair a day"},
		"a fast clock":     {repaired(-time.Hour), "one repair a day"},
		"yesterday's":      {repaired(25 * time.Hour), ""},
		"a wrong year":     {repaired(-9000 * time.Hour), ""},
		"another's reboot": {func(s *scene) { s.lock.Holder = holder(1, observed.ForReboot) }, "holds the maintenance lock"},
		"its own reboot":   {func(s *scene) { s.lock.Holder = holder(3, observed.ForReboot) }, ""},
		"a command":        {func(s *scene) { s.lock.Holder = holder(0, observed.ForCommand) }, "holds the maintenance lock"},
		"an alarm":         {func(s *scene) { s.raise(health.Corrupt) }, "has not let it go ahead"},
		"the leader's yes": {permitted, ""},
		"a follower's yes": {func(s *scene) { s.raise(health.Corrupt); s.agents["b"] = member.AgentNotes{Permits: "c"} }, "leader"},
		"it has recovered": {func(s *scene) { s.answers = newScene().answers }, "just started"},
		"it was stopped": {func(s *scene) {
			stops := map[string]member.Stop{"c": {By: "alice", ClusterID: 9, MemberID: 3}}
			s.answers[0].Stops, s.answers[1].Stops = stops, stops
		}, "stopped by alice"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			s.down(2)
			test.change(s)
			v := &survey{Report: s.report(), self: s.report().Member("c"), agents: s.agents}
			wantRefusal(t, v.checkRepair(&suspicion{failure: observed.CorruptDatabase}, s.lock, now), test.want)
		})
	}
}

func TestAMemberThatMayHaveCopiedTheDamageIsNoWitness(t *testing.T) {
	report := newScene().report()
	wantRefusal(t, report.CheckWitnesses("c", member.Agreement{Cluster: 9, Voters: []member.ID{1, 2, 3}}), "")
	wantRefusal(t, report.CheckWitnesses("c", member.Agreement{Cluster: 9, Voters: []member.ID{1, 2}}), "")
	wantRefusal(t, report.CheckWitnesses("c", member.Agreement{}), "never seen all members agree")
	wantRefusal(t, report.CheckWitnesses("c", member.Agreement{Cluster: 8, Voters: []member.ID{1, 2, 3}}), "never seen")
	wantRefusal(t, report.CheckWitnesses("c", member.Agreement{Cluster: 9, Voters: []member.ID{1, 7, 3}}), "may have copied")

	last := member.Agreement{Cluster: 9, Voters: []member.ID{1, 2, 3}, Snapshots: member.SnapshotMarks{2: "0.1"}}
	for name, test := range map[string]struct {
		now  member.SnapshotMarks
		want string
	}{
		"no snapshot since":     {member.SnapshotMarks{2: "0.1"}, ""},
		"a restart":             {nil, ""},
		"a first snapshot":      {member.SnapshotMarks{1: "0.2"}, "may have copied"},
		"another snapshot":      {member.SnapshotMarks{2: "0.3"}, "may have copied"},
		"the suspect's own one": {member.SnapshotMarks{3: "0.4"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			var a agent
			a.noteAgreement(last)
			a.noteAgreement(last.WithoutCopies(test.now))
			// Another agent still tells of the earlier one, and this one restarts.
			a.learn(9, map[string]member.AgentNotes{"b": {Agreement: last}})
			stored := must.Get(member.ParseActionLog(a.board.read().log.Text())).Agreement
			wantRefusal(t, report.CheckWitnesses("c", stored.WithoutCopies(last.Snapshots)), test.want)
		})
	}
}

func TestALoneVoterCannotVouchForItself(t *testing.T) {
	s := newScene()
	s.answers = s.answers[:1]
	s.answers[0].Members = s.answers[0].Members[:1]
	s.raise(health.Corrupt)
	err := new(agent).compareServing(t.Context(), &survey{Report: s.report()}, s.answers[0])
	wantRefusal(t, err, "no other voter")
}

func TestALargeDatabaseIsComparedAfterEachHourWithoutWrites(t *testing.T) {
	var idle idleness
	var compared []int
	began := time.Now()
	for minute := range 400 {
		// There is a write every 50 minutes, and the last is at 200.
		if idle.hasLasted(int64(min(minute, 200)/50), began.Add(time.Duration(minute)*time.Minute)) {
			compared = append(compared, minute)
		}
	}
	if !slices.Equal(compared, []int{260, 320, 380}) {
		t.Errorf("it is compared in the minutes %v", compared)
	}
}

func TestOnlyAFaultInTheContentProvesDamage(t *testing.T) {
	sound, garbage := testdb.Database(t), []byte(strings.Repeat("garbage!", 4096))
	for name, test := range map[string]struct {
		database, log []byte
		failure       observed.Failure
		want          string
	}{
		"sound files":             {sound, make([]byte, 64), observed.CorruptLog, "can be read"},
		"its first pages":         {slices.Concat(garbage, sound), nil, observed.CorruptDatabase, ""},
		"its later pages":         {slices.Concat(sound[:2*os.Getpagesize()], garbage, garbage), nil, observed.Panic, ""},
		"a file that is cut off":  {sound[:3*os.Getpagesize()], nil, observed.Panic, ""},
		"a file that is not seen": {nil, nil, observed.CorruptDatabase, "cannot check"},
		"a log":                   {sound, garbage, observed.CorruptLog, ""},
		"a log that etcd accepts": {sound, garbage, observed.Panic, "can be read"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for path, content := range map[string][]byte{"snap/db": test.database, "wal/0.wal": test.log} {
				if path = filepath.Join(dir, path); content != nil {
					must.Succeed(t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600))
				}
			}
			_, err := proveDamage(&suspicion{failure: test.failure}, dir)
			wantRefusal(t, err, test.want)
		})
	}
}

func TestWhoIsDefragmentedUnderTheAlarm(t *testing.T) {
	type sizes [3][2]int64
	for name, test := range map[string]struct {
		// mib is each database's size and what is in use, of a quota of 100.
		mib          sizes
		defragmented map[member.ID]int64
		want         string
	}{
		"all, the leader last":           {sizes{{100, 10}, {100, 10}, {97, 10}}, nil, "[b c a]"},
		"none once all have room":        {sizes{{10, 10}, {50, 45}, {10, 9}}, nil, "[]"},
		"none if they would stay full":   {sizes{{100, 99}, {100, 99}, {100, 99}}, nil, "take 99 MiB on a"},
		"the rest once one has shrunk":   {sizes{{100, 99}, {60, 60}, {100, 99}}, map[member.ID]int64{2: 99 << 20}, "[c a]"},
		"none again that stayed full":    {sizes{{10, 10}, {99, 97}, {10, 10}}, map[member.ID]int64{2: 97 << 20}, "take 99 MiB on b"},
		"again once more has been freed": {sizes{{10, 10}, {99, 50}, {10, 10}}, map[member.ID]int64{2: 97 << 20}, "[b]"},
	} {
		s := newScene()
		for i, mib := range test.mib {
			s.answers[i].Status.DBSize, s.answers[i].Status.DBSizeInUse = mib[0]<<20, mib[1]<<20
		}
		due, err := planRoom(s.report(), test.defragmented)
		var names []string
		for _, m := range due {
			names = append(names, m.Name)
		}
		if got := fmt.Sprint(names, err); !strings.Contains(got, test.want) || test.want[0] == '[' && err != nil {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
	wantRefusal(t, checkDefrag(health.Member{Version: "3.6.4"}, member.AgentNotes{}), "can corrupt")
	wantRefusal(t, checkDefrag(health.Member{Name: "b"}, member.AgentNotes{TakesSnapshot: true}), "b is uploading a snapshot")
	tight := member.AgentNotes{DiskFree: new(int64(1 << 30))}
	wantRefusal(t, checkDefrag(health.Member{Version: "3.6.17", DBSizeInUse: 1 << 30}, tight), "no room")
}

func TestAFullDatabaseIsTriedOnceAndAfterACompactionThatMayHaveMadeRoom(t *testing.T) {
	full := health.Member{Quota: 100 << 20, DBSize: 100 << 20, DBSizeInUse: 100 << 20}
	if !mayHaveGaps(full, 0, nil) {
		t.Error("it is not tried at first")
	}
	for name, test := range map[string]struct {
		compacted, atLastDefrag int64
		want                    bool
	}{
		"no compaction":      {0, 0, false},
		"a few entries":      {100, 0, false},
		"many entries":       {9000, 0, true},
		"it has been tried":  {9000, 9000, false},
		"another compaction": {18000, 9000, true},
		"it does not tell":   {uncounted, 9000, false},
		"it has restarted":   {0, 9000, true},
	} {
		if got := mayHaveGaps(full, test.compacted, map[member.ID]int64{full.ID: test.atLastDefrag}); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
