package planner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// A downgrade is etcd's own procedure: it is enabled, each member lowers the version of its data, and only
// then do they restart on the older series. That takes every member, and no blank one can join meanwhile.
// So a run that finds one of them down cancels the downgrade, and keeps the etcd that runs.
//
// Once a voter serves on the older series, the cluster's version cannot rise, and the others need only a restart.

// Downgrades reports whether the member is to move to an older series.
func (n *Node) Downgrades() bool {
	return n.Cluster.Etcd.VersionNamed && n.Running.Minor > n.Cluster.Etcd.Version.Minor
}

// lowersClusterVersion reports whether some member is to move to an older series, on which no voter serves yet.
func (f Facts) lowersClusterVersion() bool {
	isOlder := func(m health.Member) bool {
		release, _ := etcdconfig.ParseVersion(m.Version)
		if n := f.Nodes.Named(m.Name); n != nil {
			release = n.Running
		}
		return release.Minor == f.Cluster.Etcd.Version.Minor
	}
	return slices.ContainsFunc(f.Nodes, (*Node).Downgrades) && !slices.ContainsFunc(f.Report.Serving(), isOlder)
}

// downgradeObstacle says why a downgrade could not be finished now, if it could not.
func (f Facts) downgradeObstacle() (cause, hint string) {
	status := "run " + f.Report.Hint("status") + " for the remedy"
	if f.Report.Alarmed(health.Corrupt) {
		return "the alarm CORRUPT is raised", status
	}
	for _, m := range f.Report.Members {
		switch n := f.Nodes.Named(m.Name); {
		case n == nil:
			return m.Name + " is not in the file", "list it again, or remove it with " + f.Report.Hint("apply", "--prune")
		case m.Stopped != nil:
			return m.Name + " " + m.Stopped.String(), f.Report.BringBack(m)
		case n.Unreachable == nil && !n.State.HasData && !n.IsHeld():
			return m.Name + " has yet to join", "wait until it votes"
		case m.ID != 0 && m.State != health.Voter:
			return m.Name + " does not serve", status
		case m.ID != 0 && n.Unreachable != nil:
			return m.Name + " cannot be logged in to", "repair the login"
		}
	}
	return "", ""
}

// holdBackDowngrade renders the members again with the etcd and the options that they run, if a downgrade cannot begin.
func (f Facts) holdBackDowngrade() error {
	cause, hint := f.downgradeObstacle()
	if cause == "" || !f.lowersClusterVersion() {
		return nil
	}
	left := problem.New(fmt.Sprintf("the downgrade to %s takes every member, and %s", f.Cluster.Etcd.Version, cause),
		hint+", and then apply again")
	serving := f.Nodes.Reached().Where(func(n *Node) bool { return f.Report.Member(n.Name).State == health.Voter })
	isBlank := func(n *Node) bool { return !n.State.HasData }
	// A blank machine would need an archive that the file no longer names.
	if len(serving) == 0 || f.Cluster.Etcd.Pull.Archive != "" && slices.ContainsFunc(f.Nodes.Reached(), isBlank) {
		return errors.Join(left, problem.New("nothing was changed", "until then, apply the file with its earlier etcd.version"))
	}
	for _, n := range f.Nodes.Reached() {
		model := serving[0]
		if slices.Contains(serving, n) {
			model = n
		}
		kept := *f.Cluster
		kept.Etcd.Version, kept.Etcd.Image = model.Running, model.State.Earlier[member.ImageVar]
		kept.Etcd.Options = etcdconfig.OptionsIn(model.State.Earlier).WithoutOwned()
		mayFound := n.Cluster.Etcd.Bootstrap
		n.Cluster, n.Want, n.LacksArchive, n.heldBack = &kept, nil, false, left
		if err := n.Render(f.Access.Secrets, f.Nodes, mayFound); err != nil {
			return err
		}
	}
	return nil
}

