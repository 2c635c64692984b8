//go:build linux

package boot

import "testing"

// At the first boot, Butane's boot_device.mirror partitions each of its disks anew, with these names.
const mirrorLayout = "label: gpt\nsize=1M,name=bios-1\nsize=1M,name=esp-1\nsize=1M,name=boot-1\nname=root-1\n"

func TestUEFIIsSentOnToAMirroredSystem(t *testing.T) {
	t.Parallel()
	i := newInstaller(t, "fcos", true)
	i.write("layout", mirrorLayout)
	i.run("sh", "-c", "sfdisk -q disk <layout")
	wantText(t, "the boot", i.wantUntouched(true, "rebooting into it"), "-p 2 ")
}

// The first boot of a new system would erase the half that has the member's data.
func TestTheInstallerSparesAMirrorOneOfWhoseDisksWasReplaced(t *testing.T) {
	t.Parallel()
	i := newInstaller(t, "fcos", true)
	i.write("sys/block/sdb/sdb2/uevent", "DEVTYPE=partition\nPARTNAME=esp-2\n")
	i.wantUntouched(false, "/dev/sdb holds a system")
}
