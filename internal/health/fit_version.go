package health

import (
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

const versionField = "etcd.version"

// version refuses a skipped series, an upgrade from too old a release, and a downgrade that is not safe.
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
		case !f.cluster.Etcd.VersionNamed:
		case leaps:
			return upgradeMisfit(m, want)
		default:
			if misfit := f.downgradeMisfit(m); misfit != (Misfit{}) {
				return misfit
			}
		}
	}
	return Misfit{}
}

func (f fitting) downgradeMisfit(m Incumbent) Misfit {
	want := f.cluster.Etcd.Version
	cause := fmt.Sprintf("%s would be a downgrade, since %s runs %s", want, m.Name, m.Release)
	some := func(test func(observed.State) bool) bool {
		return slices.ContainsFunc(f.members, func(m Incumbent) bool { return test(m.Machine) })
	}
	wasInspected := some(func(s observed.State) bool { return s.Name() != "" })
	var generations history.Members
	for _, m := range f.members {
		generations = append(generations, m.Machine.Generations)
	}
	applyRunning := fmt.Sprintf("get the current file; to downgrade on purpose, first apply it with the version %s", m.Release)
	switch oldest := m.Release.OldestToUpgradeFrom(); {
	case m.Release.Minor > want.Minor+1:
		return Misfit{versionField, cause + ", and would skip a series", "apply a release of " + oldest.Series() + " first"}
	// The two releases run side by side, as in an upgrade, and a cancelled downgrade is one.
	case want.Compare(oldest) < 0:
		return Misfit{versionField, fmt.Sprintf("%s, and that must go to %s or later", cause, oldest), "set it to " + want.Tested().String()}
	case wasInspected && !some(func(s observed.State) bool { return len(s.Generations.IDs) > 0 }):
		return Misfit{versionField, cause + ", and the members have no generation to show that this file is not just out of date", applyRunning}
	// A boot server or new user-data upgrades the members, and records no generation.
	case generations.Series() != 0 && generations.Series() < m.Release.Minor:
		return Misfit{versionField,
			fmt.Sprintf("%s, and no apply has brought %s, so this file may just be out of date", cause, m.Release.Series()), applyRunning}
	case !f.report.Quorum:
		return Misfit{versionField, cause + ", and that takes a quorum",
			"bring the cluster back with a release of " + m.Release.Series() + " first"}
	}
	return Misfit{}
}

func upgradeMisfit(m Incumbent, want etcdconfig.Version) Misfit {
	runs := fmt.Sprintf("%s runs %s", m.Name, m.Release)
	if m.Release.Minor < want.Minor-1 {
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