// continuesDowngrade reports whether etcd has a downgrade enabled which this run finishes.
func (p *Plan) continuesDowngrade() bool {
	cause, _ := p.downgradeObstacle()
	return cause == "" && p.Cluster.Etcd.VersionNamed && p.Report.DowngradesTo(p.Cluster.Etcd.Version) &&
		!slices.ContainsFunc(p.Nodes, func(n *Node) bool { return n.heldBack != nil || n.postponed != nil })
}

func (p *Plan) addCancelDowngrade() {
	switch {
	case p.Report.Downgrade == nil || p.continuesDowngrade():
	case p.Report.Quorum:
		p.Steps = append(p.Steps, Step{Kind: CancelDowngrade})
	default:
		p.miss(problem.New(p.Report.Downgrade.String(), "apply again once the cluster has a quorum"))
	}
}

// startsDowngrade is also true for one that is enabled already, since the members' data may not be ready yet.
func (p *Plan) startsDowngrade() bool {
	return p.lowersClusterVersion() && !slices.ContainsFunc(p.Nodes, func(n *Node) bool { return n.postponed != nil })
}

func (p *Plan) endsDowngrade() bool { return p.startsDowngrade() || p.continuesDowngrade() }

func (p *Plan) addIf(needed bool, kind Kind) {
	if needed {
		p.Steps = append(p.Steps, Step{Kind: kind})
	}
}

// uploadsAfterDowngrade reports whether the store needs a snapshot that the older series can restore.
func (p *Plan) uploadsAfterDowngrade() bool {
	return p.Cluster.UploadsBackups() && (p.endsDowngrade() || p.lacksUploadOfEarlierDowngrade())
}

// lacksUploadOfEarlierDowngrade goes by the agents, or by the generation if they know of no snapshot.
func (p *Plan) lacksUploadOfEarlierDowngrade() bool {
	want := p.Cluster.Etcd.Version
	if !p.Cluster.Etcd.VersionNamed || p.lowersClusterVersion() || slices.ContainsFunc(p.Nodes, func(n *Node) bool { return n.heldBack != nil }) {
		return false
	}
	var generations history.Members
	wasSeen := false
	for _, n := range p.Nodes.Reached() {
		var stored int
		_, err := fmt.Sscanf(n.Uploads.SnapshotSeries, "3.%d", &stored)
		if err == nil && n.Uploads.Uploading {
			return stored > want.Minor
		}
		generations, wasSeen = append(generations, n.State.Generations), wasSeen || stored == want.Minor
	}
	return !wasSeen && generations.Series() > want.Minor
}

func (p *Plan) addDowngradeNotes() {
	if held := p.Nodes.Where(func(n *Node) bool { return n.heldBack != nil }); len(held) > 0 {
		p.Note("the members keep etcd %s and their etcd.options in this run", held[0].Cluster.Etcd.Version)
		p.miss(held[0].heldBack)
	}
	if p.startsDowngrade() {
		p.Note("etcd %s cannot restore the snapshots from before the downgrade", p.Cluster.Etcd.Version.Series())
	}
}

// checkDataFits keeps an older series from a member whose data it could not read.
func checkDataFits(n *Node, seen health.Member) error {
	if want := n.Cluster.Etcd.Version; n.Downgrades() && seen.StorageSeries > want.Minor {
		return problem.New(fmt.Sprintf("the data of %s is not ready for etcd %s", n.Name, want.Series()),
			"see `journalctl -u etcd-member` on it, and apply again")
	}
	return nil
}

func (p *Plan) describeDowngrade(kind Kind) string {
	series := p.Cluster.Etcd.Version.Series()
	switch kind {
	case CancelDowngrade:
		return "cancel the downgrade to " + p.Report.Downgrade.To + " that is under way, so that members can join again"
	case StartDowngrade:
		return "enable the downgrade to " + series + ", and wait until every member's data is ready; no member can join until it ends"
	case AwaitUpload:
		return "wait until the agents have put a snapshot of " + series + " in " + string(p.Cluster.Backups.To)
	}
	return "end the downgrade to " + series
}
