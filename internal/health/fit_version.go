package health

import (
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/member"
)

const versionField = "etcd.version"

// version refuses a downgrade, a skipped series, and an upgrade from too old a release.
func (f fitting) version() Misfit {
	want := f.cluster.Etcd.Version
	// While one voter is still old, the cluster's own version is too, and the others can go back.
	halfway := slices.ContainsFunc(f.members, func(m Incumbent) bool {
		return m.Release.Minor == want.Minor && m.State == Voter
	})
	for _, m := range f.members {
		downgrades := m.Release.Minor > want.Minor && !halfway
		// The oldest release is of the series before, so this covers a skip too.
		leaps := m.Release.Minor < want.Minor && m.Release.Compare(want.OldestToUpgradeFrom()) < 0
		switch {
		case m.Release.Minor == 0, !downgrades && !leaps:
		case m.Old:
			return versionMisfitOfOld(m, want)
		// Without a version in the file, apply keeps the one that runs.
		case f.cluster.Etcd.VersionNamed:
			return versionMisfit(m, want)
		}
	}
	return Misfit{}
}

func versionMisfit(m Incumbent, want etcdconfig.Version) Misfit {
	runs := fmt.Sprintf("%s runs %s", m.Name, m.Release)
	switch {
	case m.Release.Minor > want.Minor:
		return Misfit{versionField, fmt.Sprintf("%s would be a downgrade: %s", want, runs),
			"etcd cannot read a newer series' data; keep the version, or restore a snapshot from before the upgrade"}
	case m.Release.Minor < want.Minor-1:
		return Misfit{versionField, fmt.Sprintf("%s would skip a series: %s", want, runs),
			fmt.Sprintf("apply a release of 3.%d first", m.Release.Minor+1)}
	}
	return Misfit{versionField,
		fmt.Sprintf("an upgrade to %s must start from %s or later: %s", want.Series(), want.OldestToUpgradeFrom(), runs),
		fmt.Sprintf("apply the newest release of %s first", m.Release.Series())}
}

func versionMisfitOfOld(m Incumbent, want etcdconfig.Version) Misfit {
	cause := fmt.Sprintf("%s runs etcd %s, which %s cannot join", m.Name, m.Release, want)
	if m.Release.Minor > want.Minor {
		return Misfit{versionField, cause, "set etcd.version to a release of " + m.Release.Series()}
	}
	return Misfit{versionField, cause + " safely",
		fmt.Sprintf("set etcd.version to a release of %s, or upgrade the old members to %s first",
			etcdconfig.Version{Minor: max(m.Release.Minor, 5)}.Series(), want.OldestToUpgradeFrom())}
}

// image refuses a version that no member would get, since the image stays what it is.
func (f fitting) image() Misfit {
	want := f.cluster.Etcd
	for _, m := range f.members {
		// During an unfinished apply it may run either image.
		runsIt := m.Machine.Etcd[member.ImageVar] == want.Image && m.Machine.Earlier[member.ImageVar] == want.Image
		if !want.ImageFollowsVersion() && runsIt && m.Answered && m.Release.Minor != 0 && m.Release != want.Version {
			return Misfit{versionField,
				fmt.Sprintf("is %s, but etcd.image is the one from which %s runs %s", want.Version, m.Name, m.Release),
				fmt.Sprintf("set etcd.image to an image of %s, or etcd.version to %s", want.Version, m.Release)}
		}
	}
	return Misfit{}
}
