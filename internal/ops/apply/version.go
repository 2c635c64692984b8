package apply

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

var imageTag = regexp.MustCompile(`:v?(3\.\d+\.\d+)[^/:]*(@.*)?$`)

// taggedVersion is the release in an image's name; zero if there is none.
func taggedVersion(image string) (version spec.Version) {
	if match := imageTag.FindStringSubmatch(image); match != nil {
		version, _ = spec.ParseVersion(match[1])
	}
	return version
}

// versionOfData is the release to assume for a member that does not answer. Its image
// tells the patch, but may be older than its data, as after a reinstall from old user-data.
func versionOfData(series spec.Version, n *Node, report *health.Report) spec.Version {
	image := taggedVersion(n.State.Earlier[member.ImageVar])
	if series.Minor <= image.Minor {
		return image
	}
	for _, other := range report.Members {
		if version, _ := spec.ParseVersion(other.Version); version.Minor == series.Minor {
			return version
		}
	}
	if n.Cluster.Etcd.Version.Minor == series.Minor {
		return n.Cluster.Etcd.Version
	}
	return series
}

// keepVersion reads a file that names no version as naming the one that runs,
// so that a newer etcdgen, with a newer default, upgrades nothing.
func keepVersion(n *Node, all Nodes) (*spec.Cluster, error) {
	c := n.Cluster
	if c.Etcd.VersionNamed {
		return c, nil
	}
	// A member without data is to run what the others do.
	model := n
	if i := slices.IndexFunc(all, func(other *Node) bool { return other.State.HasData }); !n.State.HasData && i >= 0 {
		model = all[i]
	}
	version := taggedVersion(model.State.Earlier[member.ImageVar])
	if model.Running.Minor != 0 && model.Running.Minor != version.Minor {
		version = model.Running
	}
	if version.Minor == 0 && c.Etcd.Image != model.State.Earlier[member.ImageVar] {
		return nil, c.Problem("etcd.version", "is not set, and the version that "+model.Name+" runs is unknown",
			"set it to that version")
	}
	if version.Minor == 0 || version == c.Etcd.Version {
		return c, nil
	}
	kept, err := c.AtVersion(version)
	if err != nil {
		return nil, fmt.Errorf("the file names no etcd.version, so %s stays on %s:\n%w", n.Name, version, err)
	}
	return kept, nil
}

// checkVersions refuses a downgrade, a skipped series, and an upgrade from too old a release.
func checkVersions(c *spec.Cluster, nodes Nodes, report *health.Report) error {
	if !c.Etcd.VersionNamed {
		return nil
	}
	want := c.Etcd.Version
	// While one voter is still old, the cluster's own version is too, and the others can go back.
	halfway := slices.ContainsFunc(nodes, func(n *Node) bool {
		return n.Running.Minor == want.Minor && report.Member(n.Name).State == health.Voter
	})
	for _, n := range nodes {
		runs := fmt.Sprintf("%s runs %s", n.Name, n.Running)
		switch {
		case n.Running.Minor == 0:
		case n.Running.Minor > want.Minor && !halfway:
			return c.Problem("etcd.version", fmt.Sprintf("%s would be a downgrade: %s", want, runs),
				"etcd cannot read a newer series' data; keep the version, or restore a snapshot from before the upgrade")
		case n.Running.Minor < want.Minor-1:
			return c.Problem("etcd.version", fmt.Sprintf("%s would skip a series: %s", want, runs),
				fmt.Sprintf("apply a release of 3.%d first", n.Running.Minor+1))
		case n.Running.Minor < want.Minor && n.Running.Compare(want.OldestToUpgradeFrom()) < 0:
			return c.Problem("etcd.version", fmt.Sprintf("an upgrade to %s must start from %s or later: %s",
				want.Series(), want.OldestToUpgradeFrom(), runs),
				fmt.Sprintf("apply the newest release of %s first", n.Running.Series()))
		}
	}
	return nil
}

// upgrades reports whether the member is to move to a newer series.
func (n *Node) upgrades() bool {
	return n.Cluster.Etcd.VersionNamed && n.Running.Minor != 0 && n.Running.Minor < n.Cluster.Etcd.Version.Minor
}
