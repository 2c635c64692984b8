package restore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/snapshot"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// firstWithBump is the first release whose etcdutl can raise the revision.
var firstWithBump = etcdconfig.Version{Minor: 5, Patch: 10}

func checkVersion(c *spec.Cluster, info etcddb.Info) error {
	runs, taken := c.Etcd.Version, info.Version
	if gap := runs.Minor - taken.Minor; taken.Minor != 0 && (gap < 0 || gap > 1) {
		return c.Problem("etcd.version", fmt.Sprintf("etcd %s cannot take over a snapshot of %s", runs, taken.Series()), seriesHint(taken))
	}
	if runs.Compare(firstWithBump) < 0 {
		return c.Problem("etcd.version", fmt.Sprintf("etcd %s cannot raise a snapshot's revision", runs),
			"set it to "+firstWithBump.String()+" or later")
	}
	return nil
}

// seriesHint is for a snapshot of any series, even one that etcdgen does not run.
func seriesHint(taken etcdconfig.Version) string {
	for _, series := range []etcdconfig.Version{taken, {Minor: taken.Minor + 1}} {
		if series.Tested().Minor != 0 {
			return "set it to a release of " + series.Series() + " for the restore"
		}
	}
	if taken.Compare(etcdconfig.DefaultVersion) > 0 {
		return "upgrade etcdgen to a release that runs etcd " + taken.Series()
	}
	return "first upgrade the cluster that it was taken from, and take a new snapshot"
}

func fillsQuota(c *spec.Cluster, info etcddb.Info) bool {
	return health.FillsQuota(info.DatabaseSize, c.Etcd.Options.Quota())
}

func checkQuota(c *spec.Cluster, info etcddb.Info) error {
	if !fillsQuota(c, info) {
		return nil
	}
	return problem.New(
		fmt.Sprintf("the snapshot takes %s even when defragmented, and the quota is %s, so writes would fail",
			health.Size(info.DatabaseSize), health.Size(c.Etcd.Options.Quota())),
		"raise etcd.options.quota-backend-bytes in "+c.File)
}

// CheckRebuilt fails if a restore would refuse a snapshot from the store, whatever the machines.
func CheckRebuilt(c *spec.Cluster, info etcddb.Info) error {
	return cmp.Or(checkVersion(c, info), checkQuota(c, info))
}

// cleaningNotes says what [etcddb.CleanCopy] has to change for the cluster to serve.
func cleaningNotes(c *spec.Cluster, info etcddb.Info, withAuth bool) (notes []string) {
	if info.Bare {
		notes = append(notes, "a member's database file has no hash, and may lack the last writes in that member's log")
	}
	if withAuth {
		notes = append(notes, "the clients will have the roles and permissions of "+c.File+" from the start, and not those in the snapshot")
	} else if info.AuthEnabled {
		notes = append(notes, "etcd's authentication is enabled in the snapshot, and no client in the file has read or write; "+
			"it will be disabled, so every client certificate has full access")
	}
	for _, kind := range slices.Compact(slices.Sorted(slices.Values(info.Alarms))) {
		notes = append(notes, "the alarm "+kind+" is raised in the snapshot, and will be cleared")
	}
	if info.Downgrading {
		notes = append(notes, "a downgrade is under way in the snapshot, and will be cancelled, so that the members can join")
	}
	if fillsQuota(c, info) {
		notes = append(notes, "the snapshot would fill the quota, and will be defragmented")
	}
	return notes
}

// checkSpace counts on the old data staying on the disk. The first member also has the snapshot for a while.
func (j *Job) checkSpace(ctx context.Context) error {
	return fleet.Each(j.fleet.Machines.Reached(), func(p *fleet.Machine) error {
		need := j.plan.Snapshot.Size + 2*health.LogSegment
		if p.Name == j.note.First {
			need += j.plan.Snapshot.Size
		}
		space, err := p.Session.Space(ctx)
		if err != nil || space == nil || space.Free+space.Unpacked >= need {
			return err
		}
		return problem.New(
			fmt.Sprintf("the restore needs %s on the data disk, and %s is free",
				health.Size(need), health.Size(space.Free+space.Unpacked)),
			"make room in "+member.DataDir+"; data that was set aside earlier is in "+member.StateDir)
	})
}

// losses says what goes with each cluster that runs. The source is the snapshot's
// own cluster, or 0 for a file, which does not say. rolledBack is true if that cluster is known to
// have gone back since the snapshot, so that its revisions count other writes.
func losses(info etcddb.Info, source member.ID, rolledBack bool, positions []snapshot.Position) []string {
	var clusters []member.ID
	names, highest := map[member.ID][]string{}, map[member.ID]int64{}
	for _, p := range positions {
		if names[p.Cluster] == nil {
			clusters = append(clusters, p.Cluster)
		}
		names[p.Cluster], highest[p.Cluster] = append(names[p.Cluster], p.Member), max(highest[p.Cluster], p.Revision)
	}
	lines := []string{fmt.Sprintf("every write after revision %d will be lost", info.Revision)}
	for _, id := range clusters {
		line := fmt.Sprintf("cluster %s (%s) ", id, strings.Join(names[id], ", "))
		switch {
		case rolledBack && id == source:
			line += fmt.Sprintf("is at revision %d; it was rolled back, and loses every write since", highest[id])
		case highest[id] > info.Revision:
			line += fmt.Sprintf("loses revisions %d to %d", info.Revision+1, highest[id])
		case source != 0 && id != source:
			line += fmt.Sprintf("is at revision %d", highest[id])
		case highest[id] < info.Revision:
			line += fmt.Sprintf("is only at revision %d; if it was rolled back, it loses every write since", highest[id])
		default:
			line += fmt.Sprintf("is at revision %d, and loses no later one", highest[id])
		}
		if source == 0 {
			line += "; if the snapshot is of another cluster, it loses all of its data"
		} else if id != source {
			line += "; the snapshot is of another cluster, so it loses all of its data"
		}
		lines = append(lines, line)
	}
	return lines
}
