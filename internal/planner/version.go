package planner

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

var imageTag = regexp.MustCompile(`:v?(3\.\d+\.\d+)[^/:]*(@.*)?$`)

// TaggedVersion is the release in an image's name; zero if there is none.
func TaggedVersion(image string) (version etcdconfig.Version) {
	if match := imageTag.FindStringSubmatch(image); match != nil {
		version, _ = etcdconfig.ParseVersion(match[1])
	}
	return version
}

// VersionOfData is the release to assume for a member that does not answer. Its image tells the patch,
// but after a reinstall it is that of the user-data, which may be older or newer than the data.
func VersionOfData(series etcdconfig.Version, n *Node, report *health.Report) etcdconfig.Version {
	image, want := TaggedVersion(n.State.Earlier[member.ImageVar]), n.Cluster.Etcd
	// Without keys it has not run that image. The file may still ask for the next series.
	isUntried := n.State.EarlierNeverRan() && series.Minor != 0 && (!want.VersionNamed || want.Version.Minor != series.Minor+1)
	if series.Minor <= image.Minor && !isUntried {
		return image
	}
	var newer etcdconfig.Version
	for _, other := range report.Members {
		if version, _ := etcdconfig.ParseVersion(other.Version); version.Minor == series.Minor {
			return version
		} else if version.Minor > series.Minor {
			newer = version
		}
	}
	switch {
	case isUntried && newer.Minor != 0:
		return newer // it went down before its data had followed an upgrade
	case image.Minor == series.Minor:
		return image
	case want.Version.Minor == series.Minor:
		return want.Version
	case !want.VersionNamed:
		return cmp.Or(series.Tested(), series) // it is about to run this, and first releases have known faults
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
	version := TaggedVersion(model.State.Earlier[member.ImageVar])
	if model.Running.Minor != 0 && (model.Running.Minor != version.Minor || model.State.EarlierNeverRan()) {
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

// Upgrades reports whether the member is to move to a newer series.
func (n *Node) Upgrades() bool {
	return n.Cluster.Etcd.VersionNamed && n.Running.Minor != 0 && n.Running.Minor < n.Cluster.Etcd.Version.Minor
}

// checkUpgradeKeepsNetwork keeps the two apart. A member that a new network cuts off takes back all of
// its update by itself, and by then the newer etcd may have converted the data.
func checkUpgradeKeepsNetwork(nodes Nodes, report *health.Report) error {
	for _, n := range nodes.Reached() {
		if n.State.HasData && n.Upgrades() && n.wholeUpdate(report).SwitchesNetwork() {
			return n.Cluster.Problem("etcd.version", "upgrades "+n.Name+" while its network settings change; if those cut it off, "+
				"it would go back to etcd "+n.Running.Series()+", which may no longer read its data",
				"use one apply for the network and another for the upgrade")
		}
	}
	return nil
}
