package restore

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/snapshot"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// Any earlier snapshot is restored, onto the running cluster or onto blank machines.
func TestNoRevisionComesAgain(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	now, seen, snapshots := revisionEpoch.AddDate(30, 0, 0), int64(500), []int64{100}
	for generation := 1; generation < 1000; generation++ {
		restored := snapshots[random.IntN(len(snapshots))]
		start := must.Get(startRevision(max(restored, seen*random.Int64N(2)), generation, now))
		if start <= seen || start < restored+1e9 || start > 1<<51 {
			t.Fatalf("restore %d of revision %d starts at %d, and clients have seen %d", generation, restored, start, seen)
		}
		seconds := 1 + random.Int64N(100)
		now, seen = now.Add(time.Duration(seconds)*time.Second), start+random.Int64N(seconds*100_000)
		snapshots = append(snapshots, seen)
	}
	if start, err := startRevision(1, 1, revisionEpoch.AddDate(200, 0, 0)); err == nil {
		t.Errorf("a wrong clock gives %d", start)
	}
}

func TestASnapshotMustFitTheQuota(t *testing.T) {
	for quota, fits := range map[string]bool{"": true, "-1": true, "1073741824": false, "1200000000": true} {
		c := &spec.Cluster{Etcd: spec.Etcd{Options: etcdconfig.Options{"quota-backend-bytes": quota}}}
		if err := checkQuota(c, etcddb.Info{DatabaseSize: 1 << 30}); (err == nil) != fits {
			t.Errorf("with the quota %q: %v", quota, err)
		}
	}
}

func TestEachClusterIsToldWhatItLoses(t *testing.T) {
	got := strings.Join(losses(etcddb.Info{Revision: 10}, 0, false, []snapshot.Position{
		{Member: "a", Cluster: 1, Revision: 12}, {Member: "b", Cluster: 2, Revision: 4},
		{Member: "c", Cluster: 1, Revision: 15},
	}), "\n")
	for _, want := range []string{"after revision 10", "1 (a, c) loses revisions 11 to 15", "2 (b) is only at revision 4; if it was rolled back"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
}

func TestARolledBackClusterIsNotJudgedByItsRevisions(t *testing.T) {
	for _, revision := range []int64{9, 10, 11} {
		got := losses(etcddb.Info{Revision: 10}, 1, true, []snapshot.Position{{Member: "a", Cluster: 1, Revision: revision}})
		if !strings.HasSuffix(got[1], "it was rolled back, and loses every write since") {
			t.Errorf("at revision %d, the plan says %q", revision, got)
		}
	}
}

func TestWhichSeriesTakesOverASnapshot(t *testing.T) {
	c := &spec.Cluster{Etcd: spec.Etcd{Version: etcdconfig.Version{Minor: 6, Patch: 17}}}
	for taken, want := range map[int]string{
		0: "<nil>", 3: "first upgrade", 4: "a release of 3.5", 5: "<nil>", 6: "<nil>", 7: "a release of 3.7", 99: "upgrade etcdgen",
	} {
		err := checkVersion(c, etcddb.Info{Version: etcdconfig.Version{Minor: taken}})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("a snapshot of 3.%d gives %v, want %q", taken, err, want)
		}
	}
}

// The survivor a is at revision 10 of cluster 1.
func TestOnlyIntactDataOfTheSameClusterIsFurtherAhead(t *testing.T) {
	for name, test := range map[string]struct {
		cluster, corrupt member.ID
		want             string
	}{
		"the same cluster":        {1, 0, "b is further ahead than a, at revision 12; --from-member b would keep that"},
		"another cluster":         {2, 0, ""},
		"the other is corrupt":    {1, 0xb, ""},
		"the survivor is corrupt": {2, 0xa, "etcd has raised the alarm CORRUPT for a, so its data may be wrong"},
	} {
		j := &Job{plan: &Plan{Snapshot: etcddb.Info{Revision: 10}}, report: &health.Report{
			Members: []health.Member{{Name: "a", ID: 0xa}, {Name: "b", ID: 0xb}},
			Alarms:  []observed.Alarm{{Kind: health.Corrupt, MemberID: test.corrupt}},
		}}
		a := &fleet.Machine{Member: spec.Member{Name: "a"}, State: observed.State{DataCluster: 1}}
		got := j.compareSurvivor(a, []snapshot.Position{{Member: "b", Cluster: test.cluster, Revision: 12}})
		if strings.Join(got, "\n") != test.want {
			t.Errorf("%s: the warnings are %q, want %q", name, got, test.want)
		}
	}
}

func TestWhatFollowsACut(t *testing.T) {
	const stopped, moved = member.HeldForRestore, member.HeldForRestoredData
	old := member.Lineage{ID: 1}
	n := member.RestoreNote{Cluster: member.Replace(2, old), First: "a"}
	for name, test := range map[string]struct {
		first, other    member.Hold
		recorded        member.Lineage
		adopted, quorum bool
		resumeAt        step
		cancels         bool
	}{
		"one is stopped":          {first: stopped, recorded: old, quorum: true, cancels: true},
		"all are stopped":         {first: stopped, other: stopped, recorded: old, cancels: true},
		"one has moved":           {first: moved, other: stopped, recorded: old, resumeAt: stopMembers},
		"recorded":                {first: moved, other: moved, recorded: n.Cluster, resumeAt: stopMembers},
		"the data is in place":    {first: moved, other: moved, recorded: n.Cluster, adopted: true, resumeAt: startFirst},
		"it serves":               {other: moved, recorded: n.Cluster, adopted: true, quorum: true, resumeAt: joinOthers},
		"the others went on":      {first: moved, recorded: old, quorum: true},
		"a later one replaced it": {other: stopped, recorded: member.Replace(3, old)},
	} {
		t.Run(name, func(t *testing.T) {
			with := func(name string, hold member.Hold) *fleet.Machine {
				state := observed.State{Hold: hold, Restore: observed.Restore{Note: &n}}
				return &fleet.Machine{Member: spec.Member{Name: name}, State: state}
			}
			ps := participants{with("a", test.first), with("b", test.other)}
			if !test.adopted {
				ps[0].State.Restore.Unpacked = n.Cluster.ID
			}
			report := &health.Report{Recorded: test.recorded, ClusterID: test.recorded.ID, Quorum: test.quorum}
			if got := resumeAt(report, n, ps, test.adopted, false); got != test.resumeAt {
				t.Errorf("it goes on at step %d, want %d", got, test.resumeAt)
			}
			if err := checkCancel(report, ps); (err == nil) != test.cancels {
				t.Errorf("cancelling gives %v", err)
			}
		})
	}
}
