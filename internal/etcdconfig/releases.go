package etcdconfig

import (
	"fmt"

	"github.com/etcdgen/etcdgen/internal/scalar"
)

// releaseFaults are the known faults that can cost data or a recovery, each with
// the first release of its series that is free of it. They are from etcd's change logs.
var releaseFaults = []struct {
	fixed Version
	fault string
}{
	{Version{5, 3}, "can lose committed writes on a member that is killed, which corrupts the cluster's data"},
	{Version{5, 6}, "can give members different revisions after a crash during defragmentation"},
	{Version{5, 10}, "cannot raise a snapshot's revision, which `etcdgen restore` needs"},
	// Every member but the first joins as a learner. 3.5.20 stores new promotions; later releases repair old ones.
	{Version{5, 26}, "can keep a wrong record of promoted or removed members, which breaks an upgrade to 3.6"},
	{Version{6, 5}, "can corrupt a member that is defragmented while it receives a snapshot"},
}

// OldestToUpgradeFrom is the oldest release that etcd's upgrade guide lets every member run before v's series.
func (v Version) OldestToUpgradeFrom() Version {
	return map[int]Version{5: {4, 0}, 6: {5, 32}, 7: {6, 11}}[v.Minor]
}

// Faults are the known faults of the release, each with its remedy.
func (v Version) Faults() (faults []scalar.Error) {
	for _, f := range releaseFaults {
		if v.Minor == f.fixed.Minor && v.Patch < f.fixed.Patch {
			faults = append(faults, scalar.Error{
				Msg:  fmt.Sprintf("etcd %s %s", v, f.fault),
				Hint: fmt.Sprintf("use %s; the fix came in %s", knownReleases[v.Minor], f.fixed),
			})
		}
	}
	return faults
}
