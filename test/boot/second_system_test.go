//go:build linux

package boot

import "testing"

// The kernel may name two disks the other way round at any boot, and installDisk may have been edited.
// Both systems find their partitions by label, so a second one beside the first would cost the member.
func TestTheInstallerAddsNoSecondSystemToAMachine(t *testing.T) {
	t.Parallel()
	i := newInstaller(t, "fcos", true)
	i.write("sys/block/sdb/sdb2/uevent", "DEVTYPE=partition\nPARTNAME=EFI-SYSTEM\n")
	wantText(t, "the report", i.wantUntouched(false, "/dev/sdb holds a system"), "&step=disk-is-another\n")

	// After a failed install, the kernel may still list the partitions that were erased.
	i.run("mv", "sys/block/sdb", "sys/block/disk")
	i.write("sys/block/sdc/sdc1/uevent", "PARTNAME=EFI System Partition\n")
	_, calls := i.boot("run")
	wantText(t, "a machine with no other such system", calls, "coreos-installer", reboot)
}
