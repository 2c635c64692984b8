package apply

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// upgradeFrom is, for each series, the oldest release that etcd's upgrade guide
// lets every member run before it.
var upgradeFrom = map[int]spec.Version{6: {Minor: 5, Patch: 32}, 7: {Minor: 6, Patch: 11}}

var imageTag = regexp.MustCompile(`:v?(3\.\d+\.\d+)[^/:]*(@.*)?$`)

// taggedVersion is the release in an image's name; zero if there is none.
func taggedVersion(image string) (version spec.Version) {
	if match := imageTag.FindStringSubmatch(image); match != nil {
		version, _ = spec.ParseVersion(match[1])
	}
	return version
}

// runningVersion believes etcd, and else the image that was last seen to work.
func runningVersion(state remote.State, seen health.Member) spec.Version {
	if !state.HasData {
		return spec.Version{}
	}
	told, _ := spec.ParseVersion(seen.Version)
	return cmp.Or(told, taggedVersion(state.Earlier["IMAGE"]))
}

// keepVersion reads a file that names no version as naming the one that runs,
// so that a newer etcdgen, with a newer default, upgrades nothing.
func keepVersion(s *Subject, all []*Subject) (*spec.Cluster, error) {
	c := s.Cluster
	if c.Etcd.VersionNamed {
		return c, nil
	}
	// A member without data is to run what the others do.
	model := s
	if i := slices.IndexFunc(all, func(other *Subject) bool { return other.State.HasData }); !s.State.HasData && i >= 0 {
		model = all[i]
	}
	version := taggedVersion(model.State.Earlier["IMAGE"])
	if model.Running.Minor != 0 && model.Running.Minor != version.Minor {
		version = model.Running
	}
	if version.Minor == 0 && c.Etcd.Image != model.State.Earlier["IMAGE"] {
		return nil, c.Problem("etcd.version", "is not set, and nothing tells which version "+model.Name+" runs", "set it to that version")
	}
	if version.Minor == 0 || version == c.Etcd.Version {
		return c, nil
	}
	kept, err := c.AtVersion(version)
	if err != nil {
		return nil, fmt.Errorf("the file names no etcd.version, so %s stays on %s:\n%w", s.Name, version, err)
	}
	return kept, nil
}

// checkVersions refuses a downgrade, a skipped series, and an upgrade from too old a release.
func checkVersions(c *spec.Cluster, subjects []*Subject, report *health.Report) error {
	if !c.Etcd.VersionNamed {
		return nil
	}
	want := c.Etcd.Version
	// While one voter is still old, the cluster's own version is too, and the others can go back.
	halfway := slices.ContainsFunc(subjects, func(s *Subject) bool {
		return s.Running.Minor == want.Minor && report.Member(s.Name).State == health.Voter
	})
	for _, s := range subjects {
		runs := fmt.Sprintf("%s runs %s", s.Name, s.Running)
		switch {
		case s.Running.Minor == 0:
		case s.Running.Minor > want.Minor && !halfway:
			return c.Problem("etcd.version", fmt.Sprintf("%s would be a downgrade: %s", want, runs), "etcd cannot read a newer series' data; keep the version, or restore a snapshot from before the upgrade")
		case s.Running.Minor < want.Minor-1:
			return c.Problem("etcd.version", fmt.Sprintf("%s would skip a series: %s", want, runs), fmt.Sprintf("apply a release of 3.%d first", s.Running.Minor+1))
		case s.Running.Minor < want.Minor && s.Running.Compare(upgradeFrom[want.Minor]) < 0:
			return c.Problem("etcd.version", fmt.Sprintf("an upgrade to %s must start from %s or later: %s", want.Series(), upgradeFrom[want.Minor], runs),
				fmt.Sprintf("apply the newest release of %s first", s.Running.Series()))
		}
	}
	return nil
}

// upgrades reports whether the member is to move to a newer series.
func (s *Subject) upgrades() bool {
	return s.Cluster.Etcd.VersionNamed && s.Running.Minor != 0 && s.Running.Minor < s.Cluster.Etcd.Version.Minor
}
