package discovery

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/etcdgen/etcdgen/internal/spec"
)

// smallestSystemDisk has room for either system.
const smallestSystemDisk = 10 << 30

// path is the name that stays with the disk. One with its model and serial number comes
// first, since that is printed on the disk. The kernel's name may change at any boot.
func (d disk) path() string {
	rank := func(path string) int {
		name, byID := strings.CutPrefix(path, "/dev/disk/by-id/")
		isNumber := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
		switch {
		// A link that another one continues, with the number of an NVMe namespace or of a port, is the
		// whole drive's or controller's. udev moves it to whichever of its disks was last written to.
		case slices.ContainsFunc(d.paths, func(other string) bool {
			return strings.HasPrefix(other, path+"_") || strings.HasPrefix(other, path+".")
		}):
		case byID && !slices.ContainsFunc([]string{"wwn-", "nvme-eui.", "nvme-nvme.", "lvm-"}, isNumber):
			return 0
		// That one is the name of a volume, which goes when the disk is erased.
		case byID && !isNumber("lvm-"):
			return 1
		case strings.HasPrefix(path, "/dev/disk/by-path/"):
			return 2
		case path == d.paths[0]:
			return 3
		}
		return 4
	}
	return slices.MinFunc(d.paths, func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) })
}

// isVolume is true for a partition, a file system, an array or a logical volume. No report tells whether a machine has it.
func isVolume(path string) bool {
	return path != "" && (!spec.IsWholeDisk(path) || !hardwarePath().MatchString(path) ||
		strings.HasPrefix(path, "/dev/disk/by-id/md-") || strings.HasPrefix(path, "/dev/disk/by-id/dm-"))
}

var hardwarePath = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^/dev/(disk/by-(id|path)/.+|(s|v|xv|h)d[a-z]+|(nvme\d+n|mmcblk|pmem)\d+)$`)
})

func (d disk) is(path string) bool { return slices.Contains(d.paths, path) }

func (d disk) String() string {
	parts := []string{humanize.Bytes(d.bytes)}
	add := func(applies bool, part string) {
		if applies {
			parts = append(parts, part)
		}
	}
	add(d.model != "", d.model)
	add(d.rotational, "rotating")
	add(d.removable, "removable")
	add(d.holds == "", "blank")
	add(d.holds != "", "NOT BLANK ("+d.holds+")")
	add(d.path() == d.paths[0], "no stable path")
	return strings.Join(parts, ", ")
}

// suggest picks a disk that is not the one at taken: a fixed and blank one if it can, that is large enough,
// and solid-state, since etcd waits for its disk. Of equals it takes the smallest.
func suggest(disks []disk, taken string) (disk, bool) {
	disks = slices.DeleteFunc(slices.Clone(disks), func(d disk) bool { return d.is(taken) })
	if len(disks) == 0 {
		return disk{}, false
	}
	flaws := func(d disk) (sum int) {
		for _, flaw := range []bool{d.removable, d.holds != "", d.bytes < smallestSystemDisk, d.rotational} {
			if sum *= 2; flaw {
				sum++
			}
		}
		return sum
	}
	return slices.MinFunc(disks, func(a, b disk) int {
		return cmp.Or(flaws(a)-flaws(b), cmp.Compare(a.bytes, b.bytes), cmp.Compare(a.path(), b.path()))
	}), true
}
