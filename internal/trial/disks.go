package trial

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/trial/qemu"
)

// isOnRootDisk reports whether a guest has the device, or Ignition makes it of one that a guest has.
func isOnRootDisk(device string) bool {
	return regexp.MustCompile(`^/dev/(vda\d*$|md|mapper/|disk/by-(partlabel|label)/|disk/by-id/(coreos-boot-disk|dm-name-|md-name-))`).
		MatchString(device)
}

// systemPartitions is how many both systems' images start with.
const systemPartitions = 4

// needsDataDisk is false where the member's Butane makes that disk of a part of the root disk.
// A second device of that name could take its place at any boot.
func needsDataDisk(m spec.Member) bool {
	storage := m.Added.Config.Storage
	dir, name := path.Split(m.DataDisk)
	isName := func(label *string) bool { return label != nil && *label == name }
	isID := func(id *string) bool { return id != nil && strings.EqualFold(*id, name) }
	lacksPartition := func(matches func(types.Partition) bool) bool {
		return !slices.ContainsFunc(storage.Disks, func(disk types.Disk) bool { return slices.ContainsFunc(disk.Partitions, matches) })
	}
	switch {
	case dir == "/dev/disk/by-partlabel/":
		return lacksPartition(func(p types.Partition) bool { return isName(p.Label) })
	case dir == "/dev/disk/by-partuuid/":
		return lacksPartition(func(p types.Partition) bool { return isID(p.GUID) })
	case dir == "/dev/disk/by-label/":
		return !slices.ContainsFunc(storage.Filesystems, func(f types.Filesystem) bool { return isName(f.Label) })
	case dir == "/dev/disk/by-uuid/":
		return !slices.ContainsFunc(storage.Filesystems, func(f types.Filesystem) bool { return isID(f.UUID) })
	case !isOnRootDisk(m.DataDisk):
		return m.DataDisk != ""
	case strings.HasPrefix(m.DataDisk, "/dev/vda"):
		number, _ := strconv.Atoi(strings.TrimPrefix(name, "vda")) // 0 is the whole disk
		// A partition need not have a number in the Butane.
		return number <= systemPartitions || lacksPartition(func(p types.Partition) bool { return p.Number == number || p.Number == 0 })
	case strings.HasPrefix(m.DataDisk, "/dev/md"), strings.HasPrefix(name, "md-name-"):
		return len(storage.Raid) == 0
	}
	// A unit may make a logical volume.
	return len(storage.Disks)+len(storage.Raid)+len(storage.Luks) == 0
}

// renameDataDisks is for a name that the guests' root disk has, which no link can take from it.
// Different names stay different, so that apply still sees a change of dataDisk.
func (f *fileCopy) renameDataDisks() {
	for i, m := range f.original.Members {
		if !needsDataDisk(m) || !qemu.NamesRootDisk(m.DataDisk) {
			continue
		}
		owner, renamed := find(f.tree, "members").Content[i], "/dev/disk/by-id/trial-"+path.Base(m.DataDisk)
		makesIt := func(other spec.Member) bool { return other.DataDisk == m.DataDisk && !needsDataDisk(other) }
		// The cluster's field also serves a member that an edit adds, but one whose Butane makes the partition needs it as it is.
		if find(owner, "dataDisk") == nil && !slices.ContainsFunc(f.original.Members, makesIt) {
			owner = f.tree
		}
		set(owner, "dataDisk", text(renamed))
		d := Difference{"dataDisk", m.DataDisk + " is " + renamed + ", since the members' root disk has that name"}
		if !slices.Contains(f.differences, d) {
			f.differences = append(f.differences, d)
		}
	}
}
