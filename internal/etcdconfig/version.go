package etcdconfig

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"

	"github.com/etcdgen/etcdgen/internal/scalar"
)

// Version is a release of etcd 3.
type Version struct{ Minor, Patch int }

// knownReleases holds the release of each supported series that the tests run.
var knownReleases = map[int]Version{5: {5, 36}, 6: {6, 17}, 7: {7, 4}}

// DefaultVersion is the release that a file without etcd.version gets.
var DefaultVersion = knownReleases[6]

func (v Version) String() string { return fmt.Sprintf("3.%d.%d", v.Minor, v.Patch) }

// Tested is the release of the same series that the tests run.
func (v Version) Tested() Version { return knownReleases[v.Minor] }

// Series is the minor version, such as "3.6".
func (v Version) Series() string { return fmt.Sprintf("3.%d", v.Minor) }

// Compare orders releases as cmp.Compare does.
func (v Version) Compare(other Version) int {
	return cmp.Or(cmp.Compare(v.Minor, other.Minor), cmp.Compare(v.Patch, other.Patch))
}

// HasFeatureGates reports whether gates have replaced the experimental switches.
func (v Version) HasFeatureGates() bool { return v.Minor >= 6 }

// hasTLS13 is false for the releases that limit themselves to TLS 1.2.
func (v Version) hasTLS13() bool { return v.Compare(Version{5, 8}) >= 0 }

// IsSafeToDefragment is false for the releases that have one of the [Version.Faults] of defragmentation.
func (v Version) IsSafeToDefragment() bool { return v.Patch >= map[int]int{5: 6, 6: 5}[v.Minor] }

// Image is the official image of the release.
func (v Version) Image() string { return "gcr.io/etcd-development/etcd:v" + v.String() }

// ParseVersion reads a supported release, such as 3.6.17 or v3.6.17.
func ParseVersion(text string) (Version, bool) {
	v, err := ReadVersion(text)
	return v, err == nil
}

var versionPattern = regexp.MustCompile(`^[vV]?3\.([0-9]{1,3})(?:\.([0-9]{1,3}))?$`)

// ReadVersion is [ParseVersion] with the reason for a refusal.
func ReadVersion(text string) (Version, *scalar.Error) {
	unsupported := scalar.Invalid(text, "a supported release of etcd",
		"name a release of 3.5, 3.6 or 3.7, such as "+DefaultVersion.String())
	m := versionPattern.FindStringSubmatch(text)
	if m == nil {
		return Version{}, unsupported
	}
	minor, _ := strconv.Atoi(m[1])
	known, ok := knownReleases[minor]
	if !ok {
		return Version{}, unsupported
	}
	patch, err := strconv.Atoi(m[2])
	if err != nil {
		return Version{}, scalar.NewError(scalar.Quote(text)+" is a series, not a release",
			"add the patch number, such as "+known.String())
	}
	return Version{minor, patch}, nil
}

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
