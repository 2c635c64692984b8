package butane

import (
	"regexp"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/etcdgen/etcdgen/internal/member"
)

// systemMounts need no unit of the user's.
var systemMounts = []string{"/", "/boot", "/oem", "/usr/share/oem"}

// mountPoints tell of each file system's path whether anything mounts it once Ignition is done.
type mountPoints map[string]bool

// mountPointsOf takes any unit or file that names the path to mount it, since a script may.
func mountPointsOf(c types.Config, entries []member.Entry) mountPoints {
	points := mountPoints{}
	for _, fileSystem := range c.Storage.Filesystems {
		if point := valueOf(fileSystem.Path); point != "" {
			named := regexp.MustCompile(regexp.QuoteMeta(point) + `/?($|[^\w./-])`).MatchString
			points[point] = slices.Contains(systemMounts, point) ||
				slices.ContainsFunc(c.Systemd.Units, func(unit types.Unit) bool { return named(valueOf(unit.Contents)) }) ||
				slices.ContainsFunc(entries, func(e member.Entry) bool { return e.Kind != member.Link && named(e.Text()) })
		}
	}
	return points
}

// hide reports whether a path is on a file system that a running machine has not mounted.
// What was written there would land on the one below, which may not be encrypted.
func (points mountPoints) hide(path string) bool {
	innermost := ""
	for point := range points {
		if within(path, point) && len(point) > len(innermost) {
			innermost = point
		}
	}
	return innermost != "" && !points[innermost]
}
