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
