package restore

import (
	"fmt"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/backup/pitr"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// A restore changes the records and the store, so only one of the two runs may be asked which cluster is meant.
func TestTheSameCommandFinishesARestoreWhetherItAsksOrNot(t *testing.T) {
	const original, empty, restored = 0xa, 0xe, 0xf
	request := func(at string, named, found member.ID) Request {
		point := s3store.Point{History: &s3store.History{ID: found}}
		return Request{backup: &pitr.Database{Point: point}, asked: fmt.Sprintf("s3://bucket at %q", at), named: named}
	}
	for name, c := range map[string]struct {
		first, second Request
		resumes       bool
	}{
		"the same answer":        {request("", original, original), request("", original, original), true},
		"no question":            {request("", original, original), request("", 0, restored), true},
		"no question, at a time": {request("7", original, original), request("7", 0, original), true},
		"only the second asks":   {request("7", 0, original), request("7", original, original), true},
		"an earlier release":     {request("7", 0, 0), request("7", 0, original), true},
		"another answer":         {request("", empty, empty), request("", original, original), false},
		"another cluster":        {request("7", empty, empty), request("7", 0, original), false},
		"another time":           {request("7", original, original), request("8", 0, original), false},
		"the restored cluster":   {request("", original, original), request("", restored, restored), false},
	} {
		m := &fleet.Machine{}
		m.State.Restore.Note = &member.RestoreNote{Cluster: member.Lineage{ID: restored}, Source: c.first.source(), Began: time.Now()}
		j := &Job{request: c.second, participants: participants{m}, report: &health.Report{Quorum: true, ClusterID: restored}}
		if resumes := must.Get(j.findUnfinished(t.Context())); resumes != c.resumes {
			t.Errorf("%s: the second run finishes the first: %t", name, resumes)
		}
	}
}

// The first member went down during a restore, which was cancelled on the others. A second went on without it,
// and was cut off. Now that member is back, with its note and the data that it had unpacked.
func TestTheNoteOfACancelledRestoreDoesNotPassForTheLatest(t *testing.T) {
	old := member.Lineage{ID: 0xa, Generation: 1}
	second := Request{Snapshot: &etcddb.Info{SHA256: "second"}}
	wanted := member.RestoreNote{Cluster: member.Replace(0xc, old), First: "m2", Source: second.source(), Began: time.Now()}
	for name, c := range map[string]struct {
		cancelled member.Lineage
		request   Request
		report    health.Report
		start     step
	}{
		"resumed":              {member.Replace(0xb, old), Request{}, health.Report{Recorded: old}, stopMembers},
		"after two attempts":   {member.Replace(0xb, member.Replace(0xd, old)), Request{}, health.Report{Recorded: old}, stopMembers},
		"run again, it serves": {member.Replace(0xb, old), second, health.Report{Recorded: wanted.Cluster, Quorum: true, ClusterID: 0xc}, joinOthers},
	} {
		m1, m2 := &fleet.Machine{}, &fleet.Machine{}
		m1.Name, m1.State.Hold, m1.State.Restore.Unpacked = "m1", member.HeldForRestore, c.cancelled.ID
		m1.State.Restore.Note = &member.RestoreNote{Cluster: c.cancelled, First: "m1", Source: "snapshot first", Began: wanted.Began.Add(-time.Hour)}
		m2.Name, m2.State.Restore.Note = "m2", &wanted
		if !c.report.Quorum {
			m2.State.Hold, m2.State.Restore.Unpacked = member.HeldForRestoredData, wanted.Cluster.ID
		}
		j := &Job{request: c.request, participants: participants{m1, m2}, report: &c.report}
		if _, err := j.findUnfinished(t.Context()); err != nil || j.start != c.start || j.note.Source != wanted.Source {
			t.Errorf("%s: goes on with %q at step %d: %v", name, j.note.Source, j.start, err)
		}
	}
}

func TestARestoreThatStartedOverIsTheLatestWhateverTheClocks(t *testing.T) {
	var earlier, later observed.State
	earlier.Restore.Note = &member.RestoreNote{Cluster: member.Replace(0xb, member.Lineage{ID: 0xa}), Began: time.Now().Add(time.Hour)}
	later.Restore.Note = &member.RestoreNote{Cluster: member.Replace(0xc, earlier.Restore.Note.Cluster), Began: time.Now()}
	for _, states := range [][]observed.State{{earlier, later}, {later, earlier}} {
		if n := observed.LatestNote(states); n != later.Restore.Note {
			t.Errorf("the latest restore is said to be that of %s", n.Cluster.ID)
		}
	}
}

// The first member went down during a second attempt, which was cancelled on the others. A restore that
// abandoned it has finished since, with a lower generation than the note that it comes back with.
func TestARestoreThatAnotherHasOvertakenIsNeitherCancelledNorResumed(t *testing.T) {
	old := member.Lineage{ID: 0xa, Generation: 1}
	cancelled := member.Replace(0xb, member.Replace(0xd, old))
	for name, c := range map[string]struct {
		recorded  member.Lineage
		overtaken bool
	}{
		"no record":             {member.Lineage{}, false},
		"a first record":        {member.Lineage{ID: 0xe}, false},
		"the same cluster":      {old, false},
		"a lower generation":    {member.Replace(0xc, old), true},
		"one that saw the note": {member.Replace(0xc, cancelled), true},
	} {
		m := &fleet.Machine{}
		m.Name, m.State.Hold, m.State.Restore.Unpacked = "m1", member.HeldForRestore, cancelled.ID
		m.State.Restore.Note = &member.RestoreNote{Cluster: cancelled, First: "m1"}
		j := &Job{participants: participants{m}, report: &health.Report{Recorded: c.recorded, ClusterID: c.recorded.ID}}
		if err := checkCancel(j.report, j.participants); (err != nil) != c.overtaken {
			t.Errorf("%s: cancelling gives %v", name, err)
		}
		m.State.Hold = member.HeldForRestoredData
		if resumes, err := j.findUnfinished(t.Context()); resumes == c.overtaken {
			t.Errorf("%s: resumes: %t, %v", name, resumes, err)
		}
	}
}

// m2 was abandoned in the middle of an earlier restore, and the present one has not reached it.
func TestDataThatAnEarlierRestoreHasMovedDoesNotPreventACancel(t *testing.T) {
	recorded := member.Replace(0xb, member.Lineage{ID: 0xa})
	m1, m2 := &fleet.Machine{}, &fleet.Machine{}
	m1.State.Hold, m1.State.Restore.Note = member.HeldForRestore, &member.RestoreNote{Cluster: member.Replace(0xc, recorded)}
	m2.State.Hold, m2.State.Restore.Note = member.HeldForRestoredData, &member.RestoreNote{Cluster: recorded}
	report := &health.Report{Recorded: recorded, ClusterID: recorded.ID}
	if checkCancel(report, participants{m1, m2}) == nil {
		t.Error("it can be cancelled, although the earlier restore's cluster has never started")
	}
	m1.State.HasData, m1.State.DataCluster = true, recorded.ID
	if err := checkCancel(report, participants{m1, m2}); err != nil {
		t.Error(err)
	}
	if checkCancel(report, participants{m2}) == nil {
		t.Error("the earlier restore can be cancelled")
	}
}
