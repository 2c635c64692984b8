package spec

import "cmp"

// InstallDisk is the disk that a network boot installs m to. It is empty for a live boot, and without pxe.
func (c *Cluster) InstallDisk(m Member) string {
	if c.PXE == nil {
		return ""
	}
	return cmp.Or(m.InstallDisk, c.PXE.InstallDisk)
}

func (r *reader) checkInstallDisks() {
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
