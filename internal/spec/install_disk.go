package spec

import (
	"cmp"
	"regexp"
	"strings"
	"sync"
)

// InstallDisk is the disk that a network boot installs m to. It is empty for a live boot, and without pxe.
func (c *Cluster) InstallDisk(m Member) string {
	if c.PXE == nil {
		return ""
	}
	return cmp.Or(m.InstallDisk, c.PXE.InstallDisk)
}

var partitionPath = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^/dev/((s|v|xv|h)d[a-z]+\d+|(nvme\d+n|mmcblk|md|pmem)\d+p\d+|disk/(by-part.+|.+-part\d+))$`)
})

// IsWholeDisk is false for the path of a partition, and for that of a file system, which a blank disk does not have.
func IsWholeDisk(path string) bool {
	return !partitionPath().MatchString(path) &&
		!strings.HasPrefix(path, "/dev/disk/by-uuid/") && !strings.HasPrefix(path, "/dev/disk/by-label/")
}

// checkWholeDisks looks for partitions, which blkid never calls blank.
func (r *reader) checkWholeDisks() {
	check := func(installField, installDisk, dataField, dataDisk string) {
		if installDisk != "" && !IsWholeDisk(installDisk) {
			r.Fail(installField, installDisk+" is not a whole disk, which a system needs",
				"name the disk itself, preferably under /dev/disk/by-id/; `etcdgen serve --discover` finds it")
		}
		if r.Has(dataField) && partitionPath().MatchString(dataDisk) {
			r.Warn(dataField, dataDisk+" is a partition, and only a whole disk is ever formatted",
				"name a whole disk, or run `mkfs.ext4 -L etcd-data` on the partition yourself")
		}
	}
	check("pxe.installDisk", r.InstallDisk(Member{}), "dataDisk", r.DataDisk)
	for i, m := range r.Members {
		check(memberField(i, "installDisk"), m.InstallDisk, memberField(i, "dataDisk"), m.DataDisk)
	}
}

func (r *reader) checkInstallDisks() {
	r.checkWholeDisks()
	if !r.IsValid("pxe", "dataDisk", "pxe.installDisk") {
		return
	}
	for i, m := range r.Members {
		own := memberField(i, "installDisk")
		switch disk := r.InstallDisk(m); {
		case !r.IsValid(own):
		case r.PXE == nil && m.InstallDisk != "":
			r.Fail(own, "needs pxe, since only a network boot installs the system", "add pxe, or delete the line")
		case r.PXE == nil:
		case r.LiveBoot() && m.DataDisk == "":
			r.Fail(memberField(i, "dataDisk"), "is required for a live boot, which has no other persistent storage",
				"set dataDisk, or install to a disk with pxe.installDisk")
		case r.LiveBoot():
		case disk == "":
			r.Fail(own, "is required, since other members have one, and either all are installed or all boot live",
				"add it, or set pxe.installDisk for the members that have none")
		case disk == m.DataDisk:
			r.Fail(r.inheritedField(i, "installDisk", "pxe.installDisk"),
				"is also the data disk of "+m.Name+", which installing would erase", "use two disks, or drop dataDisk")
		}
	}
}
